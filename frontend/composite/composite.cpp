#include "frontend/composite/composite.h"

#include "frontend/ops/broadcast.h"
#include "frontend/tensor/own_rule.h"

namespace weft {

Tensor in_floats(const Tensor& x, absl::FunctionRef<Tensor(const Tensor&)> formula) {
  const ScalarType dtype = float_type(x.scalar_type());
  return formula(x.to(dtype).to(widened(dtype))).to(dtype);
}

Pair brought_together(const Operand& a, const Operand& b, ScalarType dtype) {
  check_some_tensor(a, b);
  const auto brought = [&](const Operand& own) {
    Broadcast call({a, b}, dtype);
    return call.finish(call(own));
  };
  return {brought(a), brought(b)};
}

Tensor in_floats(const Operand& a, const Operand& b,
                 absl::FunctionRef<Tensor(const Tensor&, const Tensor&)> formula) {
  const ScalarType dtype = float_type(result_type({a, b}));
  const auto [first, second] = brought_together(a, b, dtype);
  return formula(widen(first), widen(second)).to(dtype);
}

void require_real(const Tensor& x) {
  WEFT_CHECK(!x.is_complex(), "not defined for {}", x.scalar_type());
}

void require_rank(const Tensor& x, int64_t rank, const char* role) {
  WEFT_CHECK(x.dim() == rank, "the {} has shape {}, but must have {} dims", role, x.sizes(), rank);
}

double epsilon_of(ScalarType dtype) {
  switch (real_type(dtype)) {
    case kFloat64: return 0x1p-52;
    case kFloat16: return 0x1p-10;
    case kBFloat16: return 0x1p-7;
    default: return 0x1p-23;
  }
}

Tensor counting_along(const Tensor& x, int64_t dim) {
  return counting(x.size(dim), x).view(with_size(Dims(x.dim(), 1), dim, x.size(dim)));
}

Dims with_size(IntArrayRef sizes, int64_t dim, int64_t size) {
  Dims changed = to_dims(sizes);
  changed[wrap_existing_dim(dim, std::ssize(sizes))] = size;
  return changed;
}

Dims joined(IntArrayRef first, IntArrayRef second) {
  Dims all = to_dims(first);
  all.insert(all.end(), second.begin(), second.end());
  return all;
}

Tensor pick(const Tensor& x, int64_t dim, const Tensor& positions) {
  dim = wrap_existing_dim(dim, x.dim());
  const Dims sizes = with_size(x.sizes(), dim, positions.size(dim - x.dim()));
  return make_tensor(read(x).gather(dim, read(positions.expand(sizes))));
}

Tensor checked(const Tensor& x, const Tensor& is_bad, const Complaint& complaint, int64_t limit) {
  return x.numel() == 0 ? x : make_tensor(read(x).checked(read(is_bad), complaint, limit));
}

Tensor with_rule(const Tensor& value, TensorList operands, TensorRule rule) {
  Variables given;
  for (const Tensor& operand : operands) given.push_back(read(operand));
  const auto on_variables = [rule = std::move(rule)](const RuleInputs& in) {
    Tensors tensors;
    for (const Variable& operand : in.operands) tensors.push_back(make_tensor(operand));
    const Tensor& own = tensors[in.position];
    const Tensor grad = rule(tensors, make_tensor(in.result), make_tensor(in.grad), in.position);
    return read(grad.sum_to_size(own.sizes())).cast(own.scalar_type());
  };
  return make_tensor(with_rule(read(value), given, Saves::kOperandsAndResult, on_variables),
                     copy_layout(layout_of(value)));
}

}  // namespace weft
