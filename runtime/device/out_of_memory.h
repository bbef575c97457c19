// What weft gives back before it says that memory has run out.
#pragma once
#include <absl/functional/function_ref.h>

#include "weft/error.h"

namespace weft {

/// A buffer could not be allocated.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};
/// Gives the function that empties the caches of the layers above, such as those of plans and code.
void set_last_resort(void (*free_caches)());

/// Tries, and if need be again without the free blocks, and then with no derived forms and after
/// the last resort.
bool try_with_caches_freed(absl::FunctionRef<bool()> attempt);

/// Whether the system would give that much more.
bool has_room(size_t bytes);

}  // namespace weft
