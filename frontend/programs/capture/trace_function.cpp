#include "frontend/programs/capture/trace_function.h"

#include <absl/cleanup/cleanup.h>
#include <set>

#include "frontend/io/elements.h"
#include "ir/graph/builder.h"
#include "runtime/plan/signature.h"
#include "runtime/trace/capturing.h"
#include "runtime/trace/journal.h"
#include "runtime/trace/pending.h"
#include "support/lock.h"

namespace weft {
namespace {

// A tensor that the function kept, such as a cache, may be computed from a stand-in.
const Failure& only_recorded = *new Failure(std::make_shared<const DataError>(
    DataError{"the tensor was made while a function was being captured, and so has no value",
              ErrorKind::kError}));

struct Write {
  Ref<StorageImpl> storage;
  NodeRef before, after;
};

// What a call recorded.
struct Recording {
  Moment start = 0;
  std::vector<NodeRef> inputs, outputs;
  std::vector<ScalarType> output_dtypes;
  std::vector<Write> writes;

  std::vector<NodeRef> roots() const {
    std::vector<NodeRef> all = outputs;
    for (const Write& write : writes) all.push_back(write.after);
    return all;
  }
};

Layout whole(const NodeRef& value) { return Layout::contiguous(value->operation.sizes); }

std::vector<Write> writes_of(const Capturing& capture) {
  std::vector<Write> writes;
  std::set<const StorageImpl*> seen;
  const auto note = [&](StorageImpl* storage, const NodeRef& before) {
    if (!seen.insert(storage).second) return;
    WEFT_CHECK(storage->numel() == before->numel(),
               "capture: the function resizes a tensor from outside it");
    writes.push_back({Ref(storage), before,
                      Variable{storage->value()}.reshape(before->operation.sizes).copy().value});
  };
  for (const auto& [storage, before] : capture.adopted) note(storage.get(), before);
  for (const JournalEntry& entry : journal_entries()) {
    if (entry.moment >= capture.start && entry.before && capture.is_older(*entry.storage.get()))
      note(entry.storage.get(), entry.before);
  }
  return writes;
}

Recording record_call(const Traceable& function, const Interface& interface,
                      std::span<const int64_t> symbols, Device device) {
  WEFT_CHECK(!is_capturing() && !Clock::is_held(),
             "capture: it cannot start within another capture, or within an optimiser's step");
  evaluate({}, "a capture");
  Recording recording;
  std::vector<Tensor> stand_ins;
  for (const Interface::Input& input : interface.inputs) {
    const std::vector<int64_t> sizes = input.sizes_at(symbols);
    stand_ins.push_back(io::tensor_in(BufferRef::make(io::byte_count(input.dtype, sizes), device),
                                      input.dtype, sizes));
    recording.inputs.push_back(impl_of(stand_ins.back()).storage->value());
  }
  const ModeGuard lazy(Mode::kLazy);
  Clock::tick();
  Capturing capture{recording.start = Clock::now()};
  capturing = &capture;
  const absl::Cleanup finish = [&] {
    capturing = nullptr;
    undo_since(capture.start);
    Clock::tick();
    for (const auto& [storage, before] : capture.adopted) storage->write(whole(before), before);
    for (const NodeRef& input : recording.inputs) input->failure = only_recorded;
    recorded_work = 0;
  };
  for (const Tensor& output : function(stand_ins)) {
    recording.outputs.push_back(read(output).detached().copy().value);
    recording.output_dtypes.push_back(output.scalar_type());
  }
  if (const Ref<StorageImpl>& first = capture.first_draw)
    first->write(whole(first->value()),
                 (Variable{first->value()} + static_cast<double>(capture.draws)).value);
  recording.writes = writes_of(capture);
  for (size_t k = 0; k < stand_ins.size(); ++k) {
    WEFT_CHECK(impl_of(stand_ins[k]).storage->value() == recording.inputs[k],
               "capture: the function writes to its input {}. Return the new value, or keep the "
               "tensor outside the function.",
               interface.inputs[k].name);
  }
  return recording;
}

// What was pending before the capture, as a module's initial weights are, is data and not code.
void evaluate_older_values(const Recording& recording) {
  std::vector<NodeRef> older;
  older.reserve(recording.writes.size());
  for (const Write& write : recording.writes) older.push_back(write.before);
  {
    const Lock lock(evaluation_lock);
    const Walk walk(recording.roots());
    const auto is_older = [&](const Walk::Visit& visit) {
      return Clock::own(visit.node->moment) < recording.start;
    };
    for (const Walk::Visit& visit : walk.visits) {
      for (const int operand : is_older(visit) ? std::span<const int>() : walk.operands_of(visit)) {
        if (is_older(walk.visits[operand]) && !walk.visits[operand].is_input())
          older.emplace_back(walk.visits[operand].node);
      }
    }
  }
  evaluate(older, "a capture");
}

// The trace cannot say which of two tensors with one value was read. So a written one gets its own.
bool separate_written_values(const Recording& recording) {
  bool has_changed = false;
  for (const Write& write : recording.writes) {
    if (write.before->holders < 2) continue;
    Clock::tick();
    write.storage->write(whole(write.before), transfer(write.before, write.before->device));
    has_changed = true;
  }
  return has_changed;
}

TracedCall to_graph(const Recording& recording, Device device) {
  const std::vector<NodeRef> roots = recording.roots();
  for (const NodeRef& root : roots) {
    WEFT_CHECK(root->device == device, "capture: the function works on both {} and {}",
               device.str(), root->device.str());
  }
  const Lock lock(evaluation_lock);
  Walk walk(roots);
  const Graph walked = Signature(walk).to_graph();
  TracedCall traced{.device = device, .output_dtypes = recording.output_dtypes};
  GraphBuilder builder(walked.symbols);
  std::map<const TraceNode*, NodeId> ids;
  const auto add_input = [&](const NodeRef& value) {
    ids[value.get()] =
        builder.source(Op::kInput, {value->operation.dtype, to_shape(value->operation.sizes)}).id;
  };
  const auto add_state = [&](const NodeRef& value, Ref<StorageImpl> storage) {
    add_input(value);
    traced.state.push_back(tensor_over(std::move(storage), whole(value), value->operation.dtype));
  };
  for (const NodeRef& input : recording.inputs) add_input(input);
  for (const Write& write : recording.writes) {
    traced.written.push_back(traced.state.size());
    add_state(write.before, write.storage);
  }
  for (const Walk::Visit& visit : walk.visits) {
    if (!visit.is_input() || ids.contains(visit.node)) continue;
    WEFT_CHECK(!visit.node->failure, "capture: {}", visit.node->failure->message);
    add_state(NodeRef(visit.node), Ref<StorageImpl>::make(NodeRef(visit.node)));
  }
  for (NodeId id = 0; id < walked.size(); ++id) {
    const Walk::Visit& visit = walk.visits[id];
    if (visit.is_input()) continue;
    Node node = walked[id];
    node.provenance = {};
    for (NodeId& operand : node.operands) operand = ids.at(walk.visits[operand].node);
    if (node.op == Op::kScalar) node.op = Op::kConstant;
    if (node.op == Op::kChecked) node.check = visit.node->operation.get<Check>();
    ids[visit.node] = builder.add(std::move(node)).id;
  }
  std::vector<NodeId> outputs;
  outputs.reserve(roots.size());
  for (const NodeRef& root : roots) outputs.push_back(ids.at(root.get()));
  traced.graph = builder.finish(std::move(outputs));
  return traced;
}

}  // namespace

TracedCall trace_function(const Traceable& function, const Interface& interface,
                          std::span<const int64_t> symbols, Device device) {
  Recording recording = record_call(function, interface, symbols, device);
  if (separate_written_values(recording))
    recording = record_call(function, interface, symbols, device);
  evaluate_older_values(recording);
  return to_graph(recording, device);
}

}  // namespace weft
