#include "frontend/autograd/rule_cache.h"

#include "passes/transforms/differentiate.h"
#include "passes/transforms/forward_mode.h"
#include "runtime/trace/recipe.h"
#include "support/check.h"

namespace weft {
namespace {

using Edges = std::span<const History::Edge>;

// A recipe is given the op's saved operands and results, and the values that the rule works on.
enum Given : uint8_t { kOperand, kResult, kArgument, kKindsOfGiven };
int given_number(Given kind, size_t which) {
  return static_cast<int>(which) * kKindsOfGiven + kind;
}

// The op as the last node of a graph, for a rule to be written against.
class Site final : public Primals {
 public:
  Site(const Operation& operation, Edges edges) {
    Node node = to_node(operation, operation.op == Op::kUpdate ? edges[1].sizes : operation.sizes);
    for (const History::Edge& edge : edges) {
      node.operands.push_back(static_cast<NodeId>(nodes.size()));
      nodes.push_back({.type = {edge.dtype, to_shape(edge.sizes)}});
    }
    if (gives_tuple(node.op)) {
      std::vector<const Type*> types;
      types.reserve(nodes.size());
      for (const Node& operand : nodes) types.push_back(&operand.type);
      node.type = infer_type(node, types);
    }
    nodes.push_back(std::move(node));
  }

  NodeId id() const { return static_cast<NodeId>(nodes.size()) - 1; }

  std::vector<Value> take(std::span<const Variable* const> arguments) {
    std::vector<Value> values(arguments.size());
    for (size_t k = 0; k < values.size(); ++k) {
      const Variable& x = *arguments[k];
      if (x.value)
        values[k] = writer.given(given_number(kArgument, k), {x.dtype(), to_shape(x.sizes())});
    }
    return values;
  }

  Value operand(NodeId /*node*/, int position) override {
    return writer.given(given_number(kOperand, position), nodes[position].type);
  }

  Value result(NodeId node, int number) override {
    const Type& type = nodes[node].type;
    return writer.given(given_number(kResult, number),
                        type.parts.empty() ? type : type.parts[number]);
  }

  std::vector<Node> nodes;
  RecipeWriter writer;
};

RecipeKey key_for(RecipeKey::Rule rule, const Operation& operation, Edges edges,
                  std::span<const Variable* const> arguments) {
  RecipeKey key(rule, operation);
  for (const History::Edge& edge : edges) key.add(edge.dtype, edge.sizes);
  for (const Variable* x : arguments) {
    if (x->value) {
      key.add(x->value->operation.dtype, x->value->operation.sizes);
    } else {
      key.add(-1);
    }
  }
  return key;
}

struct Recorder {
  History& history;
  std::span<const Variable* const> arguments;
  bool has_read_saved_value = false;

  NodeRef recall(const NodeRef& saved) {
    WEFT_CHECK(saved,
               "backward: the values that '{}' saved for its derivative were freed by an earlier "
               "backward pass. Pass retain_graph = true to that pass to go through a graph twice.",
               history.operation.op);
    has_read_saved_value = true;
    return history.recall(saved);
  }

  Variable given(int number) {
    const int which = number / kKindsOfGiven;
    if (number % kKindsOfGiven == kArgument) return *arguments[which];
    if (number % kKindsOfGiven == kOperand)
      return {recall(history.edges[which].saved), history.edges[which].source};
    const NodeRef saved =
        recall(history.saved_results.empty() ? NodeRef() : history.saved_results[which]);
    const HistoryRef own(&history);
    return {saved,
            gives_tuple(history.operation.op) ? part_history(own, which, saved->operation) : own};
  }

  static Variable record(const Operation& operation, std::span<const Variable* const> operands) {
    return record_op(Operation(operation), operands);
  }

  static Variables record_parts(const Recipe::Step& step, std::span<const Variable* const> given) {
    Variables operands;
    for (const Variable* operand : given) operands.push_back(*operand);
    return call_routine(step.operation.op, operands, step.operation.get<RoutineOptions>());
  }
};

}  // namespace

bool add_operand_gradient(const RuleCase& asked, Variable& total) {
  const Operation& operation = asked.history.operation;
  // A `cat` may have thousands of operands, and its rule looks at just the one.
  const bool is_cat = operation.op == Op::kCat;
  Edges edges(asked.history.edges.data(), asked.history.edges.size());
  if (is_cat) edges = edges.subspan(asked.position, 1);
  absl::InlinedVector<const Variable*, 6> arguments{&asked.grad, &total};
  for (const Variable& grad : asked.result_grads) arguments.push_back(&grad);
  RecipeKey key = key_for(RecipeKey::Rule::kGradient, operation, edges, arguments);
  key.add(is_cat ? asked.start : asked.position);
  const auto recipe = recipe_for(key, [&] {
    Site site(operation, edges);
    const std::vector<Value> given = site.take(arguments);
    const Value sum =
        add_gradient({site.nodes, site.id(), &site, given[0], is_cat ? 0 : asked.position,
                      std::span(given).subspan(2), asked.start},
                     given[1]);
    return site.writer.finish({&sum, 1});
  });
  Recorder recorder{asked.history, arguments};
  total = std::move(replay<Variable>(*recipe, recorder)[0]);
  return recorder.has_read_saved_value;
}

Variables result_tangents(History& history, const Variables& of_operands) {
  const Edges edges(history.edges.data(), history.edges.size());
  absl::InlinedVector<const Variable*, 3> arguments;
  for (const Variable& tangent : of_operands) arguments.push_back(&tangent);
  const auto recipe =
      recipe_for(key_for(RecipeKey::Rule::kTangent, history.operation, edges, arguments), [&] {
        Site site(history.operation, edges);
        const std::vector<Value> tangents = site.take(arguments);
        return site.writer.finish(result_tangents(site.nodes, site.id(), site, tangents));
      });
  return replay<Variable>(*recipe, Recorder{history, arguments});
}

}  // namespace weft
