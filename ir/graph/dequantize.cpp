#include "ir/graph/dequantize.h"
#include <numeric>

namespace weft {
namespace {

Value bit_fields(Value words, int64_t length, bool is_signed) {
  const int64_t per_word = length / pinned(words.shape()[1]);
  const auto bits = static_cast<int>(kWordBits / per_word);
  const Value each = spread(words, length);
  const Value position = position_in_run(*words.builder, each.shape(), per_word);
  const Value first_bit = shifted_left(position, -1) * bits + (position & 1) * kHalfBits;
  if (!is_signed) return apply(Op::kShr, {each, first_bit}) & ((1 << bits) - 1);
  return shifted_left(apply(Op::kShl, {each, (kWordBits - bits) - first_bit}), bits - kWordBits);
}

bool has_high_bits(std::span<const Type* const> parts) {
  return parts.size() > 1 && parts[1]->dtype == kInt32;
}

Size length_of(const Type& codes) {
  return codes.shape[1] * (codes.dtype == kInt32 ? kCodesPerWord : 1);
}

}  // namespace

Type dequantized_type(std::span<const Type* const> parts) {
  const Type& codes = *parts[0];
  for (const Type* part : parts) {
    WEFT_CHECK(part->shape.size() == 3 && part->shape[0].hint() == codes.shape[0].hint() &&
                   part->shape[1].hint() > 0 && part->shape[2].hint() == kBandRows,
               "dequantize: the part {} does not go with the codes {}", *part, codes);
  }
  const int64_t length = length_of(codes).hint();
  const auto factors = parts.subspan(has_high_bits(parts) ? 2 : 1);
  bool fits = (codes.dtype == kInt32 || codes.dtype == kInt8) && length % kBlockLength == 0 &&
              (factors.size() == 1 || factors.size() == 2 || factors.size() == 4);
  if (has_high_bits(parts)) {
    const int64_t bits = parts[1]->shape[1].hint() * kWordBits;
    fits = fits && codes.dtype == kInt32 && (bits == length || bits == 2 * length);
  }
  for (size_t k = 0; k < factors.size(); ++k) {
    const ScalarType dtype = factors[k]->dtype;
    fits = fits && length % factors[k]->shape[1].hint() == 0 &&
           (k % 2 == 0 ? dtype == kFloat16 || dtype == kFloat32 : dtype == kInt8);
  }
  WEFT_CHECK(fits, "dequantize: no format has the parts {}",
             comma_separated(parts, [](const Type* part) { return to_string(*part); }));
  return {kFloat32, {codes.shape[0] * kBandRows, length_of(codes)}};
}

int code_bits(std::span<const Type* const> parts) {
  if (parts[0]->dtype == kInt8) return 8;
  const int64_t high_bits = has_high_bits(parts) ? parts[1]->shape[1].hint() * kWordBits : 0;
  return kLowBits + static_cast<int>(high_bits / length_of(*parts[0]).hint());
}

Value shifted_left(Value x, int bits) {
  return bits == 0 ? x
                   : apply(bits > 0 ? Op::kShl : Op::kShr, {x, constant_like(x, std::abs(bits))});
}

Value spread(Value part, int64_t count) {
  const Size bands = part.shape()[0];
  const int64_t entries = pinned(part.shape()[1]);
  return reshape(view(part, {{bands, entries, count / entries, kBandRows},
                             {entries * kBandRows, kBandRows, 0, 1},
                             0}),
                 {bands, count, kBandRows});
}

Value position_in_run(Builder& builder, const Shape& shape, int64_t period) {
  const Value positions = builder.source(Op::kIota, {kInt64, {period}});
  const Window runs{{shape[0] * (pinned(shape[1]) / period), period, shape[2]}, {0, 1, 0}, 0};
  return cast(reshape(view(positions, runs), shape), kInt32);
}

QuantizedParts::QuantizedParts(const std::vector<Value>& operands)
    : codes(operands[0]),
      high_bits(operands[1].dtype() == kInt32 ? operands[1] : Value{}),
      factors(operands.begin() + (high_bits ? 2 : 1), operands.end()),
      length(pinned(length_of(codes.type()))) {}

int QuantizedParts::high_width() const {
  return high_bits ? static_cast<int>(pinned(high_bits.shape()[1]) * kWordBits / length) : 0;
}

int64_t QuantizedParts::scale_count() const {
  return std::lcm(pinned(factors[0].shape()[1]),
                  pinned(factors[factors.size() > 1 ? 1 : 0].shape()[1]));
}

int64_t QuantizedParts::minimum_count() const {
  return std::lcm(pinned(factors[2].shape()[1]), pinned(factors[3].shape()[1]));
}

Value QuantizedParts::whole_codes() const {
  if (codes.dtype() == kInt8) return codes;
  const Value low = bit_fields(codes, length, is_signed() && !high_bits);
  return high_bits ? low + shifted_left(bit_fields(high_bits, length, is_signed()), kLowBits) : low;
}

Value QuantizedParts::factor(size_t k, int64_t count) const {
  const Value first = cast(spread(factors[k], count), kFloat32);
  return k + 1 < factors.size() ? first * cast(spread(factors[k + 1], count), kFloat32) : first;
}

Value decompose_dequantize(const std::vector<Value>& operands) {
  const QuantizedParts parts(operands);
  const Value codes = cast(parts.whole_codes(), kFloat32);
  Value weights = codes * parts.scales(parts.length);
  if (!parts.is_signed()) weights = weights - parts.minimums(parts.length);
  return reshape(transpose(weights), {weights.shape()[0] * kBandRows, parts.length});
}

}  // namespace weft
