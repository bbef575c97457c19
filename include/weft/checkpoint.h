// Saving memory in a backward pass by computing values again. The function is not called twice: its
// ops are, with the same random bits, and with none of its other effects.
#pragma once
#include <cstdint>
#include <functional>
#include <optional>

#pragma GCC visibility push(default)
namespace weft {

/// While it lives, this thread's ops keep nothing for the backward pass but what came before it.
/// Within another, it does nothing more.
class CheckpointGuard {
 public:
  CheckpointGuard();
  ~CheckpointGuard();
  CheckpointGuard(const CheckpointGuard&) = delete;
  CheckpointGuard& operator=(const CheckpointGuard&) = delete;
};

/// While it lives, weft chooses what this thread's ops keep for the backward pass, so that it stays
/// within so many bytes. Weights and their gradients do not count. `explain` lists the choices.
class MemoryBudget {
 public:
  explicit MemoryBudget(int64_t bytes);
  ~MemoryBudget();
  MemoryBudget(const MemoryBudget&) = delete;
  MemoryBudget& operator=(const MemoryBudget&) = delete;

 private:
  std::optional<int64_t> previous_;
};

namespace utils {

template <typename Function, typename... Arguments>
decltype(auto) checkpoint(Function&& function, Arguments&&... arguments) {
  const CheckpointGuard guard;
  return std::invoke(std::forward<Function>(function), std::forward<Arguments>(arguments)...);
}

}  // namespace utils
}  // namespace weft
#pragma GCC visibility pop
