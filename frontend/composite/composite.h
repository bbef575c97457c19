// What the ops that are made of other ops share. They fuse and differentiate with no more work.
#pragma once
#include <limits>

#include "frontend/ops/ops.h"
#include "weft/autograd.h"
#include "weft/factories.h"
#include "weft/functions.h"

namespace weft {

using Pair = std::tuple<Tensor, Tensor>;
using Triple = std::tuple<Tensor, Tensor, Tensor>;
using Tensors = std::vector<Tensor>;
using OptionalTensor = const std::optional<Tensor>&;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// `formula` of x. Integers become floats, and a half is computed as float32 and rounded once.
Tensor in_floats(const Tensor& x, absl::FunctionRef<Tensor(const Tensor&)> formula);
/// Likewise for two operands, which come with one shape and dtype.
Tensor in_floats(const Operand& a, const Operand& b,
                 absl::FunctionRef<Tensor(const Tensor&, const Tensor&)> formula);
/// The two with one shape, and with that dtype.
Pair brought_together(const Operand& a, const Operand& b, ScalarType dtype);

void require_real(const Tensor& x);
void require_rank(const Tensor& x, int64_t rank, const char* role = "input");
/// The gap between 1 and the next number of a float dtype.
double epsilon_of(ScalarType dtype);

inline Tensor adjoint_of(const Tensor& matrices) { return matrices.mT().conj(); }
/// 0, 1, ... as int64 on x's device.
inline Tensor counting(int64_t count, const Tensor& x) {
  return arange(count, x.options().dtype(kInt64));
}
/// Likewise along one of x's dims, with size 1 in the others.
Tensor counting_along(const Tensor& x, int64_t dim);
Dims with_size(IntArrayRef sizes, int64_t dim, int64_t size);
Dims joined(IntArrayRef first, IntArrayRef second);
/// All but the last `count`.
inline IntArrayRef leading(const Tensor& x, int64_t count) {
  return x.sizes().slice(0, x.dim() - count);
}

/// `gather` for int64 positions that are known to be in range. They are broadcast along the other
/// dims.
Tensor pick(const Tensor& x, int64_t dim, const Tensor& positions);
/// `x`, unless `is_bad` holds anywhere; see `Variable::checked`.
Tensor checked(const Tensor& x, const Tensor& is_bad, const Complaint& complaint,
               int64_t limit = 0);

/// As `GradientRule`, but on tensors.
using TensorRule = std::function<Tensor(const Tensors& operands, const Tensor& result,
                                        const Tensor& grad, size_t position)>;
Tensor with_rule(const Tensor& value, TensorList operands, TensorRule rule);

}  // namespace weft
