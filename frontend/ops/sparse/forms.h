// What ops do with sparse tensors. Each is dense ops on the coordinates and the values, so it fuses
// and differentiates as those do.
#pragma once
#include <algorithm>

#include "frontend/ops/ops.h"

namespace weft {

inline bool is_sparse(const Tensor& x) { return x.defined() && any_impl_of(x).pattern != nullptr; }
inline bool is_sparse(const Operand& x) { return x.tensor() != nullptr && is_sparse(*x.tensor()); }
inline bool is_sparse(const std::optional<Tensor>& x) { return x && is_sparse(*x); }
inline bool is_sparse(TensorList list) {
  return std::ranges::any_of(list, [](const Tensor& x) { return is_sparse(x); });
}

/// As Python has it: `sparse_coo`.
inline const char* layout_name(LayoutKind kind) {
  return std::array{"strided", "sparse_coo", "sparse_csr", "sparse_csc"}.at(
      static_cast<size_t>(kind));
}

/// Throws unless the tensor is sparse.
const SparsePattern& pattern_of(const Tensor& sparse);
/// A view, with a first dim that counts them.
Tensor listed_values(const Tensor& sparse);
/// It shares the values' memory. Nothing is checked.
Tensor make_sparse(const Tensor& values, SparsePattern pattern);
/// The same coordinates, with the values that `change` makes of its own.
Tensor map_values(const Tensor& sparse, absl::FunctionRef<Tensor(const Tensor&)> change);
/// With the values of each place summed, in the order that its kind keeps them.
Tensor coalesced(const Tensor& sparse);
Tensor as_kind(const Tensor& sparse, LayoutKind kind);
/// Each column of `coordinates` as a row-major position in `sizes`.
Tensor flat_positions(const Tensor& coordinates, IntArrayRef sizes);

/// What an op in place does to a sparse tensor.
Tensor& replace_sparse(const Tensor& self, const Tensor& result);
/// The gradient of a sparse tensor, from that of its values.
Tensor gradient_with_pattern(const Tensor& of_values, const SparsePattern& pattern);
/// `embedding`'s rows of a leaf, such that its gradient lists only those.
Tensor rows_with_sparse_gradient(const Tensor& table, const Tensor& rows);

/// One for each row that the tables tag `@sparse`. Some argument is sparse.
struct SparseForms {
  using Dtype = std::optional<ScalarType>;
  using Format = std::optional<MemoryFormat>;

  // arithmetic.cpp
  static Tensor add(const Operand& self, const Operand& other, const Scalar& alpha);
  static Tensor sub(const Operand& self, const Operand& other, const Scalar& alpha);
  static Tensor mul(const Operand& self, const Operand& other);
  static Tensor div(const Operand& self, const Operand& other,
                    std::optional<std::string_view> rounding);
  static Tensor pow(const Operand& self, const Operand& exponent);
  static Tensor sum(const Tensor& self, Dtype dtype);
  static Tensor sum(const Tensor& self, OptionalIntArrayRef dim, bool keepdim, Dtype dtype);
  static Tensor mm(const Tensor& self, const Tensor& other);
  static Tensor mv(const Tensor& self, const Tensor& vector);
  static Tensor bmm(const Tensor& self, const Tensor& other);
  static Tensor matmul(const Tensor& self, const Tensor& other);
  static Tensor addmm(const Tensor& self, const Tensor& a, const Tensor& b, const Scalar& beta,
                      const Scalar& alpha);
  static Tensor linear(const Tensor& self, const Tensor& weight, const std::optional<Tensor>& bias);

  // shapes.cpp
  static Tensor zeros_like(const Tensor& self, const TensorOptions& options, Format format);
  static constexpr auto empty_like = zeros_like;
  static Tensor& zero_(const Tensor& self);
  static Tensor& copy_(const Tensor& self, const Tensor& other, bool non_blocking);
  static Tensor permute(const Tensor& self, IntArrayRef dims);
  static Tensor transpose(const Tensor& self, int64_t dim0, int64_t dim1);
  static Tensor t(const Tensor& self);
  static Tensor mT(const Tensor& self) { return transpose(self, -2, -1); }
  static constexpr auto numpy_T = t;
  static Tensor unsqueeze(const Tensor& self, int64_t dim);
  static Tensor select(const Tensor& self, int64_t dim, int64_t index);
  static Tensor index_select(const Tensor& self, int64_t dim, const Tensor& index);
  static Tensor cat(TensorList tensors, int64_t dim);
  static Tensor stack(TensorList tensors, int64_t dim);
};

/// All pairs of a position in `keys` and one in `wanted` that hold the same number below `count`,
/// in the order of `wanted`.
std::pair<Tensor, Tensor> matching_pairs(const Tensor& keys, const Tensor& wanted, int64_t count);

}  // namespace weft
