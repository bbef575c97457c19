// Tensors of indices. One that is out of range is an error, as `Variable::checked` says.
#pragma once
#include "frontend/tensor/variable.h"

namespace weft {

/// PyTorch's ops differ in the indices that they take and the error that they raise.
enum class IndexRule : uint8_t {
  kGather,   ///< From 0; a plain `Error`.
  kSelect,   ///< From 0; an `IndexError`.
  kFromEnd,  ///< Likewise, but a negative one counts from the end.
};

/// The indices into a dim of `size`, checked, as int64 from 0.
Variable checked_positions(const Tensor& index, int64_t size, IndexRule rule);

/// A vector of positions along `dim`, repeated across the other dims of `sizes`.
Variable spread_positions(const Variable& positions, IntArrayRef sizes, int64_t dim);

/// The part of `x` that an index for `gather` or `scatter` covers: all of `dim`, if one is given,
/// and as much of each other dim as the index has.
Layout covered_part(IntArrayRef sizes, IntArrayRef index_sizes, std::optional<int64_t> dim);

}  // namespace weft
