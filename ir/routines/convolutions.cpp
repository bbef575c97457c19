// Convolutions that a CPU does better than as a matmul. They slide along two dims, and their images
// have the channels last: x is [N, H, W, C].
//
//     depthwise x, w        each channel by a filter of its own. w is [1, taps..., C], or
//                           [N, taps..., C] with filters for each image
//     winograd x, w, u      by the filters w of [O, C, 3, 3]. u is their transforms, with a matrix
//                           [C, O] in panels for each point: [points, panels, C, width]
//     winograd_weight x, y  the filters' gradient [P, 3, 3, C, O] for each of P parts of a batch.
//                           x is [P, N, H, W, C], and y is [P, N, counts..., O]
#include <algorithm>
#include <cmath>

#include "ir/layout.h"
#include "ir/routines/matmul.h"
#include "ir/routines/winograd.h"

namespace weft {
namespace {

Shape around(Shape leading, const Node& node, Size ConvDim::* field, const Size& channels) {
  Shape shape = with_each(std::move(leading), node.conv_dims, field);
  shape.push_back(channels);
  return shape;
}

void check_operands(const Node& node, OperandTypes operands, size_t rank) {
  WEFT_CHECK(node.conv_dims.size() == 2 && product_of(node.conv_dims, &ConvDim::count).hint() > 0,
             "{}: must slide along two dims, with a window in each", node.op);
  for (const Type* operand : operands) {
    WEFT_CHECK(operand->shape.size() == rank && element_count(operand->shape).hint() > 0 &&
                   !isReducedFloatingType(operand->dtype),
               "{}: cannot take {}", node.op, *operand);
  }
}

void check_winograd(const Node& node, const Type& x) {
  WEFT_CHECK(x.dtype == kFloat32, "{}: not defined for {}", node.op, x.dtype);
  for (const ConvDim& dim : node.conv_dims) {
    WEFT_CHECK(
        dim.taps.hint() == kWinogradTaps && dim.stride.hint() == 1 && dim.dilation.hint() == 1,
        "{}: needs 3 taps, and a stride and dilation of 1", node.op);
  }
}

// The same elements, with another dim of size 1 at `dim`.
Value unsqueeze(Value x, int dim) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + dim, 1);
  return reshape(x, shape);
}

double count_of(const Shape& shape, std::span<const int64_t> symbols) {
  return static_cast<double>(element_count(shape).evaluate(symbols));
}

// The coefficients of the product of (x - root), from the constant up.
std::vector<double> polynomial_with(const std::vector<double>& roots) {
  std::vector<double> terms{1};
  for (const double root : roots) {
    terms.insert(terms.begin(), 0);
    for (size_t k = 0; k + 1 < terms.size(); ++k) terms[k] -= root * terms[k + 1];
  }
  return terms;
}

}  // namespace

// This is Toom-Cook multiplication: evaluate at some points and at infinity, multiply, and
// interpolate. Those of the large tile give about a third of the error of the usual 0, 1 and 2.
WinogradMatrices::WinogradMatrices(int responses) {
  const std::vector<double> points = responses == kSmallTile
                                         ? std::vector<double>{0, 1, -1}
                                         : std::vector<double>{0, 0.625, -0.625, 1.5, -1.5};
  const auto powers = [](double point, int count, double scale) {
    std::vector<double> row{scale};
    while (std::ssize(row) < count) row.push_back(row.back() * point);
    return row;
  };
  for (const double point : points) {
    std::vector<double> others = points;
    std::erase(others, point);
    double scale = 1;
    for (const double other : others) scale /= point - other;
    images.push_back(polynomial_with(others));
    images.back().push_back(0);
    filters.push_back(powers(point, kWinogradTaps, scale));
    this->responses.push_back(powers(point, responses, 1));
  }
  images.push_back(polynomial_with(points));
  filters.emplace_back(kWinogradTaps).back() = 1;
  this->responses.emplace_back(responses).back() = 1;
}

WinogradMatrices::Matrix WinogradMatrices::transposed(const Matrix& matrix) {
  Matrix result(matrix[0].size());
  for (const std::vector<double>& row : matrix) {
    for (size_t column = 0; column < row.size(); ++column) result[column].push_back(row[column]);
  }
  return result;
}

int responses_per_tile(const Call& call) {
  const bool is_small =
      call.op == Op::kWinograd && call.operands[2].sizes[0].hint() == tile_points(kSmallTile);
  return is_small ? kSmallTile : kLargeTile;
}

std::vector<Type> depthwise_types(const Node& node, OperandTypes operands) {
  check_operands(node, operands, 4);
  const Type& x = *operands[0];
  const Size sets = operands[1]->shape[0].hint() == 1 ? 1 : x.shape[0];
  check_match(node, x, {x.dtype, around({x.shape[0]}, node, &ConvDim::size, x.shape[3])});
  check_match(node, *operands[1], {x.dtype, around({sets}, node, &ConvDim::taps, x.shape[3])});
  return {{x.dtype, around({x.shape[0]}, node, &ConvDim::count, x.shape[3])}};
}

std::vector<Type> winograd_types(const Node& node, OperandTypes operands) {
  check_operands(node, operands, 4);
  check_winograd(node, *operands[0]);
  const Type& x = *operands[0];
  const Size& filters = operands[1]->shape[0];
  const int64_t width = panel_width(x.dtype);
  const int points = tile_points(
      operands[2]->shape[0].hint() == tile_points(kSmallTile) ? kSmallTile : kLargeTile);
  check_match(node, x, {x.dtype, around({x.shape[0]}, node, &ConvDim::size, x.shape[3])});
  check_match(node, *operands[1], {x.dtype, {filters, x.shape[3], kWinogradTaps, kWinogradTaps}});
  check_match(node, *operands[2],
              {x.dtype, {points, divide_up(filters.hint(), width), x.shape[3], width}});
  return {{x.dtype, around({x.shape[0]}, node, &ConvDim::count, filters)}};
}

std::vector<Type> winograd_weight_types(const Node& node, OperandTypes operands) {
  check_operands(node, operands, 5);
  check_winograd(node, *operands[0]);
  const Type& x = *operands[0];
  const Size& filters = operands[1]->shape[4];
  const Shape batch{x.shape[0], x.shape[1]};
  check_match(node, x, {x.dtype, around(batch, node, &ConvDim::size, x.shape[4])});
  check_match(node, *operands[1], {x.dtype, around(batch, node, &ConvDim::count, filters)});
  return {{x.dtype, {x.shape[0], kWinogradTaps, kWinogradTaps, x.shape[4], filters}}};
}

double depthwise_flops(const Call& call, std::span<const int64_t> symbols) {
  return 2 * count_of(with_each(call.results[0].shape, call.operands[0].conv_dims, &ConvDim::taps),
                      symbols);
}

// These count what a direct convolution would do.
double winograd_flops(const Call& call, std::span<const int64_t> symbols) {
  return depthwise_flops(call, symbols) * count_of({call.operands[0].sizes.back()}, symbols);
}

double winograd_weight_flops(const Call& call, std::span<const int64_t> symbols) {
  return 2 * kWinogradTaps * kWinogradTaps * count_of(call.operands[1].sizes, symbols) *
         count_of({call.operands[0].sizes.back()}, symbols);
}

// Each channel of each image is a group.
std::vector<Value> decompose_depthwise(const Node& node, const std::vector<Value>& operands) {
  const Shape x = operands[0].shape();
  const Size groups = x[0] * x[3];
  const auto as_groups = [&](Value images, const Shape& leading, Size ConvDim::* field) {
    return reshape(permute(expand(images, around({x[0]}, node, field, x[3])), {0, 3, 1, 2}),
                   with_each(leading, node.conv_dims, field));
  };
  const Value y = apply(Op::kConv,
                        {as_groups(operands[0], {1, groups, 1}, &ConvDim::size),
                         as_groups(operands[1], {groups, 1, 1}, &ConvDim::taps)},
                        node.conv_dims);
  return {
      permute(reshape(y, with_each({x[0], x[3]}, node.conv_dims, &ConvDim::count)), {0, 2, 3, 1})};
}

std::vector<Value> decompose_winograd(const Node& node, const std::vector<Value>& operands) {
  const Value y = apply(
      Op::kConv, {unsqueeze(permute(operands[0], {0, 3, 1, 2}), 1), unsqueeze(operands[1], 0)},
      node.conv_dims);
  return {reshape(permute(y, {0, 1, 3, 4, 2}), node.type.shape)};
}

// Each part is a group.
std::vector<Value> decompose_winograd_weight(const Node& node, const std::vector<Value>& operands) {
  const std::vector<int> order{1, 0, 4, 2, 3};
  const Value w = apply(Op::kConvWeight, {permute(operands[0], order), permute(operands[1], order)},
                        node.conv_dims);
  return {permute(w, {0, 3, 4, 2, 1})};
}

}  // namespace weft
