// All that recording pays for inspection while none is on: one load, and a branch that is not
// taken.
#pragma once
#include <atomic>

#include "ir/origin.h"

namespace weft {

/// How many things are on: source lines, each name scope, and each profile.
inline constinit std::atomic<int> watchers{0};
inline bool is_watched() { return watchers.load(std::memory_order_relaxed) != 0; }

/// That of the op under way on this thread, or else of the caller. Null if there is nothing to
/// note.
const Origin* find_origin();
inline const Origin* current_origin() {
  if (is_watched()) [[unlikely]]
    return find_origin();
  return nullptr;
}

}  // namespace weft
