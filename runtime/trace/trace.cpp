#include "runtime/trace/trace.h"

#include "runtime/settings.h"
#include "runtime/trace/examples.h"
#include "runtime/trace/twins.h"
#include "runtime/trace/work.h"

namespace weft {

namespace {

// Gives whether any is an example.
bool check_operands(const NodeRefs& operands) {
  bool has_example = false;
  for (const NodeRef& operand : operands) {
    WEFT_CHECK(operand->device == operands[0]->device,
               "cannot combine values on {} and {}. Move one with to().", operands[0]->device.str(),
               operand->device.str());
    has_example |= operand->is_example;
  }
  return has_example;
}

}  // namespace

NodeRef record(Operation&& operation, NodeRefs&& operands) {
  if (check_operands(operands)) [[unlikely]]
    return record_on_examples(operation, operands)[0];
  recorded_work += inner_work(operation, operands);
  const Device device = operands.empty() ? RecordOn::device() : operands[0]->device;
  NodeRef node = NodeRef::make(std::move(operation), std::move(operands), device);
  if (device.is_cuda()) {
    const OpKind kind = kind_of(node->operation.op);
    node->forbids_tf32 =
        (kind == OpKind::kRoutine || kind == OpKind::kConvolution) && !allows_tf32();
  }
  if (TwinLog* log = TwinLog::open()) [[unlikely]]
    log->add(*node);
  return node;
}

NodeRefs record_tuple(Operation operation, NodeRefs operands, std::span<const Type> parts) {
  if (check_operands(operands)) return record_on_examples(operation, operands);
  const NodeRef tuple = record(std::move(operation), std::move(operands));
  NodeRefs results;
  for (const Type& part : parts) {
    const ResultNumber number{static_cast<int>(results.size())};
    results.push_back(record({Op::kResult, part.dtype, hints(part.shape), number}, {tuple}));
  }
  NodeRefs views;
  for (size_t k = 0; k < results.size(); ++k) {
    NodeRefs held = results;
    std::swap(held[0], held[k]);
    const Operation& own = results[k]->operation;
    views.push_back(
        record(view_operation(own.dtype, Layout::contiguous(own.sizes)), std::move(held)));
  }
  return views;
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
