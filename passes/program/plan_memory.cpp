#include "passes/program/plan_memory.h"

#include <algorithm>
#include <limits>
#include <map>
#include <ranges>
#include <set>

#include "passes/program/overwrite.h"

namespace weft {
namespace {

constexpr int kForever = std::numeric_limits<int>::max();

// The last step after which each buffer's memory is free.
std::vector<int> find_last_uses(const Program& program) {
  std::vector<int> last(program.buffers.size(), -1);
  for (int k = 0; k < std::ssize(program.steps); ++k) {
    for (const Pointer& pointer : program.steps[k].pointers) {
      last[pointer.buffer] = k;
      const std::optional<int> initial = program.buffers[pointer.buffer].initial;
      if (initial && pointer.written) last[*initial] = k;
    }
  }
  for (size_t id = 0; id < last.size(); ++id) {
    if (program.buffers[id].input && !program.buffers[id].donated) last[id] = kForever;
  }
  for (const int output : program.outputs) last[output] = kForever;
  return last;
}

Step copy_step(const BufferDef& like, int from, int to) {
  Kernel kernel{.buffers = {like.dtype, like.dtype}, .loops = {{like.elements}}};
  const Index position = Index::loop(0, like.elements);
  kernel.body = {
      {.op = Op::kLoad, .dtype = like.dtype, .index = position, .argument = 0},
      {.op = Op::kStore, .dtype = like.dtype, .operands = {0}, .index = position, .argument = 1}};
  return {.work = std::move(kernel), .pointers = {{from, 0, false}, {to, 0, true}}};
}

// Afterwards every partial write can happen in the memory of its initial value.
void copy_needed_initial_values(Program& program) {
  const std::vector<int> last = find_last_uses(program);
  std::vector<Step> steps;
  for (int k = 0; k < std::ssize(program.steps); ++k) {
    Step& step = program.steps[k];
    for (const Pointer& pointer : step.pointers) {
      const BufferDef buffer = program.buffers[pointer.buffer];
      if (!pointer.written || !buffer.initial) continue;
      if (last[*buffer.initial] == k && can_overwrite(step, *buffer.initial, pointer.buffer)) {
        continue;
      }
      const int copy = program.add_buffer({buffer.dtype, buffer.elements});
      steps.push_back(copy_step(buffer, *buffer.initial, copy));
      steps.back().group = step.group;
      program.buffers[pointer.buffer].initial = copy;
    }
    steps.push_back(std::move(step));
  }
  program.steps = std::move(steps);
}

// How much larger than needed the memory that is reused may be. A result would keep the waste, and
// a temporary may leave no memory to reuse for a larger one.
constexpr int64_t kSlackForResults = 2;
constexpr int64_t kSlackForTemporaries = 8;

bool suits(const Size& available, const Size& needed, int64_t slack) {
  if (!available.is_constant() || !needed.is_constant()) return identical(available, needed);
  return available >= needed && available <= needed * slack;
}

// The outputs, and the buffers that they start from.
std::vector<bool> find_kept(const Program& program) {
  std::vector<bool> kept(program.buffers.size());
  for (const int output : program.outputs) {
    for (std::optional<int> id = output; id && !kept[*id]; id = program.buffers[*id].initial)
      kept[*id] = true;
  }
  return kept;
}

bool run_together(const Step& a, const Step& b) {
  return (a.chain && a.chain == b.chain) || (a.launch && a.launch == b.launch);
}

class BufferAssigner {
 public:
  explicit BufferAssigner(Program& program)
      : program_(program),
        buffers_(program.buffers),
        last_(find_last_uses(program)),
        kept_(find_kept(program)),
        enlarged_(buffers_.size()) {
    for (int id = 0; id < std::ssize(buffers_); ++id) allocations_.push_back(id);
  }

  void run() {
    for (int k = 0; k < std::ssize(program_.steps); ++k) place_results(k);
    for (size_t id = 0; id < buffers_.size(); ++id) buffers_[id].allocation = allocations_[id];
  }

 private:
  void place_results(int k) {
    const Step& step = program_.steps[k];
    if (k > 0 && !run_together(program_.steps[k - 1], step)) {
      free_.insert(free_.end(), released_.begin(), released_.end());
      released_.clear();
      read_earlier_.clear();
    }
    std::vector<int> dying;
    for (const Pointer& pointer : step.pointers) {
      if (!pointer.written && last_[pointer.buffer] == k &&
          std::ranges::count(dying, pointer.buffer) == 0) {
        dying.push_back(pointer.buffer);
      }
    }
    std::set<int> results;
    for (const Pointer& pointer : step.pointers) {
      if (pointer.written && results.insert(pointer.buffer).second)
        allocations_[pointer.buffer] = choose_allocation(step, pointer.buffer, dying);
    }
    for (const int buffer : dying) {
      if (!buffers_[buffer].is_private) released_.push_back(allocations_[buffer]);
    }
    // The first pointer to a buffer says whether it comes from outside the chain.
    for (const Pointer& pointer : step.pointers)
      read_earlier_.try_emplace(pointer.buffer, !pointer.written);
  }

  int choose_allocation(const Step& step, int id, std::vector<int>& dying) {
    const BufferDef& result = buffers_[id];
    const auto overwritable = std::ranges::find_if(dying, [&](int read) {
      const auto earlier = read_earlier_.find(read);
      if (earlier != read_earlier_.end() && earlier->second) return false;
      return buffers_[read].is_private == result.is_private &&
             (!kept_[id] ||
              suits(buffers_[allocations_[read]].bytes(), result.bytes(), kSlackForResults)) &&
             byte_width(buffers_[read].dtype) == byte_width(result.dtype) &&
             identical(buffers_[read].elements, result.elements) && can_overwrite(step, read, id);
    });
    if (result.initial || overwritable != dying.end()) {
      const int replaced = result.initial ? *result.initial : *overwritable;
      std::erase(dying, replaced);
      return allocations_[replaced];
    }
    if (result.is_private) return id;
    const std::optional<int> close_fit = take_free(result.bytes(), kSlackForResults);
    if (close_fit || kept_[id]) return close_fit.value_or(id);
    const std::optional<int> loose_fit = take_free(result.bytes(), kSlackForTemporaries);
    return loose_fit ? *loose_fit : take_free_to_enlarge(result.bytes().hint()).value_or(id);
  }

  // An allocation is as large as the largest of its buffers, so a run of ever longer results needs
  // only two. An input's memory has the size that it came with.
  std::optional<int> take_free_to_enlarge(int64_t bytes) {
    const std::optional<int> taken = take_last_free([&](int allocation) {
      const int64_t room = std::max(buffers_[allocation].bytes().hint(), enlarged_[allocation]);
      return !buffers_[allocation].input && bytes <= room * kSlackForResults &&
             room <= bytes * kSlackForResults;
    });
    if (taken) enlarged_[*taken] = std::max(enlarged_[*taken], bytes);
    return taken;
  }

  std::optional<int> take_free(const Size& bytes, int64_t slack) {
    return take_last_free([&](int allocation) {
      return suits(buffers_[allocation].bytes(), bytes, slack) &&
             enlarged_[allocation] <= bytes.hint() * slack;
    });
  }

  // The memory freed last is the likeliest to be in cache.
  std::optional<int> take_last_free(const auto& fits) {
    const auto spare = std::ranges::find_if(free_ | std::views::reverse, fits);
    if (spare == free_.rend()) return std::nullopt;
    const int allocation = *spare;
    free_.erase(std::next(spare).base());
    return allocation;
  }

  Program& program_;
  std::vector<BufferDef>& buffers_;
  std::vector<int> last_;
  std::vector<bool> kept_;
  std::vector<int64_t> enlarged_;  // To so many bytes, for the hints.
  std::vector<int> allocations_;
  std::vector<int> free_;
  // A chain's earlier steps are still at work on other rows. So what it releases is free only after
  // it, and what they read from outside it cannot be overwritten. A shared launch is alike.
  std::vector<int> released_;
  std::map<int, bool> read_earlier_;
};

}  // namespace

Program plan_memory(Program program) {
  copy_needed_initial_values(program);
  BufferAssigner(program).run();
  return program;
}

}  // namespace weft
