#pragma once
#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "frontend/tensor/variable.h"
#include "passes/transforms/differentiate.h"

namespace weft {

/// The histories that lead to some roots, set out for the autodiff pass: they are its forward
/// graph, their saved values are its primals, and the IR that it builds is recorded in the trace.
class Tape final : private Builder, private Primals {
 public:
  explicit Tape(std::span<const HistoryRef> roots);

  /// In the order that they were computed.
  const std::vector<HistoryRef>& histories() const { return histories_; }

  void seed(const HistoryRef& root, Variable gradient);
  /// Asks for a history's gradient. One that is not on the tape gets none.
  void want(const HistoryRef& history);

  /// Runs the reverse walk. `visit` may replace each gradient before the walk goes on from it.
  void run(const std::function<Variable(History&, Variable)>& visit);
  /// After `run`; its value is null if no gradient reached the history.
  Variable gradient_of(const HistoryRef& history) const;

  /// Frees the values saved by each history that the walk went through.
  void release_saved_values();

 private:
  void append_history(History& history);
  Value adopt(Variable variable);
  Value adopt_saved(const NodeRef& saved, const HistoryRef& history, History& user);

  const Type& type_of(NodeId id) const override { return types_[id]; }
  NodeId append(Node node) override;
  Value operand(NodeId node, int position) override;
  Value result(NodeId node, int number) override;
  Value custom_gradient(NodeId node, int position, Value grad) override;

  // The forward graph. An operand without a history is an input node with a null entry here.
  std::vector<Node> forward_;
  std::vector<History*> history_at_;
  std::unordered_map<const History*, NodeId> node_of_;
  std::vector<HistoryRef> histories_;
  std::vector<bool> wanted_;
  std::vector<Value> gradients_;
  std::vector<History*> used_saved_values_;

  // For each call of a custom function: its outputs' gradients, then what its `backward` returned.
  struct CallGradients {
    std::map<size_t, Variable> of_outputs;
    std::optional<std::vector<Variable>> of_inputs;
  };
  std::map<const History*, CallGradients> calls_;

  Device callers_device_ = RecordOn::device();

  // The values being built.
  std::vector<Variable> variables_;
  std::vector<Type> types_;
  std::map<NodeId, Variables> tuples_;
};

}  // namespace weft
