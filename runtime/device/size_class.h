// Fresh memory costs more to get, and to touch, than most kernels take to fill it. So each device
// keeps freed blocks, up to a bound, for the next request of about their size.
#pragma once
#include <algorithm>
#include <bit>
#include <cstdint>

namespace weft {

/// That of a cache line, and of the widest vector.
inline constexpr uint64_t kBlockAlignment = 64;
/// Each doubling of size has 8 classes, so a block is at most an eighth too large.
inline constexpr int kClassBits = 3;

struct SizeClass {
  size_t number;
  uint64_t bytes;
};

inline SizeClass size_class(int64_t bytes) {
  const uint64_t last = std::max<uint64_t>(bytes, kBlockAlignment) - 1;
  const int shift = static_cast<int>(std::bit_width(last)) - 1 - kClassBits;
  const uint64_t steps = last >> shift;
  return {(static_cast<size_t>(shift - 1) << kClassBits) + steps, (steps + 1) << shift};
}

}  // namespace weft
