#include "passes/lower_convolutions.h"

#include <algorithm>
#include <numeric>

#include "ir/builder.h"
#include "passes/autodiff/layout_rules.h"

namespace weft {
namespace {

// An image with fewer windows leaves much of its last tile empty, and uses each filter too little
// for what fetching it costs. Such images share one product.
constexpr int64_t kMinWindowsPerProduct = 128;
// A filters' gradient for each image may take this many times the memory of what it comes from.
constexpr int64_t kMaxPartialGrowth = 4;
// Each phase is a matmul and a kernel of its own.
constexpr int64_t kMaxPhases = 16;

Value permute(Value x, const std::vector<int>& leading) {
  std::vector<int> order(x.shape().size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::copy(leading, order.begin());
  return view(x, Window::permuted(x.shape(), order));
}

// Images with enough zeros around them that every window lies inside.
struct Padding {
  Padding(const Type& images, const Slides& slides) : type(images) {
    const size_t first = images.shape.size() - slides.size();
    Shape before;
    for (size_t k = 0; k < slides.size(); ++k) {
      const auto& [size, taps, count, stride, dilation, padding] = slides[k];
      const Size reach = (count - 1) * stride + (taps - 1) * dilation + 1 - padding;
      before.push_back(std::max<Size>(padding, 0));
      type.shape[first + k] = before[k] + std::max(size, reach);
    }
    inside = Window::dense(type.shape);
    windows = inside;
    inside.sizes = images.shape;
    windows.sizes.resize(first);
    windows.sizes =
        with_each(with_each(windows.sizes, slides, &Slide::taps), slides, &Slide::count);
    for (size_t k = 0; k < slides.size(); ++k) {
      const Size& step = inside.strides[first + k];
      inside.offset = inside.offset + before[k] * step;
      windows.offset = windows.offset + (before[k] - slides[k].padding) * step;
      windows.strides[first + k] = step * slides[k].dilation;
      windows.strides.push_back(step * slides[k].stride);
    }
  }

  Type type;
  Window inside;   // The images themselves.
  Window windows;  // [..., C, taps..., counts...]
};

Value spelled_out_patches(Value x, const Slides& slides) {
  const Type images = x.type();
  const Padding padding(images, slides);
  const Value padded = update(x.builder->constant(padding.type, 0), x, padding.inside);
  return reshape(view(padded, padding.windows),
                 infer_type({.op = Op::kPatches, .slides = slides}, {&images}).shape);
}

// Of a matrix that meets so many filters.
Value patches(Value x, const Slides& slides, const Size& filters) {
  const bool is_plain = std::ranges::all_of(slides, [](const Slide& slide) {
    return slide.taps.is(1) && slide.stride.is(1) && slide.padding.is(0) &&
           identical(slide.size, slide.count);
  });
  return filters.is(1) || !isFloatingType(x.dtype()) ||
                 (is_plain && slides.size() + 3 == x.shape().size())
             ? spelled_out_patches(x, slides)
             : apply(Op::kPatches, {x}, slides);
}

// The batch becomes one more dim of an image, so its windows are the columns of one matrix.
Value patches_of_batch(Value x, Slides slides, const Size& filters) {
  const Size batch = x.shape()[0];
  slides.insert(slides.begin(), {batch, 1, batch});
  return patches(permute(x, {1, 2, 0}), slides, filters);
}

Value lower_conv(Value x, Value w, const Slides& slides) {
  const Size batch = x.shape()[0];
  const Size groups = w.shape()[0];
  const Size filters = w.shape()[1];
  const Size depth = w.shape()[2] * product_of(slides, &Slide::taps);
  const Value rows = reshape(w, {groups, filters, depth});
  if (batch.is(1) || filters.is(1) ||
      product_of(slides, &Slide::count).hint() >= kMinWindowsPerProduct) {
    const Value y = apply(
        Op::kMatmul, {expand(rows, {batch, groups, filters, depth}), patches(x, slides, filters)});
    return reshape(y, with_each({batch, groups, filters}, slides, &Slide::count));
  }
  const Value y = apply(Op::kMatmul, {rows, patches_of_batch(x, slides, filters)});
  return permute(reshape(y, with_each({groups, filters, batch}, slides, &Slide::count)), {2, 0, 1});
}

// A small gradient has too few tiles to share among threads, so each image gives its own part.
Value lower_conv_weight(Value x, Value y, const Node& node) {
  const Size batch = x.shape()[0];
  const Size& groups = node.type.shape[0];
  const Size& filters = node.type.shape[1];
  const Size count = product_of(node.slides, &Slide::count);
  const int64_t per_image = (x.shape()[2] + filters).hint() * groups.hint() * count.hint();
  Value sums;
  if (filters.is(1) || node.element_count().hint() / kMaxPartialGrowth <= per_image) {
    const Value responses = transpose(reshape(y, {batch, groups, filters, count}));
    sums = apply(Op::kSum, {apply(Op::kMatmul, {patches(x, node.slides, filters), responses})},
                 axis_bit(0));
  } else {
    const Value responses = reshape(permute(y, {1, 2, 0}), {groups, filters, batch * count});
    sums = apply(Op::kMatmul, {patches_of_batch(x, node.slides, filters), transpose(responses)});
  }
  return reshape(transpose(sums), node.type.shape);
}

// The input's gradient is a convolution of the responses with the filters reversed. With a stride,
// the positions along a dim fall into *phases*, each of which meets only some of the taps.
struct Phase {
  Slide slide;         // Over the responses.
  Size last_tap;       // Its first, and...
  int64_t tap_step;    // ...how far back each next one is.
  int64_t position;    // Of its first result, and...
  int64_t stride = 1;  // ...how far on each next one is.
};

// The plan then holds for this value only.
int64_t pinned(const Size& size) {
  WEFT_ASSERT(size == size.hint(), "{} differs from its own hint", size);
  return size.hint();
}

int64_t phase_count(const Slide& slide) {
  const int64_t stride = pinned(slide.stride);
  return stride == 1
             ? 1
             : std::min(pinned(slide.taps), stride / std::gcd(stride, pinned(slide.dilation)));
}

std::vector<Phase> phases_of(const Slide& slide) {
  const int64_t stride = pinned(slide.stride);
  if (stride == 1) {
    const Size padding = (slide.taps - 1) * slide.dilation - slide.padding;
    return {
        {{slide.count, slide.taps, slide.size, 1, slide.dilation, padding}, slide.taps - 1, 1, 0}};
  }
  const int64_t dilation = pinned(slide.dilation);
  const int64_t common = std::gcd(stride, dilation);
  const int64_t tap_step = stride / common;
  std::vector<Phase> phases;
  for (int64_t first = 0; first < phase_count(slide); ++first) {
    const int64_t more_taps = (pinned(slide.taps) - 1 - first) / tap_step;
    const int64_t overhang = more_taps * (dilation / common);
    // Results that would land in the padding are left out at both ends.
    const int64_t origin = first * dilation - pinned(slide.padding);
    const int64_t skipped = origin < 0 ? (stride - 1 - origin) / stride : 0;
    const int64_t position = origin + skipped * stride;
    Size count = slide.count + overhang - skipped;
    const Size excess = position + (count - 1) * stride - slide.size;
    if (excess >= 0) count = count - (pinned(excess) / stride + 1);
    if (count <= 0) continue;
    phases.push_back({{slide.count, more_taps + 1, count, 1, dilation / common, overhang - skipped},
                      first + more_taps * tap_step,
                      tap_step,
                      position,
                      stride});
  }
  return phases;
}

// Writes one phase of each dim for which none is chosen yet, in every way.
Value write_phases(Value x, Value y, Value w, const Slides& slides, std::vector<Phase> chosen) {
  if (chosen.size() < slides.size()) {
    const std::vector<Phase> phases = phases_of(slides[chosen.size()]);
    chosen.emplace_back();
    for (const Phase& phase : phases) {
      chosen.back() = phase;
      x = write_phases(x, y, w, slides, chosen);
    }
    return x;
  }
  Window taps = Window::dense(w.shape());
  std::swap(taps.sizes[1], taps.sizes[2]);
  std::swap(taps.strides[1], taps.strides[2]);
  Window places = Window::dense(x.shape());
  Slides own;
  for (const Phase& phase : chosen) {
    const size_t dim = own.size() + 3;
    own.push_back(phase.slide);
    taps.sizes[dim] = phase.slide.taps;
    taps.offset = taps.offset + phase.last_tap * taps.strides[dim];
    taps.strides[dim] = taps.strides[dim] * -phase.tap_step;
    places.sizes[dim] = phase.slide.count;
    places.offset = places.offset + places.strides[dim] * phase.position;
    places.strides[dim] = places.strides[dim] * phase.stride;
  }
  return update(x, lower_conv(y, view(w, taps), own), places);
}

Value lower_conv_input(Value y, Value w, const Node& node) {
  int64_t phases = 1;
  for (const Slide& slide : node.slides) phases *= std::min(phase_count(slide), kMaxPhases + 1);
  if (phases <= kMaxPhases)
    return write_phases(y.builder->constant(node.type, 0), y, w, node.slides, {});
  const Shape shape = y.shape();
  const Size depth = w.shape()[2] * product_of(node.slides, &Slide::taps);
  const Value columns = transpose(reshape(w, {shape[1], shape[2], depth}));
  const Value parts =
      apply(Op::kMatmul,
            {expand(columns, {shape[0], shape[1], depth, shape[2]}),
             reshape(y, {shape[0], shape[1], shape[2], product_of(node.slides, &Slide::count)})});
  const Padding padding(node.type, node.slides);
  return view(sum_into(padding.type, padding.windows, reshape(parts, padding.windows.sizes)),
              padding.inside);
}

}  // namespace

Graph lower_convolutions(const Graph& graph) {
  return rewrite(graph, [](GraphBuilder& builder, Node node) {
    if (kind_of(node.op) != OpKind::kSliding) return builder.add(std::move(node));
    const Value a = builder.value(node.operands[0]);
    // Those that come from text may have any reader.
    if (node.op == Op::kPatches) return spelled_out_patches(a, node.slides);
    const Value b = builder.value(node.operands[1]);
    if (node.element_count() == 0 || element_count(a.shape()) == 0 || element_count(b.shape()) == 0)
      return builder.constant(node.type, 0);
    if (node.op == Op::kConv) return lower_conv(a, b, node.slides);
    return node.op == Op::kConvInput ? lower_conv_input(a, b, node) : lower_conv_weight(a, b, node);
  });
}

Graph spell_out_patches(const Graph& graph) {
  return rewrite(graph, [](GraphBuilder& builder, Node node) {
    return node.op == Op::kPatches
               ? spelled_out_patches(builder.value(node.operands[0]), node.slides)
               : builder.add(std::move(node));
  });
}

}  // namespace weft
