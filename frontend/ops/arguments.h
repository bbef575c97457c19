// Checks that many ops make of their arguments.
#pragma once
#include "ir/graph/graph.h"
#include "ir/layout.h"
#include "weft/tensor.h"

namespace weft {

/// Below the IR's limit, since some ops add dims of their own.
inline constexpr int64_t kMaxTensorRank = 128;
/// Low enough that counts of bytes, and of work, cannot overflow.
inline constexpr int64_t kMaxElements = int64_t{1} << 56;

/// A dim counted from the front. As in PyTorch, a 0-d tensor accepts 0 and -1...
int64_t wrap_dim(int64_t dim, int64_t rank);
/// ...unless the op needs the dim to exist.
int64_t wrap_existing_dim(int64_t dim, int64_t rank);
/// A set of distinct dims.
Axes wrap_dims(IntArrayRef dims, int64_t rank);
Axes all_dims(int64_t rank);

/// Refuses negative sizes, and shapes past the limits above.
void check_sizes(IntArrayRef sizes);
/// Likewise, and strides or an offset that are negative or reach past the limit.
Layout checked_layout(IntArrayRef sizes, IntArrayRef strides, int64_t offset = 0);

void check_some_tensor(const Operand& a, const Operand& b);
void check_same_dtype(const Tensor& a, const Tensor& b);
/// The device as a value has it, with an index if and only if it is a GPU. Refuses one that cannot
/// be used.
Device usable_device(Device device);

/// As in libtorch, an undefined tensor stands for none.
inline bool is_given(const std::optional<Tensor>& tensor) { return tensor && tensor->defined(); }
/// Refuses all but real floats.
void require_floats(const Tensor& tensor);
/// In the dtype that arithmetic is done in, so that an op of several steps rounds a half once.
inline Tensor widen(const Tensor& x) { return x.to(widened(x.scalar_type())); }

inline Tensor at_least_1d(const Tensor& x) { return x.dim() == 0 ? x.unsqueeze(0) : x; }

}  // namespace weft
