// `byte_matmul a, b` multiplies int8 by int8 into int32, exactly. a is [rows, depth], and b is in
// panels: [panels, depth / 4, 16, 4]. A 32-bit lane then holds four factors of one column, which is
// what a processor's dot-product instruction takes. The result is [rows, 16 * panels].
#pragma once
#include <cstdint>

namespace weft {

inline constexpr int64_t kBytesPerLane = 4, kBytePanelWidth = 16;

}  // namespace weft
