// Ops that write or combine elements at a tensor of indices. Repeats happen in the index's order.
#include "frontend/ops/indexing/generated/definitions.h"
#include "frontend/ops/indexing/positions.h"
#include "frontend/ops/write.h"
#include "weft/generated/creation.h"
#include "weft/generated/shape.h"

namespace weft {
namespace {

// How elements meet at a place.
struct Combination {
  Op op = Op::kScatter;
  bool includes_self = true;
  bool averages = false;

  static Combination named(std::string_view name, bool includes_self) {
    if (name == "sum" || name == "add") return {Op::kScatterAdd, includes_self};
    if (name == "prod" || name == "multiply") return {Op::kScatterMul, includes_self};
    if (name == "amax") return {Op::kScatterMax, includes_self};
    if (name == "amin") return {Op::kScatterMin, includes_self};
    WEFT_CHECK(name == "mean",
               R"(reduce is "{}"; it must be "sum", "prod", "mean", "amax" or "amin")", name);
    return {Op::kScatterAdd, includes_self, true};
  }

  Variable apply(Variable target, int64_t dim, const Variable& positions,
                 const Variable& elements) const {
    if (!includes_self) {
      const ScalarType dtype = real_type(elements.dtype());
      const Literal start = identity_of(op, dtype);
      target = target.scatter(Op::kScatter, dim, positions,
                              elements.scalar(load_scalar(&start, dtype, 0)));
    }
    if (!averages) return target.scatter(op, dim, positions, elements);
    const Variable counts = constant(kInt64, target.sizes(), includes_self ? 1 : 0)
                                .scatter(op, dim, positions, positions.constant(1));
    const Tensor divisor = make_tensor(counts).clamp_min(1);
    const ScalarType wide = widened(target.dtype());
    const Tensor total =
        make_tensor(target.cast(wide).scatter(op, dim, positions, elements.cast(wide)));
    return read(is_inexact(target.dtype()) ? total / divisor : total.floor_divide(divisor))
        .cast(target.dtype());
  }
};

Tensor scatter_elements(const Tensor& self, int64_t dim, const Tensor& index, const Operand& source,
                        const Combination& how) {
  dim = wrap_dim(dim, self.dim());
  if (source.tensor() != nullptr) check_same_dtype(self, *source.tensor());
  const Variable target = read(at_least_1d(self));
  const Variable positions =
      checked_positions(at_least_1d(index), target.sizes()[dim], IndexRule::kGather);
  Variable elements;
  if (source.tensor() != nullptr) elements = read(at_least_1d(*source.tensor()));
  if (index.numel() == 0) {
    // Nothing is written, but the source still has a gradient, of zeros.
    const Layout nothing = Layout::contiguous(0);
    return make_tensor(
        elements.value ? target.updated(nothing, elements.view(nothing)) : target.copy(),
        Layout::contiguous(self.sizes()));
  }
  elements = elements.value ? elements.view(covered_part(elements.sizes(), positions.sizes(), {}))
                            : fill_value(source, self.scalar_type(), positions.sizes());
  const Layout part = covered_part(target.sizes(), positions.sizes(), dim);
  const Variable changed = how.apply(target.view(part), dim, positions, elements);
  return make_tensor(changed.numel() == target.numel() ? changed : target.updated(part, changed),
                     Layout::contiguous(self.sizes()));
}

// Whole slices along `dim`, one for each entry of a vector of indices.
Tensor scatter_slices(const Tensor& self, int64_t dim, const Tensor& index, const Operand& source,
                      const Combination& how, IndexRule rule = IndexRule::kSelect) {
  dim = wrap_dim(dim, self.dim());
  WEFT_CHECK_AS(IndexError, index.dim() <= 1,
                "the index has shape {}, but must be a vector. Use flatten().", index.sizes());
  const Variable target = read(at_least_1d(self));
  const Variable positions =
      spread_positions(checked_positions(index, target.sizes()[dim], rule), target.sizes(), dim);
  if (rule == IndexRule::kFromEnd) {
    return make_tensor(how.apply(target, dim, positions,
                                 fill_value(source, self.scalar_type(), positions.sizes())),
                       copy_layout(layout_of(self)));
  }
  check_same_dtype(self, *source.tensor());
  const Variable elements = read(at_least_1d(*source.tensor()));
  WEFT_CHECK(elements.sizes() == positions.sizes(),
             "the source has shape {}, but {} indices along dim {} of shape {} need {}",
             source.tensor()->sizes(), index.numel(), dim, self.sizes(), positions.sizes());
  return make_tensor(how.apply(target, dim, positions, elements), Layout::contiguous(self.sizes()));
}

}  // namespace

Tensor IndexingOps::scatter(const Tensor& self, int64_t dim, const Tensor& index,
                            const Operand& src, std::optional<std::string_view> reduce) {
  WEFT_CHECK(!reduce || reduce == "add" || reduce == "multiply",
             R"(reduce is "{}"; it must be "add" or "multiply")", *reduce);
  return scatter_elements(self, dim, index, src,
                          reduce ? Combination::named(*reduce, true) : Combination{});
}

Tensor IndexingOps::scatter_add(const Tensor& self, int64_t dim, const Tensor& index,
                                const Tensor& src) {
  return scatter_elements(self, dim, index, src, {Op::kScatterAdd});
}

Tensor IndexingOps::scatter_reduce(const Tensor& self, int64_t dim, const Tensor& index,
                                   const Tensor& src, std::string_view reduce, bool include_self) {
  return scatter_elements(self, dim, index, src, Combination::named(reduce, include_self));
}

Tensor IndexingOps::index_add(const Tensor& self, int64_t dim, const Tensor& index,
                              const Tensor& source, const Scalar& alpha) {
  const bool scales = !alpha.isIntegral(true) || alpha.toLong() != 1;
  const Tensor scaled = scales ? source * full({}, alpha, widened(source.scalar_type())) : source;
  return scatter_slices(self, dim, index, scaled.to(source.scalar_type()), {Op::kScatterAdd});
}

Tensor IndexingOps::index_copy(const Tensor& self, int64_t dim, const Tensor& index,
                               const Tensor& source) {
  return scatter_slices(self, dim, index, source, {});
}

// As in PyTorch, a place that is named twice counts once in the gradient of the value.
Tensor IndexingOps::index_fill(const Tensor& self, int64_t dim, const Tensor& index,
                               const Operand& value) {
  if (value.tensor() == nullptr || !has_derivative(*value.tensor()))
    return scatter_slices(self, dim, index, value, {}, IndexRule::kFromEnd);
  const Tensor mask = index_fill(zeros_like(self, kBool), dim, index, true);
  return make_tensor(read(masked_fill(self, mask, value)), copy_layout(layout_of(self)));
}

Tensor IndexingOps::index_reduce(const Tensor& self, int64_t dim, const Tensor& index,
                                 const Tensor& source, std::string_view reduce, bool include_self) {
  return scatter_slices(self, dim, index, source, Combination::named(reduce, include_self));
}

}  // namespace weft
