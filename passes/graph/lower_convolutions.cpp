#include "passes/graph/lower_convolutions.h"

#include <algorithm>
#include <numeric>

#include "ir/graph/builder.h"
#include "passes/graph/channels_last.h"
#include "passes/graph/layout_propagator.h"
#include "passes/transforms/layout_rules.h"

namespace weft {
namespace {

// An image with fewer windows leaves much of its last tile empty, and uses each filter too little
// for what fetching it costs. Such images share one product.
constexpr int64_t kMinWindowsPerProduct = 128;
// Each phase is a matmul and a kernel of its own.
constexpr int64_t kMaxPhases = 16;

// Images with enough zeros around them that every window lies inside.
struct Padding {
  Padding(const Type& images, const ConvDims& conv_dims) : type(images) {
    const size_t first = images.shape.size() - conv_dims.size();
    Shape before;
    for (size_t k = 0; k < conv_dims.size(); ++k) {
      const auto& [size, taps, count, stride, dilation, padding] = conv_dims[k];
      const Size reach = (count - 1) * stride + (taps - 1) * dilation + 1 - padding;
      before.push_back(std::max<Size>(padding, 0));
      type.shape[first + k] = before[k] + std::max(size, reach);
    }
    inside = Window::dense(type.shape);
    windows = inside;
    inside.sizes = images.shape;
    windows.sizes.resize(first);
    windows.sizes =
        with_each(with_each(windows.sizes, conv_dims, &ConvDim::taps), conv_dims, &ConvDim::count);
    for (size_t k = 0; k < conv_dims.size(); ++k) {
      const Size& step = inside.strides[first + k];
      inside.offset = inside.offset + before[k] * step;
      windows.offset = windows.offset + (before[k] - conv_dims[k].padding) * step;
      windows.strides[first + k] = step * conv_dims[k].dilation;
      windows.strides.push_back(step * conv_dims[k].stride);
    }
  }

  Type type;
  Window inside;   // The images themselves.
  Window windows;  // [..., C, taps..., counts...]
};

Value spelled_out_patches(Value x, const ConvDims& conv_dims) {
  const Type images = x.type();
  const Padding padding(images, conv_dims);
  const Value padded = update(x.builder->constant(padding.type, 0), x, padding.inside);
  return reshape(view(padded, padding.windows),
                 infer_type({.op = Op::kPatches, .conv_dims = conv_dims}, {&images}).shape);
}

// Of a matrix that meets so many filters.
Value patches(Value x, const ConvDims& conv_dims, const Size& filters) {
  return filters.is(1) || !isFloatingType(x.dtype()) ||
                 (is_pointwise(conv_dims) && conv_dims.size() + 3 == x.shape().size())
             ? spelled_out_patches(x, conv_dims)
             : apply(Op::kPatches, {x}, conv_dims);
}

// The batch becomes one more dim of an image, so its windows are the columns of one matrix.
Value patches_of_batch(Value x, ConvDims conv_dims, const Size& filters) {
  const Size batch = x.shape()[0];
  conv_dims.insert(conv_dims.begin(), {batch, 1, batch});
  return patches(permute(x, {1, 2, 0}), conv_dims, filters);
}

Value conv_by_planes(Value x, Value w, const ConvDims& conv_dims) {
  const Size batch = x.shape()[0];
  const Size groups = w.shape()[0];
  const Size filters = w.shape()[1];
  const Size depth = w.shape()[2] * product_of(conv_dims, &ConvDim::taps);
  const Value rows = reshape(w, {groups, filters, depth});
  if (batch.is(1) || filters.is(1) ||
      product_of(conv_dims, &ConvDim::count).hint() >= kMinWindowsPerProduct) {
    const Value y = apply(Op::kMatmul, {expand(rows, {batch, groups, filters, depth}),
                                        patches(x, conv_dims, filters)});
    return reshape(y, with_each({batch, groups, filters}, conv_dims, &ConvDim::count));
  }
  const Value y = apply(Op::kMatmul, {rows, patches_of_batch(x, conv_dims, filters)});
  return permute(reshape(y, with_each({groups, filters, batch}, conv_dims, &ConvDim::count)),
                 {2, 0, 1});
}

Value conv_weight_by_planes(Value x, Value y, const Node& node) {
  const Size batch = x.shape()[0];
  const Size& groups = node.type.shape[0];
  const Size& filters = node.type.shape[1];
  const Size count = product_of(node.conv_dims, &ConvDim::count);
  Value sums;
  if (filters.is(1) || sums_over_images(x.shape(), node)) {
    const Value responses = transpose(reshape(y, {batch, groups, filters, count}));
    sums = apply(Op::kSum, {apply(Op::kMatmul, {patches(x, node.conv_dims, filters), responses})},
                 axis_bit(0));
  } else {
    const Value responses = reshape(permute(y, {1, 2, 0}), {groups, filters, batch * count});
    sums = apply(Op::kMatmul, {patches_of_batch(x, node.conv_dims, filters), transpose(responses)});
  }
  return reshape(transpose(sums), node.type.shape);
}

// The input's gradient is a convolution of the responses with the filters reversed. With a stride,
// the positions along a dim fall into *phases*, each of which meets only some of the taps.
struct Phase {
  ConvDim conv_dim;    // Over the responses.
  Size last_tap;       // Its first, and...
  int64_t tap_step;    // ...how far back each next one is.
  int64_t position;    // Of its first result, and...
  int64_t stride = 1;  // ...how far on each next one is.
};

int64_t phase_count(const ConvDim& conv_dim) {
  const int64_t stride = pinned(conv_dim.stride);
  return stride == 1 ? 1
                     : std::min(pinned(conv_dim.taps),
                                stride / std::gcd(stride, pinned(conv_dim.dilation)));
}

std::vector<Phase> phases_of(const ConvDim& conv_dim) {
  const int64_t stride = pinned(conv_dim.stride);
  if (stride == 1) {
    const Size padding = (conv_dim.taps - 1) * conv_dim.dilation - conv_dim.padding;
    return {{{conv_dim.count, conv_dim.taps, conv_dim.size, 1, conv_dim.dilation, padding},
             conv_dim.taps - 1,
             1,
             0}};
  }
  const int64_t dilation = pinned(conv_dim.dilation);
  const int64_t common = std::gcd(stride, dilation);
  const int64_t tap_step = stride / common;
  std::vector<Phase> phases;
  for (int64_t first = 0; first < phase_count(conv_dim); ++first) {
    const int64_t more_taps = (pinned(conv_dim.taps) - 1 - first) / tap_step;
    const int64_t overhang = more_taps * (dilation / common);
    // Results that would land in the padding are left out at both ends.
    const int64_t origin = first * dilation - pinned(conv_dim.padding);
    const int64_t skipped = origin < 0 ? (stride - 1 - origin) / stride : 0;
    const int64_t position = origin + skipped * stride;
    Size count = conv_dim.count + overhang - skipped;
    const Size excess = position + (count - 1) * stride - conv_dim.size;
    if (excess >= 0) count = count - (pinned(excess) / stride + 1);
    if (count <= 0) continue;
    phases.push_back(
        {{conv_dim.count, more_taps + 1, count, 1, dilation / common, overhang - skipped},
         first + more_taps * tap_step,
         tap_step,
         position,
         stride});
  }
  return phases;
}

// With too many phases, each response's share of each window is added into the images.
Value conv_input_by_windows(Value y, Value w, const Node& node) {
  const Shape shape = y.shape();
  const Size depth = w.shape()[2] * product_of(node.conv_dims, &ConvDim::taps);
  const Value columns = transpose(reshape(w, {shape[1], shape[2], depth}));
  const Value parts = apply(
      Op::kMatmul,
      {expand(columns, {shape[0], shape[1], depth, shape[2]}),
       reshape(y, {shape[0], shape[1], shape[2], product_of(node.conv_dims, &ConvDim::count)})});
  const Padding padding(node.type, node.conv_dims);
  return view(sum_into(padding.type, padding.windows, reshape(parts, padding.windows.sizes)),
              padding.inside);
}

class Lowering {
 public:
  Lowering(GraphBuilder& builder, bool may_reorder, bool has_several)
      : builder_(builder),
        layouts_(builder),
        may_reorder_(may_reorder),
        has_several_(has_several) {}

  Value replace(Node node) {
    if (kind_of(node.op) != OpKind::kConvolution) return layouts_.add(std::move(node));
    const Value a = builder_.value(node.operands[0]);
    // Those that come from text may have any reader.
    if (node.op == Op::kPatches) return spelled_out_patches(a, node.conv_dims);
    const Value b = builder_.value(node.operands[1]);
    if (node.element_count() == 0 || element_count(a.shape()) == 0 || element_count(b.shape()) == 0)
      return builder_.constant(node.type, 0);
    // These choose the algorithm.
    for (ConvDim& dim : node.conv_dims) {
      for (Size* size : {&dim.stride, &dim.dilation, &dim.padding}) *size = pinned(*size);
    }
    if (node.op == Op::kConv) return conv(a, b, node.conv_dims);
    if (node.op == Op::kConvInput) return conv_input(a, b, node);
    const Value sums = may_reorder_ ? conv_weight_channels_last(builder_, a, b, node) : Value{};
    return sums ? sums : conv_weight_by_planes(a, b, node);
  }

 private:
  Value conv(Value x, Value w, const ConvDims& conv_dims) {
    const Value y =
        may_reorder_ ? conv_channels_last(builder_, x, w, conv_dims, has_several_) : Value{};
    return y ? layouts_.adopt(y) : conv_by_planes(x, w, conv_dims);
  }

  Value conv_input(Value y, Value w, const Node& node) {
    int64_t phases = 1;
    for (const ConvDim& conv_dim : node.conv_dims)
      phases *= std::min(phase_count(conv_dim), kMaxPhases + 1);
    return phases <= kMaxPhases
               ? write_phases(builder_.constant(node.type, 0), y, w, node.conv_dims, {})
               : conv_input_by_windows(y, w, node);
  }

  // Writes one phase of each dim for which none is chosen yet, in every way.
  Value write_phases(Value x, Value y, Value w, const ConvDims& conv_dims,
                     std::vector<Phase> chosen) {
    if (chosen.size() < conv_dims.size()) {
      const std::vector<Phase> phases = phases_of(conv_dims[chosen.size()]);
      chosen.emplace_back();
      for (const Phase& phase : phases) {
        chosen.back() = phase;
        x = write_phases(x, y, w, conv_dims, chosen);
      }
      return x;
    }
    Window taps = Window::dense(w.shape());
    std::swap(taps.sizes[1], taps.sizes[2]);
    std::swap(taps.strides[1], taps.strides[2]);
    Window places = Window::dense(x.shape());
    ConvDims own;
    for (const Phase& phase : chosen) {
      const size_t dim = own.size() + 3;
      own.push_back(phase.conv_dim);
      taps.sizes[dim] = phase.conv_dim.taps;
      taps.offset = taps.offset + phase.last_tap * taps.strides[dim];
      taps.strides[dim] = taps.strides[dim] * -phase.tap_step;
      places.sizes[dim] = phase.conv_dim.count;
      places.offset = places.offset + places.strides[dim] * phase.position;
      places.strides[dim] = places.strides[dim] * phase.stride;
    }
    const Value responses = conv(y, view(w, taps), own);
    if (places.is_reshape_of(x.shape())) return responses;
    return layouts_.add({.op = Op::kUpdate, .operands = {x.id, responses.id}, .window = places});
  }

  GraphBuilder& builder_;
  LayoutPropagator layouts_;
  bool may_reorder_, has_several_;
};

Graph lower_all(const Graph& graph, bool may_reorder) {
  const int64_t count = std::ranges::count(graph.nodes, OpKind::kConvolution,
                                           [](const Node& node) { return kind_of(node.op); });
  if (count == 0) return graph;
  std::optional<Lowering> lowering;
  return rewrite(graph, [&](GraphBuilder& builder, Node node) {
    if (!lowering) lowering.emplace(builder, may_reorder, count > 1);
    return lowering->replace(std::move(node));
  });
}

}  // namespace

Graph lower_convolutions(const Graph& graph) { return lower_all(graph, true); }

Graph lower_convolutions_to_views(const Graph& graph) {
  return rewrite(lower_all(graph, false), [](GraphBuilder& builder, Node node) {
    return node.op == Op::kPatches
               ? spelled_out_patches(builder.value(node.operands[0]), node.conv_dims)
               : builder.add(std::move(node));
  });
}

}  // namespace weft
