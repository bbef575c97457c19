// Forms that are derived from a buffer that does not change, such as a weight's packed panels. They
// are kept until the buffer is written or freed, or memory runs short.
#pragma once
#include <string>

#include "runtime/device/buffer.h"

namespace weft {

/// Null if there is none.
BufferRef find_derived(Buffer& source, const std::string& key);
/// If that would take more than `derived_limit`, the source stops being steady instead.
void keep_derived(Buffer& source, const std::string& key, const BufferRef& form);
/// `WEFT_KEEP_MB`, or a quarter of the machine's memory.
int64_t derived_limit();

void forget_derived(Buffer& source) noexcept;
void forget_all_derived() noexcept;

}  // namespace weft
