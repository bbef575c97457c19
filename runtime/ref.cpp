#include "runtime/ref.h"

namespace weft {

// Objects that die inside a destructor wait in a list until the outermost call gets to them.
void RefCounted::destroy() {
  static thread_local struct {
    RefCounted* waiting;
    bool busy;
  } state{};
  auto& [waiting, busy] = state;
  next_to_destroy_ = std::exchange(waiting, this);
  if (std::exchange(busy, true)) return;
  while (waiting != nullptr) delete std::exchange(waiting, waiting->next_to_destroy_);
  busy = false;
}

}  // namespace weft
