#include "runtime/trace/operation.h"

namespace weft {
namespace {

Attribute attribute_in(const Node& node) {
  switch (attribute_of(node.op)) {
    case AttributeKind::kLiteral: return node.literal;
    case AttributeKind::kAxes: return node.axes;
    case AttributeKind::kWindow:
      return Strided{hints(node.window.strides), node.window.offset.hint()};
    case AttributeKind::kConvDims: return to_conv_dims(to_shape(hints(to_numbers(node.conv_dims))));
    case AttributeKind::kOptions: return node.options;
    case AttributeKind::kResultNumber: return node.result;
    case AttributeKind::kCheck: return node.check;
    case AttributeKind::kNone: break;
  }
  return {};
}

}  // namespace

Operation to_operation(const Node& node) {
  return {node.op, node.type.dtype, hints(node.type.shape), attribute_in(node)};
}

Node to_node(const Operation& operation, IntArrayRef shown) {
  Node node{.op = operation.op, .type = {operation.dtype, to_shape(operation.sizes)}};
  const auto take = [&]<typename T>(T& field) {
    if (const T* held = std::get_if<T>(&operation.attribute)) field = *held;
  };
  take(node.literal);
  take(node.axes);
  take(node.conv_dims);
  take(node.options);
  take(node.result);
  take(node.check);
  if (const auto* window = std::get_if<Strided>(&operation.attribute))
    node.window = {to_shape(shown), to_shape(window->strides), window->offset};
  return node;
}

}  // namespace weft
