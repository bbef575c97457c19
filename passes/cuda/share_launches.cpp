#include "passes/cuda/share_launches.h"

#include <algorithm>
#include <numeric>

namespace weft {
namespace {

// A large GPU moves this much in about the time of a launch.
constexpr int64_t kMaxBufferBytes = int64_t{4} << 20;
// What the kernels read lives until they have run.
constexpr int64_t kMaxKeptBytes = int64_t{256} << 20;
// A shared launch is compiled anew, where its parts might have been in the cache.
constexpr int kMinMembers = 4;
constexpr int kStays = -1;

// A partial write that went ahead of a reader would have to copy its buffer.
std::vector<bool> find_rewritten(const Program& program) {
  std::vector<bool> rewritten(program.buffers.size());
  for (size_t id = 0; id < rewritten.size(); ++id) {
    if (const std::optional<int> initial = program.buffers[id].initial)
      rewritten[id] = rewritten[*initial] = true;
  }
  return rewritten;
}

// For each step, how many others must follow it one after another, or `kStays`.
std::vector<int> find_levels(const Program& program) {
  const std::vector<bool> rewritten = find_rewritten(program);
  const auto is_small = [&](const Pointer& pointer) {
    const Size bytes = program.buffers[pointer.buffer].bytes();
    return !rewritten[pointer.buffer] && bytes.is_constant() && bytes.hint() <= kMaxBufferBytes;
  };
  std::vector<int> levels(program.steps.size(), kStays);
  std::vector<int> readers(program.buffers.size(), 0);  // The level that a buffer's writer needs.
  int64_t kept = 0;
  for (size_t k = levels.size(); k-- > 0;) {
    const Step& step = program.steps[k];
    const Kernel* kernel = step.kernel();
    bool moves = kernel != nullptr && kept < kMaxKeptBytes &&
                 kernel->iteration_count().is_constant() &&
                 std::ranges::all_of(step.pointers, is_small);
    int level = 0;
    for (const Pointer& pointer : step.pointers) {
      if (!pointer.written) continue;
      moves = moves && readers[pointer.buffer] != kStays;
      level = std::max(level, readers[pointer.buffer]);
    }
    if (moves) levels[k] = level;
    for (const Pointer& pointer : step.pointers) {
      const BufferDef& buffer = program.buffers[pointer.buffer];
      int& needed = readers[pointer.buffer];
      if (pointer.written || needed == kStays) continue;
      if (moves && needed == 0 && !buffer.input) kept += buffer.bytes().hint();
      needed = moves ? std::max(needed, level + 1) : kStays;
    }
  }
  return levels;
}

}  // namespace

Program share_launches(Program program) {
  const std::vector<int> levels = find_levels(program);
  std::vector<int> counts(levels.size());
  for (const int level : levels) {
    if (level != kStays) ++counts[level];
  }
  if (std::ranges::none_of(counts, [](int count) { return count >= kMinMembers; })) return program;

  // Steps with the same code become neighbours.
  std::vector<std::tuple<int, std::string, size_t>> order;
  order.reserve(levels.size());
  for (size_t k = 0; k < levels.size(); ++k) {
    Step& step = program.steps[k];
    if (levels[k] != kStays && counts[levels[k]] >= kMinMembers) step.launch = levels[k];
    order.emplace_back(levels[k] == kStays ? INT32_MIN : -levels[k],
                       step.launch ? to_string(*step.kernel()) : "", k);
  }
  std::ranges::sort(order);
  std::vector<Step> steps;
  steps.reserve(order.size());
  for (const auto& [level, code, k] : order) steps.push_back(std::move(program.steps[k]));
  program.steps = std::move(steps);
  return program;
}

}  // namespace weft
