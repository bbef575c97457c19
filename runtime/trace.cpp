#include "runtime/trace.h"

#include <algorithm>

namespace weft {

NodeRef record(Operation operation, NodeRefs operands) {
  int32_t depth = 0;
  int64_t pinned_before = 0;
  int64_t pinned_here = 0;
  for (const NodeRef& operand : operands) {
    if (operand->is_evaluated()) {
      pinned_here += operand->bytes();
    } else {
      depth = std::max(depth, operand->depth.load(std::memory_order_relaxed));
      pinned_before =
          std::max(pinned_before, operand->pinned_bytes.load(std::memory_order_relaxed));
    }
  }
  NodeRef node = NodeRef::make(std::move(operation), std::move(operands));
  node->depth.store(depth + 1, std::memory_order_relaxed);
  node->pinned_bytes.store(pinned_before + pinned_here, std::memory_order_relaxed);
  return node;
}

NodeRef evaluated_node(ScalarType dtype, Dims sizes, BufferRef buffer, Failure failure) {
  NodeRef node = NodeRef::make(Operation{Op::kInput, dtype, std::move(sizes)}, NodeRefs{});
  node->buffer = std::move(buffer);
  node->failure = std::move(failure);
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
