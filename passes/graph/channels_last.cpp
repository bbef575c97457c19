#include "passes/graph/channels_last.h"

#include <algorithm>
#include <numeric>

#include "ir/layout.h"
#include "ir/routines/winograd.h"
#include "passes/graph/pack_weights.h"
#include "support/environment.h"

namespace weft {
namespace {

// Of float32, a panel and a vector of AVX2. With fewer channels, lanes would stay empty.
constexpr int64_t kMinFilters = 16, kMinChannels = 8;
// A filters' gradient for each image may take this many times the memory of what it comes from.
constexpr int64_t kMaxPartialGrowth = 4;

// These are in the time of one multiply-add at full speed. A weight comes from memory in that of
// so many, during which others run...
constexpr double kFetchCost = 16;
// ...and one number goes through a transform, and through the cache, in that of so many.
constexpr double kTransformCost = 12;
// Winograd's method must clearly win, since it has the larger rounding error.
constexpr double kMaxShareOfDirect = 0.8;
// A part of a batch has enough tiles for its last transform to be small beside them. There are
// enough parts for a few threads, and more threads share the filters of each.
constexpr int64_t kMinTilesPerPart = 192, kMaxParts = 4;

// How the value shows the memory under it, as far as one window can say.
Window window_of(const GraphBuilder& builder, Value x) {
  Window window = Window::dense(x.shape());
  for (NodeId id = x.id; builder[id].op == Op::kView; id = builder[id].operands[0]) {
    const std::optional<Window> further = window.through(builder[id].window);
    if (!further) break;
    window = *further;
  }
  return window;
}

bool is_reversed(const GraphBuilder& builder, Value w) {
  return window_of(builder, w).strides.back().hint() < 0;
}

// x is [N, G, C, sizes...].
bool has_channels_last(const GraphBuilder& builder, Value x) {
  const Window window = window_of(builder, x);
  const size_t dim = window.sizes[2].is(1) ? 1 : 2;
  return !window.sizes[dim].is(1) && window.strides[dim].is(1);
}

// `first`, the dims from 3 on, and then `last`.
std::vector<int> around_image(Value x, std::vector<int> first, const std::vector<int>& last) {
  for (int dim = 3; dim < std::ssize(x.shape()); ++dim) first.push_back(dim);
  first.insert(first.end(), last.begin(), last.end());
  return first;
}

// The routines slide along two dims, so a line becomes an image of one row.
ConvDims as_plane(ConvDims conv_dims) {
  if (conv_dims.size() == 1) conv_dims.insert(conv_dims.begin(), {1, 1, 1});
  return conv_dims;
}

// [N, G, C, sizes...] as [N, sizes..., G * C]
Value pixels_of(Value x, const ConvDims& plane, Size ConvDim::* field) {
  Shape shape = with_each({x.shape()[0]}, plane, field);
  shape.push_back(x.shape()[1] * x.shape()[2]);
  return reshape(permute(x, around_image(x, {0}, {1, 2})), shape);
}

// The inverse, for memory whose dims are the last ones of `shape` between the first and the rest.
Value planes_of(Value pixels, const Shape& shape, bool has_groups_first = false) {
  Shape order{shape[0]};
  order.insert(order.end(), shape.begin() + 3, shape.end());
  order.push_back(has_groups_first ? shape[2] : shape[1] * shape[2]);
  Window window = Window::dense(order);
  window.strides.pop_back();
  window.strides.insert(window.strides.begin() + 1,
                        {has_groups_first ? element_count(order) : shape[2], 1});
  window.sizes = shape;
  return view(pixels, window);
}

bool is_depthwise(const Shape& filters, const ConvDims& conv_dims) {
  return conv_dims.size() <= 2 && filters[0].hint() >= kMinChannels && filters[1] == 1 &&
         filters[2] == 1;
}

// In the images' own order, such patches would be gathered an element at a time.
bool has_long_stride(const ConvDims& conv_dims) { return conv_dims.back().stride.hint() > 2; }

int64_t tiles_of(const ConvDims& plane, int responses) {
  return divide_up(plane[0].count.hint(), responses) * divide_up(plane[1].count.hint(), responses);
}

// The responses along a tile's side, or 0 for none. It must not depend on whether the filters are
// steady, or a model's results would change as it warmed up.
int choose_winograd(const Type& x, const Shape& w, const ConvDims& conv_dims,
                    std::initializer_list<int> choices) {
  const auto suits = [](const ConvDim& dim) {
    return dim.taps == kWinogradTaps && dim.stride == 1 && dim.dilation == 1;
  };
  if (x.dtype != kFloat32 || conv_dims.size() != 2 || w[0] != 1 || w[1].hint() < kMinFilters ||
      !std::ranges::all_of(conv_dims, suits) || !allows_winograd()) {
    return 0;
  }
  const auto in_all = [&](int64_t count) { return static_cast<double>(x.shape[0].hint() * count); };
  const double transforms = kTransformCost * (1 / static_cast<double>(w[1].hint()) +
                                              1 / static_cast<double>(w[2].hint()));
  double least = kMaxShareOfDirect * kWinogradTaps * kWinogradTaps *
                 std::max(in_all(product_of(conv_dims, &ConvDim::count).hint()), kFetchCost);
  int best = 0;
  for (const int responses : choices) {
    const double tiles = in_all(tiles_of(conv_dims, responses));
    const double cost = tile_points(responses) * (std::max(tiles, kFetchCost) + tiles * transforms);
    if (cost >= least) continue;
    least = cost;
    best = responses;
  }
  return best;
}

Value constant_matrix(Builder& builder, const WinogradMatrices::Matrix& rows) {
  const Type type{kFloat64, {std::ssize(rows), std::ssize(rows[0])}};
  const Value position = builder.source(Op::kIota, {kInt64, type.shape});
  Value matrix = builder.constant(type, 0);
  double next = 0;
  for (const std::vector<double>& row : rows) {
    for (const double element : row)
      matrix = where(equals(position, next++), builder.constant(type, element), matrix);
  }
  return matrix;
}

// G g G^T for all the filters at once, as a product with the Kronecker square of G.
Value transformed_filters(GraphBuilder& builder, Value w, int responses) {
  constexpr int kTaps = kWinogradTaps;
  const int side = tile_side(responses);
  WinogradMatrices::Matrix matrix = WinogradMatrices(responses).filters;
  // The images' gradient has the taps reversed. They are quicker to read forwards.
  if (is_reversed(builder, w)) {
    w = view(w, Window::dense(w.shape()).flipped(2).flipped(3));
    for (std::vector<double>& row : matrix) std::ranges::reverse(row);
  }
  const Value g = constant_matrix(builder, matrix);
  const Shape both{side, side, kTaps, kTaps};
  const Value square = view(g, {both, {kTaps, 0, 1, 0}, 0}) * view(g, {both, {0, kTaps, 0, 1}, 0});
  const Value taps = permute(in_panels(w), {2, 3, 0, 1, 4});
  const Shape each{taps.shape()[2], taps.shape()[3], taps.shape()[4]};
  const Value points =
      apply(Op::kMatmul, {reshape(cast(square, w.dtype()), {side * side, kTaps * kTaps}),
                          reshape(taps, {kTaps * kTaps, element_count(each)})});
  const Value panels = reshape(points, {side * side, each[0], each[1], each[2]});
  return is_steady(builder, w.id) ? apply(Op::kPacked, {panels}) : panels;
}

// The channels count as a last dim of the image, which one window covers. With `by_image`, there is
// a matrix for each image: [N, G, windows, taps * C]. Else the batch is one more dim of the image,
// and one group has no dim of its own.
Value patch_rows(Value x, ConvDims conv_dims, bool by_image = false) {
  const Shape shape = x.shape();
  const Value pixels =
      permute(x, around_image(x, by_image ? std::vector{0, 1} : std::vector{1, 0}, {2}));
  Shape leading = by_image ? Shape{shape[0], shape[1]} : Shape(shape[1].is(1) ? 0 : 1, shape[1]);
  if (!by_image) conv_dims.insert(conv_dims.begin(), {shape[0], 1, shape[0]});
  if (is_pointwise(conv_dims)) {
    leading.insert(leading.end(), {product_of(conv_dims, &ConvDim::count), shape[2]});
    return reshape(pixels, leading);
  }
  conv_dims.push_back({shape[2], shape[2], 1});
  leading.emplace_back(1);
  const Value patches = apply(
      Op::kPatches, {reshape(pixels, with_each(leading, conv_dims, &ConvDim::size))}, conv_dims);
  return transpose(patches);
}

}  // namespace

bool allows_winograd() {
  static const bool allows = [] {
    constexpr std::array<std::string_view, 2> kNames{"direct", "fastest"};
    const std::string_view value = environment_variable("WEFT_CONVOLUTION");
    return value.empty() || choice<bool>("WEFT_CONVOLUTION", value, kNames);
  }();
  return allows;
}

bool is_pointwise(const ConvDims& conv_dims) {
  return std::ranges::all_of(conv_dims, [](const ConvDim& dim) {
    return dim.taps.is(1) && dim.stride.is(1) && dim.padding.is(0) &&
           identical(dim.size, dim.count);
  });
}

bool sums_over_images(const Shape& images, const Node& conv_weight) {
  const Shape& w = conv_weight.type.shape;
  const Size per_image =
      (images[2] + w[1]) * w[0] * product_of(conv_weight.conv_dims, &ConvDim::count);
  return conv_weight.element_count().hint() / kMaxPartialGrowth <= per_image.hint();
}

Value conv_channels_last(GraphBuilder& builder, Value x, Value w, const ConvDims& conv_dims,
                         bool has_company) {
  if (!isFloatingType(x.dtype())) return {};
  const Shape filters = w.shape();
  const Shape shape = with_each({x.shape()[0], filters[0], filters[1]}, conv_dims, &ConvDim::count);
  const ConvDims plane = as_plane(conv_dims);
  if (is_depthwise(filters, conv_dims)) {
    const Value taps = apply(Op::kPacked, {pixels_of(permute(w, {1, 0}), plane, &ConvDim::taps)});
    return planes_of(apply(Op::kDepthwise, {pixels_of(x, plane, &ConvDim::size), taps}, plane),
                     shape);
  }
  if (const int responses =
          choose_winograd(x.type(), filters, conv_dims, {kSmallTile, kLargeTile})) {
    const Value own = reshape(w, {filters.begin() + 1, filters.end()});
    return planes_of(apply(Op::kWinograd,
                           {pixels_of(x, plane, &ConvDim::size), own,
                            transformed_filters(builder, own, responses)},
                           plane),
                     shape);
  }
  const bool pays = has_channels_last(builder, x)
                        ? filters[1].hint() >= kMinChannels
                        : filters[1].hint() >= kMinFilters &&
                              (has_company || has_long_stride(conv_dims)) &&
                              !is_pointwise(conv_dims);
  if (!pays) return {};
  const Value rows = patch_rows(x, conv_dims);
  const Size depth = rows.shape().back();
  const Value by_taps = permute(w, around_image(w, {0, 1}, {2}));
  Value columns;
  if (!filters[0].is(1)) {
    columns = apply(Op::kPacked, {transpose(reshape(by_taps, {filters[0], filters[1], depth}))});
  } else {
    const Shape own = by_taps.shape();
    columns = panels_as_matrix(
        apply(Op::kPacked, {in_panels(reshape(by_taps, {own.begin() + 1, own.end()}))}),
        filters[1]);
  }
  return planes_of(apply(Op::kMatmul, {rows, columns}), shape, true);
}

Value conv_weight_channels_last(GraphBuilder& builder, Value x, Value y, const Node& node) {
  if (!isFloatingType(x.dtype())) return {};
  const Shape& filters = node.type.shape;
  const Size batch = x.shape()[0];
  const ConvDims plane = as_plane(node.conv_dims);
  // The responses are the filters of a convolution whose own responses are the taps.
  if (is_depthwise(filters, node.conv_dims)) {
    ConvDims swapped = plane;
    for (ConvDim& dim : swapped)
      dim = {dim.size, dim.count, dim.taps, dim.dilation, dim.stride, dim.padding};
    const Value parts =
        apply(Op::kDepthwise,
              {pixels_of(x, plane, &ConvDim::size), pixels_of(y, plane, &ConvDim::count)}, swapped);
    return reshape(permute(apply(Op::kSum, {parts}, axis_bit(0)), {0, 3, 1, 2}), filters);
  }
  if (choose_winograd(x.type(), filters, node.conv_dims, {kLargeTile}) != 0) {
    int64_t count = batch.is_constant() ? std::gcd(batch.hint(), kMaxParts) : 1;
    while (count > 1 && batch.hint() / count * tiles_of(plane, kLargeTile) < kMinTilesPerPart)
      count /= 2;
    const auto in_parts = [&](Value pixels) {
      Shape shape = pixels.shape();
      shape[0] = divide_exactly(batch, count).value();
      shape.insert(shape.begin(), count);
      return reshape(pixels, shape);
    };
    const Value parts = apply(Op::kWinogradWeight,
                              {in_parts(pixels_of(x, plane, &ConvDim::size)),
                               in_parts(pixels_of(y, plane, &ConvDim::count))},
                              plane);
    return permute(apply(Op::kSum, {parts}, axis_bit(0)), {0, 4, 3, 1, 2});
  }
  if (filters[1].hint() < kMinChannels || !has_channels_last(builder, y)) return {};
  const bool by_image = !is_pointwise(node.conv_dims) && sums_over_images(x.shape(), node);
  const ConvDims each_response = [&] {
    ConvDims dims;
    for (const ConvDim& dim : node.conv_dims) dims.push_back({dim.count, 1, dim.count});
    return dims;
  }();
  Value sums = apply(Op::kMatmul, {transpose(patch_rows(y, each_response, by_image)),
                                   patch_rows(x, node.conv_dims, by_image)});
  if (by_image) sums = apply(Op::kSum, {sums}, axis_bit(0));
  Shape by_taps = with_each({filters[0], filters[1]}, node.conv_dims, &ConvDim::taps);
  by_taps.push_back(filters[2]);
  std::vector<int> order(by_taps.size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 2, order.end() - 1, order.end());
  return permute(reshape(sums, by_taps), order);
}

}  // namespace weft
