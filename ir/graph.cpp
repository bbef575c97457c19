#include "ir/graph.h"

#include <algorithm>
#include <bit>

#include "ir/check.h"
#include "ir/graph_text.h"

namespace weft {
namespace {

// Sizes are checked at their hints. The frontend has checked each real call, so agreement for other
// values of the symbols is a given and needs no guard.
bool agree(const Shape& a, const Shape& b, Axes except = 0) {
  if (a.size() != b.size()) return false;
  for (size_t dim = 0; dim < a.size(); ++dim) {
    if (!has_axis(except, dim) && a[dim].hint() != b[dim].hint()) return false;
  }
  return true;
}

void check_shape(const Shape& shape) {
  WEFT_CHECK(shape.size() <= kMaxRank, "a shape has {} dims; the limit is {}", shape.size(),
             kMaxRank);
  for (const Size& size : shape) WEFT_CHECK(size.hint() >= 0, "shape {} is negative", shape);
}

void check_window(const Node& node, const Type& source) {
  const Window& window = node.window;
  check_shape(window.sizes);
  WEFT_CHECK(window.sizes.size() == window.strides.size(), "{}: sizes {} do not match strides {}",
             node.op, window.sizes, window.strides);
  if (element_count(window.sizes).hint() == 0) return;
  int64_t lowest = window.offset.hint();
  int64_t highest = lowest;
  for (size_t dim = 0; dim < window.sizes.size(); ++dim) {
    const int64_t reach = exact_product(window.sizes[dim].hint() - 1, window.strides[dim].hint());
    int64_t& end = reach < 0 ? lowest : highest;
    end = exact_sum(end, reach);
  }
  WEFT_CHECK(lowest >= 0 && highest < element_count(source.shape).hint(),
             "{}: reaches elements {} to {}, outside {}", node.op, lowest, highest, source);
}

void check_axes(const Node& node, const Type& operand) {
  WEFT_CHECK(std::bit_width(node.axes) <= operand.shape.size(), "{}: {} has no dim {}", node.op,
             operand, std::bit_width(node.axes) - 1);
  WEFT_CHECK(kind_of(node.op) == OpKind::kReduce || std::has_single_bit(node.axes),
             "{}: takes exactly one dim", node.op);
}

void check_match(const Node& node, const Type& a, const Type& b, Axes except = 0) {
  WEFT_CHECK(a.dtype == b.dtype && agree(a.shape, b.shape, except), "{}: {} does not match {}",
             node.op, a, b);
}

Type elementwise_type(const Node& node, const std::vector<const Type*>& operands) {
  std::vector<ScalarType> dtypes;
  for (const Type* operand : operands) {
    WEFT_CHECK(agree(operand->shape, operands[0]->shape), "{}: shapes {} and {} differ; expand one",
               node.op, operands[0]->shape, operand->shape);
    dtypes.push_back(operand->dtype);
  }
  return {elementwise_dtype(node.op, dtypes, node.type.dtype), operands[0]->shape};
}

Type gathered_type(const Node& node, const Type& source, const Type& index) {
  check_axes(node, source);
  check_match(node, {kInt64, source.shape}, index, node.axes);
  WEFT_CHECK(source.shape[node.dim()].hint() > 0 || element_count(index.shape).hint() == 0,
             "{}: cannot index the empty dim of {}", node.op, source);
  return {source.dtype, index.shape};
}

Type matmul_type(const Node& node, const Type& a, const Type& b) {
  const size_t rank = a.shape.size();
  WEFT_CHECK(rank >= 2, "matmul: {} is not a matrix", a);
  check_match(node, a, b, axis_bit(rank - 1) | axis_bit(rank - 2));
  WEFT_CHECK(a.shape[rank - 1].hint() == b.shape[rank - 2].hint(),
             "matmul: cannot multiply {} by {}", a, b);
  Type type = a;
  type.shape.back() = b.shape.back();
  return type;
}

Type cat_type(const Node& node, const std::vector<const Type*>& operands) {
  Type type = *operands[0];
  check_axes(node, type);
  Size total = 0;
  for (const Type* operand : operands) {
    check_match(node, type, *operand, node.axes);
    total = total + operand->shape[node.dim()];
  }
  type.shape[node.dim()] = total;
  return type;
}

Type reduced_type(const Node& node, Type type) {
  check_axes(node, type);
  for (size_t dim = 0; dim < type.shape.size(); ++dim) {
    if (has_axis(node.axes, dim)) type.shape[dim] = 1;
  }
  return type;
}

Type sorted_type(const Node& node, const Type& operand) {
  const Shape& shape = node.type.shape;
  check_shape(shape);
  WEFT_CHECK(!shape.empty() && agree(shape, operand.shape, axis_bit(std::ssize(shape) - 1)) &&
                 shape.back().hint() <= operand.shape.back().hint(),
             "{}: cannot take {} from {}", node.op, shape, operand);
  return {kInt64, shape};
}

void check_slides(const Node& node) {
  WEFT_CHECK(!node.slides.empty() && node.slides.size() < kMaxSlides + int{node.op == Op::kPatches},
             "{}: cannot slide along {} dims", node.op, node.slides.size());
  for (const Slide& slide : node.slides) {
    check_shape({slide.size, slide.taps, slide.count});
    WEFT_CHECK(slide.stride.hint() > 0 && slide.dilation.hint() > 0,
               "{}: the stride and dilation of {} must be positive", node.op, node.slides);
  }
}

Type patches_type(const Node& node, const Type& images) {
  const Slides& slides = node.slides;
  WEFT_CHECK(images.shape.size() > slides.size(), "patches: {} has no channels", images);
  Shape shape(images.shape.begin(), images.shape.end() - std::ssize(slides));
  check_match(node, images, {images.dtype, with_each(shape, slides, &Slide::size)});
  shape.back() = shape.back() * product_of(slides, &Slide::taps);
  shape.push_back(product_of(slides, &Slide::count));
  return {images.dtype, shape};
}

// Any two of the images, the filters and the responses give the third.
Type conv_type(const Node& node, const Type& a, const Type& b) {
  WEFT_CHECK(a.shape.size() == node.slides.size() + 3 && b.shape.size() == a.shape.size(),
             "{}: {} and {} do not suit {} slides", node.op, a, b, node.slides.size());
  const Size& channels = (node.op == Op::kConvInput ? b : a).shape[2];
  const Size& filters = b.shape[node.op == Op::kConvWeight ? 2 : 1];
  const Type x{a.dtype, with_each({a.shape[0], a.shape[1], channels}, node.slides, &Slide::size)};
  const Type w{a.dtype, with_each({a.shape[1], filters, channels}, node.slides, &Slide::taps)};
  Type y{a.dtype, with_each({a.shape[0], a.shape[1], filters}, node.slides, &Slide::count)};
  check_match(node, a, node.op == Op::kConvInput ? y : x);
  check_match(node, b, node.op == Op::kConvWeight ? y : w);
  if (node.op == Op::kConv) return y;
  return node.op == Op::kConvInput ? x : w;
}

void verify_nodes(const Graph& graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    std::vector<const Type*> operands;
    for (const NodeId operand : node.operands) {
      WEFT_CHECK(operand >= 0 && operand < id, "%{} uses %{} before it is defined", id, operand);
      operands.push_back(&graph[operand].type);
    }
    check_match(node, node.type, infer_type(node, operands));
  }
  for (const NodeId output : graph.outputs) {
    WEFT_CHECK(output >= 0 && output < graph.size(), "the output %{} is not defined", output);
  }
}

}  // namespace

std::string to_string(const Type& type) {
  return fmt::format("{}{}", ir_name(type.dtype), type.shape);
}

Type infer_type(const Node& node, const std::vector<const Type*>& operands) {
  const OpDef& def = op_def(node.op);
  WEFT_CHECK(def.kind != OpKind::kMemory && node.op != Op::kCustom, "{}: has no place in a graph",
             node.op);
  WEFT_CHECK(def.arity == kVariadic ? !operands.empty() : std::ssize(operands) == def.arity,
             "{}: cannot take {} operands", node.op, operands.size());
  if (def.kind == OpKind::kSource) {
    check_shape(node.type.shape);
    WEFT_CHECK(node.op != Op::kIota || node.type.dtype == kInt64, "iota: must be i64");
    return node.type;
  }
  if (def.kind == OpKind::kElementwise) return elementwise_type(node, operands);

  const Type& first = *operands[0];
  WEFT_CHECK(accepts(def.domain, first.dtype), "{}: not defined for {}", node.op, first.dtype);
  if (def.kind == OpKind::kReduce) return reduced_type(node, first);
  if (def.kind == OpKind::kSort) return sorted_type(node, first);
  if (def.kind == OpKind::kSliding) {
    check_slides(node);
    return node.op == Op::kPatches ? patches_type(node, first)
                                   : conv_type(node, first, *operands[1]);
  }
  if (is_scatter(node.op))
    check_match(node, gathered_type(node, first, *operands[1]), *operands[2]);
  switch (node.op) {
    case Op::kView: check_window(node, first); return {first.dtype, node.window.sizes};
    case Op::kGather: return gathered_type(node, first, *operands[1]);
    case Op::kMatmul: return matmul_type(node, first, *operands[1]);
    case Op::kCat: return cat_type(node, operands);
    case Op::kUpdate:
      check_window(node, first);
      check_match(node, {first.dtype, node.window.sizes}, *operands[1]);
      break;
    case Op::kCumsum:
    case Op::kCumprod:
    case Op::kSoftmax:
    case Op::kLogSoftmax: check_axes(node, first); break;
    default: break;
  }
  return first;
}

void verify(const Graph& graph) {
  try {
    verify_nodes(graph);
  } catch (const Error& error) {
    WEFT_BUG("malformed graph: {}\n{}", error.what(), graph);
  }
}

}  // namespace weft
