// The patches of images, copied a block at a time for a matmul.
#pragma once
#include "ir/layout.h"
#include "ir/program/cpu_abi.h"
#include "ir/routines/matmul.h"
#include "runtime/device/cpu/routines/tiled_routine.h"

namespace weft::cpu {

/// A `PatchesDef` with its sizes bound.
struct Patches {
  Patches(const PatchesDef& def, std::span<const int64_t> symbols);

  struct Axis : Sliding {
    int64_t step;  ///< In memory.
  };
  int operand;
  bool is_transposed;
  absl::InlinedVector<Axis, kMaxConvDims> axes;
  int64_t channel_step;
  int64_t taps = 1;
  /// The memory of one entry of the batch, counted from its first element.
  Interval memory{0, 1};
};

/// The most columns that `copy_patches` takes.
inline constexpr int64_t kMaxPatchColumns = 64;

/// Copies a block of the patches' matrix to lines that start `line_stride` apart. Zeros fill each
/// line up to `width` elements, which must be a whole multiple of 16 bytes.
template <typename T>
void copy_patches(const Patches& patches, const T* images, Interval rows, Interval columns,
                  int64_t width, T* lines, int64_t line_stride);

/// The most columns that `copy_patch_rows` takes.
inline constexpr int64_t kMaxPatchRowLength = 192;

/// Likewise for transposed patches, with a line for each window. It writes only the block.
template <typename T>
void copy_patch_rows(const Patches& patches, const T* images, Interval windows, Interval columns,
                     T* lines, int64_t line_stride);

}  // namespace weft::cpu
