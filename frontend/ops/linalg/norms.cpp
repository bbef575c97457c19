#include <cmath>

#include "frontend/ops/linalg/generated/definitions.h"
#include "frontend/ops/reductions/reduction.h"
#include "weft/generated/reductions.h"

namespace weft {
namespace {

Tensor in_dtype(const Tensor& x, std::optional<ScalarType> dtype) {
  require_inexact(x.scalar_type());
  const ScalarType type = dtype.value_or(x.scalar_type());
  WEFT_CHECK(isComplexType(type) == x.is_complex() && promote_types(type, x.scalar_type()) == type,
             "the dtype {} cannot hold every {}", type, x.scalar_type());
  return x.to(type);
}

// The matrices along `dims`, moved to the end, and the way back for a number of each.
class MatrixDims {
 public:
  MatrixDims(const Tensor& x, IntArrayRef dims, bool keepdim) {
    WEFT_CHECK(x.dim() >= 2 && dims.size() == 2,
               "a matrix norm needs two dims, but has {} of shape {}", dims, x.sizes());
    const Axes axes = wrap_dims(dims, x.dim());
    matrices_ = x.movedim(dims, {-2, -1});
    for (int64_t dim = 0; dim < x.dim(); ++dim) {
      if (keepdim || !has_axis(axes, dim)) sizes_.push_back(has_axis(axes, dim) ? 1 : x.size(dim));
    }
  }

  const Tensor& matrices() const { return matrices_; }
  Tensor finish(const Tensor& norms) const {
    return make_tensor(read(norms), Layout::contiguous(sizes_));
  }

 private:
  Tensor matrices_;
  Dims sizes_;
};

}  // namespace

Tensor LinalgOps::linalg_vector_norm(const Tensor& self, const Scalar& ord, OptionalIntArrayRef dim,
                                     bool keepdim, std::optional<ScalarType> dtype) {
  WEFT_CHECK(!ord.isComplex(), "the order cannot be complex");
  const Tensor x = in_dtype(self, dtype);
  // No magnitude is below 0, so that is the largest of none.
  const bool has_none = ord.toDouble() == INFINITY && ReducedDims(x, dim, keepdim).length() == 0;
  return norm(x, has_none ? 1 : ord, dim, keepdim);
}

Tensor LinalgOps::linalg_matrix_norm(const Tensor& self, const Scalar& ord, IntArrayRef dim,
                                     bool keepdim, std::optional<ScalarType> dtype) {
  const double size = std::abs(ord.toDouble());
  WEFT_CHECK(!ord.isComplex() && (size == 1 || size == 2 || size == INFINITY),
             R"(the order is {}; it must be 1, 2, inf, their negatives, "fro" or "nuc")", ord);
  const MatrixDims call(in_dtype(self, dtype), dim, keepdim);
  const Tensor parts = size == 2 ? linalg_svdvals(call.matrices())
                                 : norm(call.matrices(), Scalar(1), size == 1 ? -2 : -1);
  if (ord.toDouble() < 0) return call.finish(amin(parts, -1));
  return call.finish(parts.size(-1) == 0 ? sum(parts, -1) : amax(parts, -1));
}

Tensor LinalgOps::linalg_matrix_norm(const Tensor& self, std::string_view ord, IntArrayRef dim,
                                     bool keepdim, std::optional<ScalarType> dtype) {
  WEFT_CHECK(ord == "fro" || ord == "nuc",
             R"(the order is "{}"; it must be a number, "fro" or "nuc")", ord);
  const MatrixDims call(in_dtype(self, dtype), dim, keepdim);
  return call.finish(ord == "fro" ? norm(call.matrices(), Scalar(2), {-2, -1})
                                  : sum(linalg_svdvals(call.matrices()), -1));
}

Tensor LinalgOps::linalg_norm(const Tensor& self, const std::optional<Scalar>& ord,
                              OptionalIntArrayRef dim, bool keepdim,
                              std::optional<ScalarType> dtype) {
  const int64_t rank = dim ? std::ssize(*dim) : self.dim();
  WEFT_CHECK(rank == 1 || rank == 2 || (!ord && !dim),
             "takes a vector or a matrix, but has {} dims", rank);
  if (ord && rank == 2)
    return linalg_matrix_norm(self, *ord, dim.value_or(IntArrayRef({0, 1})), keepdim, dtype);
  return linalg_vector_norm(self, ord.value_or(2), dim, keepdim, dtype);
}

Tensor LinalgOps::linalg_norm(const Tensor& self, std::string_view ord, OptionalIntArrayRef dim,
                              bool keepdim, std::optional<ScalarType> dtype) {
  WEFT_CHECK(dim || self.dim() == 2, "shape {} is not a matrix", self.sizes());
  return linalg_matrix_norm(self, ord, dim.value_or(IntArrayRef({0, 1})), keepdim, dtype);
}

}  // namespace weft
