#include "ir/routines/attention.h"

#include <cmath>

#include "ir/routines/routine.h"

namespace weft {
namespace {

using enum attention::Operand;

const Size& length_of(const Shape& shape) { return shape[shape.size() - 2]; }

Shape with_matrix(Shape shape, const Size& rows, const Size& columns) {
  shape[shape.size() - 2] = rows;
  shape.back() = columns;
  return shape;
}

Value matmul(Value a, Value b) { return apply(Op::kMatmul, {a, b}); }

Value scaled(Value x, const std::vector<Value>& operands) {
  return x * expand(operands[kScale], x.shape());
}

Value scores_of(const Node& node, const std::vector<Value>& operands) {
  Value scores = scaled(matmul(operands[kQueries], transpose(operands[kKeys])), operands);
  if (operands[kBias].shape().size() > 1) scores = scores + operands[kBias];
  if (!node.options.has(RoutineOptions::kCausal)) return scores;
  const Shape shape = scores.shape();
  const auto positions = [&](const Shape& line) {
    return expand(scores.builder->source(Op::kIota, {kInt64, line}), shape);
  };
  return where(positions({shape.back()}) <= positions({length_of(shape), 1}), scores,
               constant_like(scores, -INFINITY));
}

}  // namespace

std::vector<Type> attention_types(const Node& node, OperandTypes operands) {
  const Type& q = *operands[kQueries];
  const Type& v = *operands[kValues];
  WEFT_CHECK(q.shape.size() >= 2 && v.shape.size() >= 2 && !isReducedFloatingType(q.dtype),
             "{}: {} and {} must be matrices of float32 or float64", node.op, q, v);
  const auto matrices = [&](const Size& rows, const Size& columns) {
    return Type{q.dtype, with_matrix(q.shape, rows, columns)};
  };
  const Size& queries = length_of(q.shape);
  const Size& keys = length_of(v.shape);
  check_match(node, *operands[kKeys], matrices(keys, q.shape.back()));
  check_match(node, v, matrices(keys, v.shape.back()));
  check_match(node, *operands[kBias],
              operands[kBias]->shape.size() > 1 ? matrices(queries, keys) : Type{q.dtype, {0}});
  check_match(node, *operands[kScale], {q.dtype, {}});
  return {matrices(queries, v.shape.back()), matrices(queries, 2)};
}

std::vector<Type> attention_gradient_types(const Node& node, OperandTypes operands) {
  const std::vector<Type> forward = attention_types(node, operands);
  check_match(node, *operands[kGrad], forward[0]);
  check_match(node, *operands[kStatistics], forward[1]);
  check_match(node, *operands[kDots],
              {forward[1].dtype, with_matrix(forward[1].shape, length_of(forward[1].shape), 1)});
  return {*operands[kQueries], *operands[kKeys], *operands[kValues]};
}

double attention_flops(const Call& call, std::span<const int64_t> symbols) {
  const Shape& q = call.operands[kQueries].sizes;
  const Shape& v = call.operands[kValues].sizes;
  const Size widths = call.op == Op::kAttention ? q.back() + v.back() : 3 * q.back() + 2 * v.back();
  const Size scores = element_count(with_matrix(q, length_of(q), length_of(v)));
  return (call.options.has(RoutineOptions::kCausal) ? 1 : 2) *
         static_cast<double>(scores.evaluate(symbols)) *
         static_cast<double>(widths.evaluate(symbols));
}

std::vector<Value> decompose_attention(const Node& node, const std::vector<Value>& operands) {
  const Value scores = scores_of(node, operands);
  const Shape shape = scores.shape();
  const Axes keys = axis_bit(std::ssize(shape) - 1);
  const Value largest = apply(Op::kAmax, {scores}, keys);
  const Value zero = constant_like(largest, 0);
  const Value shift = where(equals(largest, -INFINITY), zero, largest);
  const Value powers = apply(Op::kExp, {scores - expand(shift, shape)});
  const Value total = apply(Op::kSum, {powers}, keys);
  const Value factor = where(equals(total, 0), zero, 1 / total);
  return {matmul(powers * expand(factor, shape), operands[kValues]),
          apply(Op::kCat, {shift, factor}, keys)};
}

std::vector<Value> decompose_attention_gradient(const Node& node,
                                                const std::vector<Value>& operands) {
  const Value scores = scores_of(node, operands);
  const Shape shape = scores.shape();
  const auto statistic = [&](int which) {
    const Value both = operands[kStatistics];
    return expand(
        view(both, Window::narrowed(both.shape(), static_cast<int>(shape.size()) - 1, which, 1)),
        shape);
  };
  const Value weights = apply(Op::kExp, {scores - statistic(0)}) * statistic(1);
  const Value of_weights = matmul(operands[kGrad], transpose(operands[kValues]));
  const Value of_scores = scaled(weights * (of_weights - expand(operands[kDots], shape)), operands);
  return {matmul(of_scores, operands[kKeys]), matmul(transpose(of_scores), operands[kQueries]),
          matmul(transpose(weights), operands[kGrad])};
}

}  // namespace weft
