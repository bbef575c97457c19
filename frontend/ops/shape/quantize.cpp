// PyTorch's quantised tensors, and packed weights.
#include "frontend/ops/shape/quantize.h"

#include "frontend/ops/arguments.h"
#include "frontend/ops/broadcast.h"
#include "frontend/ops/shape/generated/definitions.h"
#include "frontend/tensor/packed_weight.h"
#include "ir/graph/dequantize.h"
#include "weft/functions.h"

namespace weft {
namespace {

std::pair<int64_t, int64_t> range_of(ScalarType quantized) {
  const ScalarType stored = dtype_def(quantized).stored;
  const auto limit = [&](Op op) {
    return convert(identity_of(op, stored), stored, kInt64).as<int64_t>();
  };
  return {limit(Op::kAmax), limit(Op::kAmin)};
}

void check_quantizes(const Tensor& self, ScalarType dtype) {
  WEFT_CHECK(isQIntType(dtype) && self.scalar_type() == kFloat32,
             "takes float32 to a quantised dtype, not {} to {}", self.scalar_type(), dtype);
}

Tensor to_codes(const Tensor& steps, ScalarType dtype) {
  const auto [lowest, highest] = range_of(dtype);
  return steps.clamp(lowest, highest).to(dtype_def(dtype).stored);
}

// So that it broadcasts along the channels of `model`.
Tensor along(const Tensor& vector, int64_t axis, const Tensor& model) {
  Dims sizes(model.dim(), 1);
  sizes[axis] = vector.numel();
  return vector.to(model.device()).reshape(sizes);
}

// [rows, entries] as a part of a packed weight.
Tensor in_bands(const Tensor& matrix) {
  return matrix.view({-1, kBandRows, matrix.size(1)}).transpose(1, 2).contiguous();
}

// A block's largest element sets its scale. Four bits reach further below 0 than above, so that
// element becomes the lowest code.
Tensor scales_of(const Tensor& blocks, int64_t bits) {
  const Tensor highest = blocks.amax(-1);
  const Tensor lowest = blocks.amin(-1);
  if (bits == 8) return maximum(highest, -lowest) / INT8_MAX;
  return where(highest < -lowest, lowest, highest) / -8;
}

Tensor nibbles_in_words(const Tensor& codes) {
  const Tensor places = arange(kWordBits / kLowBits, codes.options());
  const Tensor shifts =
      places.bitwise_right_shift(1) * kLowBits + places.bitwise_and(1) * kHalfBits;
  return codes.view({codes.size(0), -1, shifts.numel()})
      .bitwise_and(15)
      .bitwise_left_shift(shifts)
      .sum(-1, false, kInt32);
}

}  // namespace

Tensor codes_of(const Tensor& quantized) {
  WEFT_CHECK(quantized.is_quantized(), "a tensor of {} is not quantised", quantized.scalar_type());
  return tensor_over(impl_of(quantized).storage, layout_of(quantized),
                     dtype_def(quantized.scalar_type()).stored);
}

Tensor from_codes(const Tensor& codes, ScalarType dtype, Quantizer quantizer) {
  Tensor result = make_alias(codes, layout_of(codes), dtype);
  impl_of(result).quantizer = std::move(quantizer);
  return result;
}

Quantizer by_channel(const Tensor& scales, const Tensor& zero_points, int64_t axis,
                     IntArrayRef sizes, ScalarType dtype) {
  WEFT_CHECK(axis >= 0 && axis < std::ssize(sizes), "shape {} has no axis {}", sizes, axis);
  WEFT_CHECK(scales.is_floating_point() && isIntegralType(zero_points.scalar_type(), false),
             "the scales must be floats and the zero points integers, not {} and {}",
             scales.scalar_type(), zero_points.scalar_type());
  WEFT_CHECK(
      scales.dim() == 1 && scales.size(0) == sizes[axis] && zero_points.sizes() == scales.sizes(),
      "the scales have shape {} and the zero points {}, but there are {} channels", scales.sizes(),
      zero_points.sizes(), sizes[axis]);
  const auto [lowest, highest] = range_of(dtype);
  for (const int64_t point : zero_points.to(kInt64).to_vector<int64_t>())
    WEFT_CHECK(point >= lowest && point <= highest, "the zero point {} does not fit in {}", point,
               dtype);
  return {.channels = std::make_shared<const Channels>(Channels{
              scales.detach().to(kFloat64).clone(), zero_points.to(kInt64).clone(), axis})};
}

// As in PyTorch, the float32 reciprocal of the scale multiplies.
Tensor ShapeOps::quantize_per_tensor(const Tensor& self, double scale, int64_t zero_point,
                                     ScalarType dtype) {
  check_quantizes(self, dtype);
  const auto [lowest, highest] = range_of(dtype);
  WEFT_CHECK(zero_point >= lowest && zero_point <= highest, "the zero point {} does not fit in {}",
             zero_point, dtype);
  const Tensor steps = (self.detach() * (1 / static_cast<float>(scale))).round().to(kFloat64);
  return from_codes(to_codes(steps + zero_point, dtype), dtype, {scale, zero_point});
}

Tensor ShapeOps::quantize_per_channel(const Tensor& self, const Tensor& scales,
                                      const Tensor& zero_points, int64_t axis, ScalarType dtype) {
  check_quantizes(self, dtype);
  Quantizer quantizer = by_channel(scales, zero_points, axis, self.sizes(), dtype);
  const Channels& channels = *quantizer.channels;
  const Tensor inverses = along(channels.scales, axis, self).to(kFloat32).reciprocal();
  const Tensor steps = (self.detach() * inverses).round().to(kFloat64);
  const Tensor codes = to_codes(steps + along(channels.zero_points, axis, self), dtype);
  return from_codes(codes, dtype, std::move(quantizer));
}

Tensor ShapeOps::quantize_weight(const Tensor& self, int64_t bits, bool activations) {
  WEFT_CHECK(self.dim() == 2 && self.numel() > 0 && self.is_floating_point(),
             "takes a matrix of floats with some elements, not {} of shape {}", self.scalar_type(),
             self.sizes());
  if (const PackedWeight* own = packing_of(impl_of(self));
      own != nullptr && own->bits() == bits && self.is_contiguous() &&
      self.sizes() == IntArrayRef{own->rows, own->columns}) {
    PackedWeight weight = *own;
    weight.rounds_input = activations;
    return make_packed(std::move(weight), self.scalar_type());
  }
  WEFT_CHECK(bits == 4 || bits == 8, "bits is {}; it must be 4 or 8", bits);
  const int64_t rows = round_up(self.size(0), kBandRows);
  const int64_t length = round_up(self.size(1), kBlockLength);
  const bool is_by_row = activations && bits == 8;
  Tensor matrix = self.detach().to(kFloat32);
  if (matrix.numel() != rows * length)
    matrix = pad(matrix, {0, length - self.size(1), 0, rows - self.size(0)});
  const Tensor blocks = matrix.reshape({rows, -1, is_by_row ? length : kBlockLength});
  const Tensor scales = scales_of(blocks, bits).to(is_by_row ? kFloat32 : kFloat16);
  WEFT_CHECK(scales.isfinite().all().item<bool>(),
             "the weight has an element that is not finite, or too large for a float16 scale");
  const Tensor divisors = where(scales == 0, 1, scales).to(kFloat32).unsqueeze(-1);
  const int64_t most = (1 << (bits - 1)) - 1;
  const Tensor codes = (blocks / divisors).round().clamp(-most - 1, most).flatten(1);
  PackedWeight weight{self.size(0),
                      self.size(1),
                      {in_bands(bits == 8 ? codes.to(kInt8) : nibbles_in_words(codes.to(kInt32))),
                       in_bands(scales)},
                      activations};
  return make_packed(std::move(weight), self.scalar_type());
}

Tensor ShapeOps::dequantize(const Tensor& self) {
  if (!self.is_quantized()) return unpacked(to(self, kFloat32));
  const Tensor codes = codes_of(self);
  const Channels* channels = impl_of(self).quantizer.channels.get();
  if (channels == nullptr) return (codes.to(kFloat32) - self.q_zero_point()) * self.q_scale();
  const Tensor steps = codes.to(kFloat64) - along(channels->zero_points, channels->axis, self);
  return (steps * along(channels->scales, channels->axis, self)).to(kFloat32);
}

Tensor ShapeOps::int_repr(const Tensor& self) { return clone(codes_of(self)); }

}  // namespace weft
