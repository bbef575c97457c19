// How the runtime calls the functions that are generated for a CPU.
#pragma once
#include <cstdint>

#include "ir/dtype.h"

namespace weft {

struct Interval {
  int64_t begin, end;
};

/// `ranges` has one entry for each axis of the kernel's `Grid`.
using KernelEntry = void (*)(void* const* buffers, const Literal* scalars, const int64_t* symbols,
                             const Interval* ranges);

/// A matmul's generated functions, in the order that its step lists them. As in BLIS, the runtime
/// cuts the product into blocks that fit the caches, and *packs* each block of an operand: copies
/// it into the order in which the innermost loop, the *microkernel*, will read it. Packing widens
/// halves, so multiplying sees only float32 or float64.
enum class MicrokernelJob : uint8_t { kMultiply, kPackB, kPackBTransposed, kPackA };
inline constexpr size_t kMicrokernelJobs = 4;

/// At most a tile's rows of a product. Strides count elements. A *panel* of b is `depth` lines,
/// each as wide as a tile; all of that width is read, even where the columns end sooner.
struct MatmulStrip {
  const void* a;
  int64_t a_row_stride, a_depth_stride;
  const void* b;
  int64_t b_line_stride, b_panel_stride;
  void* c;
  int64_t c_row_stride;
  int64_t rows, columns, depth;
  int64_t adds;  ///< Whether to add to c.
};
using MultiplyEntry = void (*)(const MatmulStrip* strip);

/// Fills consecutive panels, each with its lines one after another. `stride` leads from line to
/// line in the source or, for `kPackBTransposed`, from column to column. `kPackA` puts a tile's
/// rows of a in each line of `kPackedRowsWidth`.
using PackEntry = void (*)(void* panels, const void* source, int64_t stride, int64_t depth,
                           int64_t columns);
/// The most rows that a tile has.
inline constexpr int kPackedRowsWidth = 8;

}  // namespace weft
