#include "frontend/ops/linalg/packed_product.h"

#include "frontend/ops/broadcast.h"
#include "frontend/tensor/packed_weight.h"
#include "ir/graph/dequantize.h"

namespace weft {
namespace {

// Each row of x gets a scale of its own. The sums must fit int32.
Variable multiply_bytes(const Variable& x, const PackedWeight& weight) {
  const int64_t length = x.sizes()[1];
  const int64_t bands = weight.parts[0].size(0);
  const Dims sizes{x.sizes()[0], bands * kBandRows};
  const Variable steps = x.map(Op::kAbs).reduce(Op::kAmax, axis_bit(1)) / INT8_MAX;
  const Variable divisors = choose(steps == 0, steps.constant(1), steps);
  const Variable bytes = (x / divisors.expand(x.sizes())).map(Op::kRound).cast(kInt8);
  const Variable codes = read(weight.parts[0])
                             .view({{length, bands, kBandRows}, {kBandRows, length * kBandRows, 1}})
                             .reshape({length, sizes[1]});
  const Variable scales = read(weight.parts[1]).view({sizes, {0, 1}}).cast(kFloat32);
  return bytes.cast(kInt32).matmul(codes.cast(kInt32)).cast(kFloat32) *
         (scales * steps.expand(sizes));
}

}  // namespace

Tensor try_packed_product(const Tensor& x, const Tensor& matrix) {
  const PackedWeight* weight = packing_of(impl_of(matrix));
  if (weight == nullptr || matrix.requires_grad() || has_derivative(matrix) || x.numel() == 0 ||
      x.scalar_type() == kFloat64 || matrix.storage_offset() != 0 ||
      matrix.sizes() != IntArrayRef{weight->columns, weight->rows} ||
      matrix.strides() != IntArrayRef{1, weight->columns}) {
    return {};
  }
  const Variable all = weight->dequantized();
  const int64_t rows = x.numel() / weight->columns;
  const int64_t length = all.sizes()[1];
  Variable input = read(x).reshape({rows, weight->columns}).cast(kFloat32);
  if (length > weight->columns)
    input = concatenate({input, constant(kFloat32, {rows, length - weight->columns}, 0)}, 1);
  Variable product = input.matmul(all.view(all.layout().permuted({1, 0})));
  // The gradient goes straight through the rounding.
  if (weight->rounds_input && weight->is_scaled_by_row() && length <= INT32_MAX / (128 * 128))
    product = multiply_bytes(input.detached(), *weight).with_gradient_of(product);
  Dims sizes = to_dims(x.sizes());
  sizes.back() = weight->rows;
  return make_tensor(product.narrow(1, 0, weight->rows).cast(x.scalar_type()),
                     Layout::contiguous(sizes));
}

}  // namespace weft
