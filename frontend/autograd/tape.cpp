#include "frontend/autograd/tape.h"

#include "frontend/autograd/custom_call.h"
#include "runtime/inspect/origins.h"
#include "support/check.h"

namespace weft {
namespace {

Type type_of_dims(ScalarType dtype, IntArrayRef sizes) {
  return {dtype, Shape(sizes.begin(), sizes.end())};
}

}  // namespace

Tape::Tape(std::span<const HistoryRef> roots) {
  std::vector<std::pair<History*, size_t>> stack;
  for (const HistoryRef& root : roots) {
    if (!node_of_.contains(root.get())) stack.emplace_back(root.get(), 0);
    while (!stack.empty()) {
      History& history = *stack.back().first;
      const size_t next = stack.back().second++;
      if (next == history.edges.size()) {
        append_history(history);
        stack.pop_back();
      } else if (History* source = history.edges[next].source.get();
                 source != nullptr && !node_of_.contains(source)) {
        stack.emplace_back(source, 0);
      }
    }
  }
  wanted_.resize(forward_.size());
  gradients_.resize(forward_.size());
}

void Tape::append_history(History& history) {
  const Operation& operation = history.operation;
  Node node =
      to_node(operation, operation.op == Op::kUpdate ? history.edges[1].sizes : operation.sizes);
  for (const History::Edge& edge : history.edges) {
    if (edge.source) {
      node.operands.push_back(node_of_.at(edge.source.get()));
      continue;
    }
    node.operands.push_back(static_cast<NodeId>(forward_.size()));
    forward_.push_back({.type = type_of_dims(edge.dtype, edge.sizes)});
    history_at_.push_back(nullptr);
  }
  node_of_[&history] = static_cast<NodeId>(forward_.size());
  forward_.push_back(std::move(node));
  history_at_.push_back(&history);
  histories_.emplace_back(&history);
}

void Tape::seed(const HistoryRef& root, Variable gradient) {
  Value& total = gradients_[node_of_.at(root.get())];
  const Value part = adopt(std::move(gradient));
  total = total ? total + part : part;
}

void Tape::want(const HistoryRef& history) {
  if (const auto found = node_of_.find(history.get()); found != node_of_.end()) {
    wanted_[found->second] = true;
  }
}

void Tape::run(const std::function<Variable(History&, Variable)>& visit) {
  // A derivative's constants are made where its gradient is. The user's hooks are left out of that.
  std::optional<RecordOn> place;
  std::optional<UseOrigin> origin;
  gradients_ =
      backpropagate(forward_, *this, std::move(gradients_), wanted_, [&](NodeId id, Value grad) {
        History& history = *history_at_[id];
        place.reset();
        Variable visited = visit(history, variables_[grad.id]);
        if (history.moves_to) visited = visited.moved_to(*history.moves_to);
        place.emplace(visited.value->device);
        if (is_watched()) origin.emplace(of_gradient(history.origin));
        return visited.value == variables_[grad.id].value &&
                       visited.history == variables_[grad.id].history
                   ? grad
                   : adopt(std::move(visited));
      });
}

Variable Tape::gradient_of(const HistoryRef& history) const {
  const auto found = node_of_.find(history.get());
  if (found == node_of_.end() || !gradients_[found->second]) return {};
  return variables_[gradients_[found->second].id];
}

void Tape::release_saved_values() {
  for (History* history : used_saved_values_) {
    if (history->is_reusable) continue;
    history->saved_results.clear();
    if (history->call) history->call->release();
    for (History::Edge& edge : history->edges) edge.saved = {};
  }
}

Value Tape::adopt(Variable variable) {
  types_.push_back(type_of_dims(variable.dtype(), variable.sizes()));
  variables_.push_back(std::move(variable));
  return {this, static_cast<NodeId>(variables_.size()) - 1};
}

Value Tape::adopt_saved(const NodeRef& saved, const HistoryRef& history, History& user) {
  WEFT_CHECK(saved,
             "backward: the values that '{}' saved for its derivative were freed by an earlier "
             "backward pass. Pass retain_graph = true to that pass to go through a graph twice.",
             user.operation.op);
  used_saved_values_.push_back(&user);
  return adopt({saved, history});
}

NodeId Tape::append(Node node) {
  Variables operands;
  for (const NodeId operand : node.operands) operands.push_back(variables_[operand]);
  if (gives_tuple(node.op)) {
    tuples_[static_cast<NodeId>(variables_.size())] = call_routine(node.op, operands, node.options);
    variables_.emplace_back();
  } else if (node.op == Op::kResult) {
    variables_.push_back(tuples_.at(node.operands[0])[node.result.value]);
  } else {
    variables_.push_back(record_op(to_operation(node), operands));
  }
  types_.push_back(std::move(node.type));
  return static_cast<NodeId>(variables_.size()) - 1;
}

Value Tape::operand(NodeId node, int position) {
  History& history = *history_at_[node];
  return adopt_saved(history.edges[position].saved, history.edges[position].source, history);
}

// An output only hands its gradient in. The walk reaches the call once all of them have.
Value Tape::custom_gradient(NodeId node, int position, Value grad) {
  const RecordOn place(callers_device_);
  History& history = *history_at_[node];
  if (!history.call) {
    const History& call = *history.edges[0].source;
    Variable& total = calls_[&call].of_outputs[history.operation.get<ResultNumber>().value];
    total = total.value ? total + variables_[grad.id] : variables_[grad.id];
    return constant({call.operation.dtype, {}}, 0);
  }
  CallGradients& gradients = calls_[&history];
  if (!gradients.of_inputs) {
    used_saved_values_.push_back(&history);
    gradients.of_inputs = history.call->backward(HistoryRef(&history), gradients.of_outputs);
  }
  const Variable& gradient = (*gradients.of_inputs)[position];
  return gradient.value ? adopt(gradient) : Value{};
}

Value Tape::result(NodeId node, int number) {
  History& history = *history_at_[node];
  const NodeRef saved = history.saved_results.empty() ? NodeRef() : history.saved_results[number];
  HistoryRef own(&history);
  if (saved && gives_tuple(history.operation.op)) own = part_history(own, number, saved->operation);
  return adopt_saved(saved, own, history);
}

}  // namespace weft
