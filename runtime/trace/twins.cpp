#include "runtime/trace/twins.h"

namespace weft {

// A place that an earlier log gave the node is another's in this one.
const TwinLog::Entry* TwinLog::find(const NodeRef& value) const {
  const auto place = static_cast<size_t>(value->place_in_log);
  return place < entries_.size() && entries_[place].original == value.get() ? &entries_[place]
                                                                            : nullptr;
}

NodeRef TwinLog::twin_of(const NodeRef& value) const {
  const Entry* entry = find(value);
  return entry != nullptr ? entry->twin : value;
}

const TraceNode* TwinLog::twin_of_memory(const NodeRef& value) const {
  const Entry* entry = find(value);
  return entry != nullptr ? entry->memory : nullptr;
}

// A source holds no memory, and a check need not be made twice.
void TwinLog::add(TraceNode& original) {
  if (original.operands.empty()) return;
  const Op op = original.operation.op;
  NodeRefs operands;
  for (const NodeRef& operand : original.operands) operands.push_back(twin_of(operand));
  NodeRef twin = op == Op::kChecked ? operands[0]
                                    : NodeRef::make(Operation(original.operation),
                                                    std::move(operands), original.device);
  const TraceNode* memory =
      op == Op::kView || op == Op::kChecked ? twin_of_memory(original.operands[0]) : twin.get();
  original.place_in_log = static_cast<int32_t>(entries_.size());
  entries_.push_back({&original, std::move(twin), memory});
}

}  // namespace weft
