#include "passes/program/chain_steps.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "passes/fusion/split_loops.h"
#include "passes/program/row_access.h"

namespace weft {
namespace {

// How far ahead a chain looks for its next step. It keeps the pass linear.
constexpr int kStepsSearched = 12;
// Less than this stays in the cores' own caches anyway.
constexpr int64_t kMinPrivateBytes = int64_t{2} << 20;
// Enough rows to share among threads, and small enough ones to fit a cache.
constexpr int64_t kMinRows = 16;
constexpr int64_t kMaxRowBytes = int64_t{512} << 10;
// Each thread keeps a matmul's second operand packed, and reads it again for each block of rows.
constexpr int64_t kMaxKeptBytes = int64_t{4} << 20;
// Packing it must be small beside the rows that use it, and beside the traffic that the chain
// saves.
constexpr int64_t kMinRowsPerKeptOperand = 64;
constexpr int64_t kMinGainOverKept = 16;
// An epilogue runs along the product's rows, which must fill some vectors.
constexpr int64_t kMinEpilogueColumns = 16;

struct Candidate {
  Chain chain;
  std::vector<int> members;  // Positions in the list of steps.
  std::vector<int> private_buffers;
  int64_t private_bytes = 0;
};

class Chainer {
 public:
  explicit Chainer(Program& program)
      : program_(program), steps_(program.steps), uses_(count_uses(program)) {}

  void run() {
    set_prologues_aside();
    for (int first = 0; first < std::ssize(steps_); ++first) {
      if (steps_[first].chain) continue;
      std::optional<Candidate> best =
          can_join(steps_[first]) ? best_chain_from(first) : std::nullopt;
      if (!best) best = epilogue_of(first);
      if (best) {
        adopt(*best);
      } else if (try_to_delay(first)) {
        --first;
      }
    }
    put_prologues_back();
  }

 private:
  void set_prologues_aside() {
    for (const Step& step : steps_) {
      if (step.is_prologue) prologues_[step.pointers.back().buffer] = step;
    }
    std::erase_if(steps_, [](const Step& step) { return step.is_prologue; });
  }

  // Each goes just before its first reader, and into a chain with that if it is the only one.
  void put_prologues_back() {
    if (prologues_.empty()) return;
    for (Step& step : std::exchange(steps_, {})) {
      for (const Pointer& pointer : step.pointers) {
        auto prologue = prologues_.extract(pointer.buffer);
        if (!prologue) continue;
        if (uses_[pointer.buffer] == 2) join_prologue(prologue.mapped(), step);
        // No chain is cut in two.
        auto place = steps_.end();
        while (step.chain && place != steps_.begin() && std::prev(place)->chain == step.chain)
          --place;
        steps_.insert(place, std::move(prologue.mapped()));
      }
      steps_.push_back(std::move(step));
    }
  }

  // Of its second operand, if the step can take that from a prologue.
  static std::optional<Size> panel_count(const Step& step) {
    const Call* call = step.call();
    if (call != nullptr && call->op == Op::kBlockMatmul) return call->operands[1].sizes[0];
    const std::optional<MatmulDef> matmul = step.matmul();
    if (!matmul || !matmul->has_panels || matmul->patches) return std::nullopt;
    return call->operands[1].sizes[1];
  }

  void join_prologue(Step& prologue, Step& reader) {
    const int panels = prologue.pointers.back().buffer;
    const std::optional<Size> count = panel_count(reader);
    if (!count || reader.pointers[1].buffer != panels) return;
    const std::optional<int> loops = split_off_rows(std::get<Kernel>(prologue.work), *count);
    if (!loops) return;
    if (!reader.chain) {
      reader.chain = static_cast<int>(program_.chains.size());
      program_.chains.push_back({rows_of(reader)});
    }
    program_.chains[*reader.chain].has_prologue = true;
    program_.buffers[panels].is_private = true;
    prologue.chain = reader.chain;
    prologue.row_loops = *loops;
  }

  int search_end(int first) const {
    return std::min<int>(first + kStepsSearched, static_cast<int>(steps_.size()));
  }
  int64_t bytes_of(int buffer) const { return program_.buffers[buffer].bytes().hint(); }

  // A partial write has ties to other steps that its pointers do not show.
  bool can_join(const Step& step) const {
    if (const Kernel* kernel = step.kernel()) {
      return !kernel->split_loop &&
             std::ranges::all_of(kernel->body, [&](const Instruction& store) {
               if (!store.writes()) return true;
               const BufferDef& buffer = program_.buffers[step.pointers[store.argument].buffer];
               return !buffer.initial && step.pointers[store.argument].offset.is(0) &&
                      store.op == Op::kStore &&
                      identical(store.index.bounds().max + 1, buffer.elements);
             });
    }
    return step.matmul().has_value();
  }

  // Offers `accept` each later step that reads the members' results and can move up to them.
  void for_each_follower(int first, const std::function<bool(int)>& accept) const {
    std::map<int, bool> is_ready;  // For each buffer written from `first` on.
    for (int k = first; k < search_end(first); ++k) {
      bool follows = false;
      bool waits = false;
      for (const Pointer& pointer : steps_[k].pointers) {
        const auto found = is_ready.find(pointer.buffer);
        if (found != is_ready.end()) (found->second ? follows : waits) = true;
      }
      const bool joins = k == first || (follows && !waits && can_join(steps_[k]) && accept(k));
      for (const Pointer& pointer : steps_[k].pointers) {
        if (pointer.written) is_ready[pointer.buffer] = joins;
      }
    }
  }

  std::optional<Candidate> best_chain_from(int first) const {
    if (std::ranges::none_of(steps_[first].pointers, [&](const Pointer& pointer) {
          return pointer.written && bytes_of(pointer.buffer) >= kMinPrivateBytes;
        })) {
      return std::nullopt;
    }
    Shape counts;
    for (int k = first; k < search_end(first); ++k) {
      for (const Size& count : natural_row_counts(steps_[k])) {
        const bool is_new = std::ranges::none_of(
            counts, [&](const Size& other) { return identical(other, count); });
        if (is_new && count.hint() >= kMinRows) counts.push_back(count);
      }
    }
    // Of equal chains, that with the most rows leaves the runtime the most choice.
    std::ranges::sort(counts, std::greater(), &Size::hint);
    std::optional<Candidate> best;
    for (const Size& count : counts) {
      std::optional<Candidate> candidate = chain_from(first, count);
      if (candidate && (!best || candidate->private_bytes > best->private_bytes))
        best = std::move(candidate);
    }
    return best;
  }

  std::optional<Candidate> chain_from(int first, const Size& rows) const {
    Candidate candidate{.chain = {rows}};
    std::map<int, bool> by_rows;  // For each buffer that the members write.
    const auto accept = [&](int k) {
      const Step& step = steps_[k];
      const std::optional<std::vector<bool>> is_local = stays_in_rows(program_, step, rows);
      if (!is_local || !suits_blocks(step)) return false;
      for (size_t p = 0; p < step.pointers.size(); ++p) {
        const auto written = by_rows.find(step.pointers[p].buffer);
        if (written != by_rows.end() && !(written->second && (*is_local)[p])) return false;
      }
      for (size_t p = 0; p < step.pointers.size(); ++p) {
        if (step.pointers[p].written) by_rows[step.pointers[p].buffer] = (*is_local)[p];
      }
      candidate.members.push_back(k);
      return true;
    };
    if (!accept(first)) return std::nullopt;
    for_each_follower(first, accept);
    find_private_buffers(candidate, by_rows);
    return is_worthwhile(candidate) ? std::optional(std::move(candidate)) : std::nullopt;
  }

  bool suits_blocks(const Step& step) const {
    const std::optional<MatmulDef> matmul = step.matmul();
    return !matmul ||
           (!matmul->patches && !prologues_.contains(step.pointers[1].buffer) &&
            matmul->m.hint() >= kMinRowsPerKeptOperand && kept_bytes(step) <= kMaxKeptBytes);
  }

  int64_t kept_bytes(const Step& step) const {
    const MatmulDef matmul = step.matmul().value();
    return (matmul.k * matmul.n).hint() *
           byte_width(program_.buffers[step.pointers.back().buffer].dtype);
  }

  // Members after the last that touches a private buffer gain little, and are let go.
  void find_private_buffers(Candidate& candidate, const std::map<int, bool>& by_rows) const {
    std::map<int, int> seen;
    size_t useful = 0;
    for (size_t k = 0; k < candidate.members.size(); ++k) {
      for (const Pointer& pointer : steps_[candidate.members[k]].pointers) {
        const int buffer = pointer.buffer;
        if (++seen[buffer] != uses_[buffer] || pointer.written || !by_rows.contains(buffer))
          continue;
        candidate.private_buffers.push_back(buffer);
        candidate.private_bytes += bytes_of(buffer);
        useful = k + 1;
      }
    }
    candidate.members.resize(useful);
  }

  bool is_worthwhile(const Candidate& candidate) const {
    int64_t kept = 0;
    for (const int k : candidate.members) {
      if (steps_[k].matmul().has_value()) kept += kept_bytes(steps_[k]);
    }
    return candidate.private_bytes >= std::max(kMinPrivateBytes, kMinGainOverKept * kept) &&
           candidate.private_bytes / candidate.chain.rows.hint() <= kMaxRowBytes;
  }

  std::optional<Candidate> epilogue_of(int first) const {
    if (!takes_epilogue(steps_[first])) return std::nullopt;
    Candidate candidate{.chain = {rows_of(steps_[first]), true}, .members = {first}};
    for_each_follower(first, [&](int k) {
      if (candidate.members.size() == 1 && can_follow(steps_[k], steps_[first]))
        candidate.members.push_back(k);
      return false;
    });
    return candidate.members.size() > 1 ? std::optional(candidate) : std::nullopt;
  }

  // A matmul's first reader may also need a little work that comes between them, such as a batch
  // norm's scales. The matmul then goes after that.
  bool try_to_delay(int first) {
    if (!takes_epilogue(steps_[first])) return false;
    const int product = steps_[first].pointers.back().buffer;
    for (int k = first + 1; k < search_end(first); ++k) {
      const Step& step = steps_[k];
      if (std::ranges::count(step.pointers, product, &Pointer::buffer) != 0) {
        if (k == first + 1 || !can_join(step) || !can_follow(step, steps_[first])) return false;
        std::rotate(steps_.begin() + first, steps_.begin() + first + 1, steps_.begin() + k);
        return true;
      }
      if (step.kernel() == nullptr || !can_join(step)) return false;
    }
    return false;
  }

  static bool takes_epilogue(const Step& step) {
    return step.call() != nullptr && has_flag(step.call()->op, kTakesEpilogue);
  }

  static Size rows_of(const Step& routine) {
    const Shape& shape = routine.call()->results[0].shape;
    return element_count({shape.begin(), shape.end() - 1});
  }

  static bool can_follow(const Step& step, const Step& routine) {
    const Size& columns = routine.call()->results[0].shape.back();
    return columns.hint() >= kMinEpilogueColumns &&
           reads_in_place(step, routine.pointers.back().buffer, rows_of(routine), columns);
  }

  void adopt(const Candidate& candidate) {
    const int number = static_cast<int>(program_.chains.size());
    program_.chains.push_back(candidate.chain);
    for (const int buffer : candidate.private_buffers) program_.buffers[buffer].is_private = true;
    for (const int k : candidate.members) {
      Step& step = steps_[k];
      step.chain = number;
      if (auto* kernel = std::get_if<Kernel>(&step.work)) {
        // Rows need no loop of their own, whose remainder might be too short for vectors.
        Kernel split = *kernel;
        step.row_loops = split_off_rows(split, candidate.chain.rows).value();
        if (candidate.chain.has_epilogue) *kernel = std::move(split);
      }
    }
    std::stable_partition(steps_.begin() + candidate.members[0],
                          steps_.begin() + candidate.members.back() + 1,
                          [&](const Step& step) { return step.chain == number; });
  }

  Program& program_;
  std::vector<Step>& steps_;
  std::vector<int> uses_;
  std::map<int, Step> prologues_;  // By the buffers that they write.
};

}  // namespace

Program chain_steps(Program program) {
  Chainer(program).run();
  return program;
}

}  // namespace weft
