#include "runtime/trace.h"

namespace weft {

Operation to_operation(const Node& node) {
  return {node.op,
          node.type.dtype,
          hints(node.type.shape),
          hints(node.slides.empty() ? node.window.strides : to_numbers(node.slides)),
          node.window.offset.hint(),
          node.axes,
          node.literal};
}

NodeRef record(Operation operation, NodeRefs operands) {
  const Device device = operands.empty() ? RecordOn::device() : operands[0]->device;
  for (const NodeRef& operand : operands) {
    WEFT_CHECK(operand->device == device, "cannot combine values on {} and {}. Move one with to().",
               device.str(), operand->device.str());
  }
  return NodeRef::make(std::move(operation), std::move(operands), device);
}

NodeRef evaluated_node(ScalarType dtype, Dims sizes, BufferRef buffer) {
  NodeRef node =
      NodeRef::make(Operation{Op::kInput, dtype, std::move(sizes)}, NodeRefs{}, buffer->device());
  node->buffer = std::move(buffer);
  node->state.store(TraceNode::State::kEvaluated, std::memory_order_release);
  return node;
}

NodeRef record_view(const NodeRef& value, const Layout& window) {
  if (window.offset == 0 && window.sizes == value->operation.sizes && window.is_contiguous()) {
    return value;
  }
  return record(view_operation(value->operation.dtype, window), {value});
}

}  // namespace weft
