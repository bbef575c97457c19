#include "passes/graph/round_inputs.h"

#include <algorithm>
#include <cmath>

#include "ir/graph/dequantize.h"

namespace weft {
namespace {

using Parts = QuantizedParts;

constexpr int kPairsPerWord = kCodesPerWord / 2;

// Neighbours along dim 1 as the two halves of words. `convert` gives int32.
Value in_pairs(Value x, const std::function<Value(Value)>& convert) {
  const auto every_other = [&](int64_t first) {
    Window window = Window::dense(x.shape());
    window.sizes[1] = pinned(window.sizes[1]) / 2;
    window.offset = window.strides[1] * first;
    window.strides[1] = window.strides[1] * 2;
    return convert(view(x, window));
  };
  const Value odd = shifted_left(every_other(1), kHalfBits);
  return (every_other(0) & UINT16_MAX) + odd;
}

// Each row as pairs of integers up to `largest`, and what 1 stands for there.
std::pair<Value, Value> rounded(Value rows, double largest) {
  const Value peaks = apply(Op::kAmax, {apply(Op::kAbs, {rows})}, axis_bit(1));
  const Value divisors = where(equals(peaks, 0), constant_like(peaks, 1), peaks);
  const Value pairs = in_pairs(rows, [&](Value part) {
    return cast(apply(Op::kRound, {part / expand(divisors, part.shape()) * largest}), kInt32);
  });
  return {pairs, peaks * (1 / largest)};
}

// One pair of each word's codes, as two int16 whose last bit of use is just below bit `top`.
Value pair_of_codes(const Parts& parts, int pair, int top) {
  const auto field = [](Value words, int first, int bits) {
    const auto mask = static_cast<uint32_t>((1 << bits) - 1) << first;
    return words & static_cast<int32_t>(mask | mask << kHalfBits);
  };
  const int width = parts.high_width();
  const int first = top - width - kLowBits;
  const Value low = field(shifted_left(parts.codes, first - pair * kLowBits), first, kLowBits);
  if (!parts.high_bits) return low;
  const Value words = spread(parts.high_bits, parts.length / kCodesPerWord);
  const Value earlier =
      position_in_run(*words.builder, words.shape(), kLowBits / width) * kPairsPerWord + pair;
  // The count is -1 for the last field, if it is to stay below the sign.
  const Value left = (top - width) - earlier * width;
  const Value moved = where(left < 0, shifted_left(words, -1), apply(Op::kShl, {words, left}));
  return low + field(moved, top - width, width);
}

// A code that is moved to the top of its int16 keeps its sign with no more work. A word's eight
// products of such codes fit int32, if x has 14 bits. So that those suffice, each block of x has a
// scale of its own.
Value multiply_one_row(Value x, const Parts& parts) {
  const int64_t blocks = parts.length / kBlockLength;
  const auto [pairs, steps] = rounded(reshape(x, {blocks, kBlockLength}), (1 << 13) - 1);
  const Shape shape = parts.codes.shape();
  const int top = kHalfBits - int{!parts.is_signed()};
  Value terms;
  for (int pair = 0; pair < kPairsPerWord; ++pair) {
    const Value codes = pair_of_codes(parts, pair, top);
    const Value own =
        apply(Op::kPairDot, {codes, view(pairs, {shape, {0, kPairsPerWord, 0}, pair})});
    terms = terms ? terms + own : own;
  }
  const Window by_block{
      {shape[0], blocks, kBlockLength / kCodesPerWord, kBandRows}, {0, 1, 0, 0}, 0};
  const Value units = view(steps * std::ldexp(1, kLowBits + parts.high_width() - top), by_block);
  const Value factors = parts.scales(parts.length / kCodesPerWord) * reshape(units, shape);
  return reshape(apply(Op::kDot, {cast(terms, kFloat32) * factors}, axis_bit(1)),
                 {1, shape[0] * kBandRows});
}

Value multiply_many_rows(Value x, const Parts& parts) {
  const auto [pairs, steps] = rounded(x, INT16_MAX);
  const Value codes = in_pairs(parts.whole_codes(), [](Value part) { return cast(part, kInt32); });
  const Value unpacked = apply(Op::kUnpacked, {codes});
  const Value product =
      apply(Op::kBlockMatmul, {pairs, unpacked, parts.scales(parts.scale_count())});
  return product * expand(steps, product.shape());
}

// A minimum multiplies the sum of its run of x.
Value share_of_minimums(Value x, const Parts& parts) {
  const Size rows = x.shape()[0];
  const int64_t count = parts.minimum_count();
  const Value sums =
      apply(Op::kSum, {reshape(x, {rows, count, parts.length / count})}, axis_bit(2));
  const Value minimums = permute(parts.minimums(count), {1, 0});
  return apply(Op::kMatmul, {reshape(sums, {rows, count}),
                             reshape(minimums, {count, parts.codes.shape()[0] * kBandRows})});
}

// The parts by whose transpose a matmul multiplies, if it may do so in integers and gains by that.
// For one row, bytes are as quick to convert as to fetch.
std::optional<Parts> parts_for_integers(GraphBuilder& builder, const Node& node) {
  if (node.op != Op::kMatmul || node.type.shape.size() != 2 || node.element_count() == 0 ||
      builder[node.operands[1]].op != Op::kView)
    return std::nullopt;
  const Node& b = builder[node.operands[1]];
  const Node& weight = builder[b.operands[0]];
  if (weight.op != Op::kDequantize || !weight.options.has(RoutineOptions::kRoundsInput) ||
      !identical(b.window, Window::permuted(weight.type.shape, {1, 0})))
    return std::nullopt;
  std::vector<Value> operands;
  operands.reserve(weight.operands.size());
  for (const NodeId operand : weight.operands) operands.push_back(builder.value(operand));
  const Parts parts(operands);
  const int64_t run = parts.length / parts.scale_count();
  const bool gains = parts.codes.dtype() == kInt32 || !node.type.shape[0].is(1);
  return gains && run % kCodesPerWord == 0 && run <= kBlockLength ? std::optional(parts)
                                                                  : std::nullopt;
}

}  // namespace

Graph round_inputs(const Graph& graph) {
  if (std::ranges::count(graph.nodes, Op::kDequantize, &Node::op) == 0) return graph;
  return rewrite(graph, [](GraphBuilder& builder, Node node) {
    const std::optional<Parts> parts = parts_for_integers(builder, node);
    if (!parts) return builder.add(std::move(node));
    const Value x = builder.value(node.operands[0]);
    const Value product =
        x.shape()[0].is(1) ? multiply_one_row(x, *parts) : multiply_many_rows(x, *parts);
    return parts->is_signed() ? product : product - share_of_minimums(x, *parts);
  });
}

}  // namespace weft
