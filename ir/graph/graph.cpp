#include "ir/graph/graph.h"

#include <algorithm>
#include <bit>

#include "ir/graph/dequantize.h"
#include "ir/graph/shape_rule.h"
#include "ir/routines/routine.h"
#include "ir/text/graph_text.h"
#include "support/check.h"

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

ScalarType elementwise_dtype(const Node& node, const std::vector<const Type*>& operands) {
  std::vector<ScalarType> dtypes;
  for (const Type* operand : operands) {
    WEFT_CHECK(agree(operand->shape, operands[0]->shape), "{}: shapes {} and {} differ; expand one",
               node.op, operands[0]->shape, operand->shape);
    dtypes.push_back(operand->dtype);
  }
  return elementwise_dtype(node.op, dtypes, node.type.dtype);
}

void check_index(const Node& node, const Type& source, const Type& index) {
  check_match(node, {kInt64, source.shape}, index, node.axes);
  WEFT_CHECK(source.shape[node.dim()].hint() > 0 || element_count(index.shape).hint() == 0,
             "{}: cannot index the empty dim of {}", node.op, source);
}

// For the ops that follow a common shape rule.
void check_operands(const Node& node, const std::vector<const Type*>& operands) {
  const Type& first = *operands[0];
  if (attribute_of(node.op) == AttributeKind::kAxes) check_axes(node, first);
  if (node.op == Op::kGather || is_scatter(node.op)) check_index(node, first, *operands[1]);
  if (is_scatter(node.op)) check_match(node, {first.dtype, operands[1]->shape}, *operands[2]);
  if (node.op == Op::kUpdate) check_match(node, {first.dtype, node.window.sizes}, *operands[1]);
  if (node.op == Op::kCat) {
    for (const Type* operand : operands) check_match(node, first, *operand, node.axes);
  }
}

Type routine_type(const Node& node, const std::vector<const Type*>& operands) {
  std::vector<Type> results = routine_rules(node.op).types(node, operands);
  if (!gives_tuple(node.op)) return results.at(0);
  const ScalarType dtype = results.at(0).dtype;
  return {dtype, {}, std::move(results)};
}

Type part_type(const Node& node, const Type& tuple) {
  WEFT_CHECK(node.result.value >= 0 && node.result.value < std::ssize(tuple.parts),
             "result: {} has no part {}", tuple, node.result.value);
  return tuple.parts[node.result.value];
}

void check_conv_dims(const Node& node) {
  WEFT_CHECK(!node.conv_dims.empty() &&
                 node.conv_dims.size() <= (node.op == Op::kPatches ? kMaxConvDims : kMaxImageDims),
             "{}: cannot slide along {} dims", node.op, node.conv_dims.size());
  for (const ConvDim& conv_dim : node.conv_dims) {
    check_shape({conv_dim.size, conv_dim.taps, conv_dim.count});
    WEFT_CHECK(conv_dim.stride.hint() > 0 && conv_dim.dilation.hint() > 0,
               "{}: the stride and dilation of {} must be positive", node.op, node.conv_dims);
  }
}

Type patches_type(const Node& node, const Type& images) {
  const ConvDims& conv_dims = node.conv_dims;
  WEFT_CHECK(images.shape.size() > conv_dims.size(), "patches: {} has no channels", images);
  Shape shape(images.shape.begin(), images.shape.end() - std::ssize(conv_dims));
  check_match(node, images, {images.dtype, with_each(shape, conv_dims, &ConvDim::size)});
  shape.back() = shape.back() * product_of(conv_dims, &ConvDim::taps);
  shape.push_back(product_of(conv_dims, &ConvDim::count));
  return {images.dtype, shape};
}

// Any two of the images, the filters and the responses give the third.
Type conv_type(const Node& node, const Type& a, const Type& b) {
  WEFT_CHECK(a.shape.size() == node.conv_dims.size() + 3 && b.shape.size() == a.shape.size(),
             "{}: {} and {} do not suit {} sliding dims", node.op, a, b, node.conv_dims.size());
  const Size& channels = (node.op == Op::kConvInput ? b : a).shape[2];
  const Size& filters = b.shape[node.op == Op::kConvWeight ? 2 : 1];
  const Type x{a.dtype,
               with_each({a.shape[0], a.shape[1], channels}, node.conv_dims, &ConvDim::size)};
  const Type w{a.dtype, with_each({a.shape[1], filters, channels}, node.conv_dims, &ConvDim::taps)};
  Type y{a.dtype, with_each({a.shape[0], a.shape[1], filters}, node.conv_dims, &ConvDim::count)};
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
    WEFT_CHECK(graph[output].type.parts.empty(), "the output %{} is a tuple", output);
  }
}

}  // namespace

void check_match(const Node& node, const Type& a, const Type& b, Axes except) {
  WEFT_CHECK(a.dtype == b.dtype && agree(a.shape, b.shape, except), "{}: {} does not match {}",
             node.op, a, b);
}

void change_sizes(Node& node, absl::FunctionRef<Size(const Size&)> change) {
  Shape numbers = to_numbers(node.conv_dims);
  for (Shape* list : {&node.type.shape, &node.window.sizes, &node.window.strides, &numbers}) {
    for (Size& size : *list) size = change(size);
  }
  node.window.offset = change(node.window.offset);
  node.conv_dims = to_conv_dims(numbers);
}

std::string to_string(const Type& type) {
  if (!type.parts.empty())
    return "(" + comma_separated(type.parts, [](const Type& part) { return to_string(part); }) +
           ")";
  return fmt::format("{}{}", ir_name(type.dtype), type.shape);
}

Type infer_type(const Node& node, const std::vector<const Type*>& operands) {
  const OpDef& def = op_def(node.op);
  WEFT_CHECK(def.kind != OpKind::kMemory && node.op != Op::kCustom && node.op != Op::kExample,
             "{}: has no place in a graph", node.op);
  WEFT_CHECK(def.arity == kVariadic ? !operands.empty() : std::ssize(operands) == def.arity,
             "{}: cannot take {} operands", node.op, operands.size());
  if (def.shape == ShapeRule::kStated) check_shape(node.type.shape);
  if (def.kind == OpKind::kSource) {
    WEFT_CHECK(node.op != Op::kIota || node.type.dtype == kInt64, "iota: must be i64");
    return node.type;
  }
  const Type& first = *operands[0];
  if (def.kind == OpKind::kResult) return part_type(node, first);
  for (const Type* operand : operands)
    WEFT_CHECK(operand->parts.empty(), "{}: cannot take the tuple {}; take a result", node.op,
               *operand);
  const auto shape = [&] {
    return result_sizes(node.op, node.axes, operands.size(),
                        [&](size_t k) -> const Shape& { return operands[k]->shape; });
  };
  if (def.kind == OpKind::kElementwise) return {elementwise_dtype(node, operands), shape()};

  WEFT_CHECK(accepts(def.domain, first.dtype), "{}: not defined for {}", node.op, first.dtype);
  if (def.attribute == AttributeKind::kConvDims) check_conv_dims(node);
  if (def.kind == OpKind::kRoutine) return routine_type(node, operands);
  if (node.op == Op::kDequantize) return dequantized_type(operands);
  if (def.kind == OpKind::kConvolution) {
    return node.op == Op::kPatches ? patches_type(node, first)
                                   : conv_type(node, first, *operands[1]);
  }
  if (def.attribute == AttributeKind::kWindow) check_window(node, first);
  if (node.op == Op::kView) return {first.dtype, node.window.sizes};
  check_operands(node, operands);
  return {first.dtype, shape()};
}

void verify(const Graph& graph) {
  try {
    verify_nodes(graph);
  } catch (const Error& error) {
    WEFT_BUG("malformed graph: {}\n{}", error.what(), graph);
  }
}

}  // namespace weft
