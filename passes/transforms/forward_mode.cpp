#include "passes/transforms/forward_mode.h"

#include <algorithm>
#include <functional>

#include "passes/graph/remove_dead_code.h"
#include "passes/transforms/differentiate.h"

namespace weft {
namespace {

// A reverse rule as a graph of its own, so that it can be differentiated by the gradients.
class RuleGraph final : private Primals {
 public:
  RuleGraph(Backward b, std::span<const Value> tangents) : b_(b), primals_(*b.primals) {
    Builder& outer = *std::ranges::find_if(tangents, &Value::operator bool)->builder;
    const Type& type = b.node().type;
    std::vector<Value> grads;
    for (const Type& part : type.parts.empty() ? std::vector{type} : type.parts) {
      grads.push_back(isFloatingType(part.dtype)
                          ? input(part, [&outer, part] { return outer.constant(part, 0); })
                          : Value{});
    }
    b.primals = this;
    b.grad = grads[0];
    b.result_grads = grads;
    std::vector<NodeId> outputs;
    for (b.position = 0; b.position < std::ssize(tangents); ++b.position) {
      const Value tangent = tangents[b.position];
      if (!tangent) continue;
      outputs.push_back(operand_gradient(b).id);
      seeds_.emplace_back([tangent] { return tangent; });
    }
    for (const Value grad : grads) {
      if (grad) by_.push_back(grad.id);
      has_tangent_.push_back(static_cast<bool>(grad));
    }
    transposed_ = remove_dead_code(pull_back(builder_.finish(std::move(outputs)), by_));
    outer_ = &outer;
  }

  // Writes the transposed rule into the IR being built.
  std::vector<Value> emit() && {
    inputs_.insert(inputs_.end(), seeds_.begin(), seeds_.end());
    std::vector<std::function<Value()>> unread(transposed_.nodes.size());
    std::vector<Value> values(transposed_.nodes.size());
    const auto value_of = [&](NodeId id) {
      return values[id] ? values[id] : (values[id] = unread[id]());
    };
    auto next_input = inputs_.begin();
    for (NodeId id = 0; id < transposed_.size(); ++id) {
      Node node = transposed_[id];
      if (node.op == Op::kInput) {
        unread[id] = *next_input++;
        continue;
      }
      for (NodeId& operand : node.operands) operand = value_of(operand).id;
      node.provenance = {};
      values[id] = outer_->add(std::move(node));
    }
    std::vector<Value> tangents(has_tangent_.size());
    auto output = transposed_.outputs.begin();
    for (size_t k = 0; k < tangents.size(); ++k) {
      if (has_tangent_[k]) tangents[k] = value_of(*output++);
    }
    return tangents;
  }

 private:
  Value input(const Type& type, std::function<Value()> source) {
    inputs_.push_back(std::move(source));
    return builder_.source(Op::kInput, type);
  }
  Value operand(NodeId node, int position) override {
    return input(b_.operand_type(position), [=, this] { return primals_.operand(node, position); });
  }
  Value result(NodeId node, int number) override {
    const Type& type = b_.node().type;
    return input(type.parts.empty() ? type : type.parts[number],
                 [=, this] { return primals_.result(node, number); });
  }

  Backward b_;
  Primals& primals_;
  Builder* outer_ = nullptr;
  GraphBuilder builder_{std::make_shared<Symbols>()};
  std::vector<std::function<Value()>> inputs_, seeds_;
  std::vector<NodeId> by_;
  std::vector<bool> has_tangent_;
  Graph transposed_;
};

// `b` says which node it is, and where its primals are.
class Rule {
 public:
  Rule(const Backward& b, std::span<const Value> tangents)
      : b_(b),
        tangents_(tangents),
        builder_(*std::ranges::find_if(tangents, &Value::operator bool)->builder) {}

  // No value for an op that takes the transpose of its reverse rule.
  Value apply() const {
    switch (b_.node().op) {
      case Op::kCast: return cast(tangents_[0], b_.node().type.dtype);
      case Op::kChecked: return tangents_[0];
      case Op::kScatterAdd: return tangents_[2] ? linear() : tangents_[0];
      case Op::kView:
      case Op::kContiguous:
      case Op::kPacked:
      case Op::kUnpacked:
      case Op::kSum:
      case Op::kDot:
      case Op::kCumsum:
      case Op::kUpdate:
      case Op::kScatter:
      case Op::kGather:
      case Op::kCat:
      case Op::kFft: return linear();
      case Op::kMatmul:
      case Op::kConv:
      case Op::kConvInput:
      case Op::kConvWeight: return bilinear();
      // Their Jacobians are symmetric.
      case Op::kSigmoid:
      case Op::kSoftmax: return by_reverse_rule();
      default: return kind_of(b_.node().op) == OpKind::kElementwise ? by_reverse_rule() : Value{};
    }
  }

 private:
  Value primal(int k) const { return b_.primals->operand(b_.id, k); }

  Value same_op_on(const std::vector<Value>& operands) const {
    Node node = b_.node();
    node.provenance = {};
    for (size_t k = 0; k < operands.size(); ++k) node.operands[k] = operands[k].id;
    return builder_.add(std::move(node));
  }

  Value linear() const {
    std::vector<Value> operands(tangents_.begin(), tangents_.end());
    for (int k = 0; k < std::ssize(operands); ++k) {
      const Type& type = b_.operand_type(k);
      if (!operands[k])
        operands[k] = isFloatingType(type.dtype) ? builder_.constant(type, 0) : primal(k);
    }
    return same_op_on(operands);
  }

  Value bilinear() const {
    const Value first = tangents_[0] ? same_op_on({tangents_[0], primal(1)}) : Value{};
    const Value second = tangents_[1] ? same_op_on({primal(0), tangents_[1]}) : Value{};
    if (first && second) return first + second;
    return first ? first : second;
  }

  Value by_reverse_rule() const {
    Backward b = b_;
    Value sum;
    for (b.position = 0; b.position < std::ssize(tangents_); ++b.position) {
      if (!tangents_[b.position]) continue;
      b.grad = b.widen(tangents_[b.position]);
      const Value part = operand_gradient(b);
      sum = sum ? sum + part : part;
    }
    return cast(sum, b.node().type.dtype);
  }

  const Backward& b_;
  std::span<const Value> tangents_;
  Builder& builder_;
};

}  // namespace

std::vector<Value> result_tangents(std::span<const Node> forward, NodeId id, Primals& primals,
                                   std::span<const Value> tangents) {
  const Backward b{forward, id, &primals};
  if (const Value tangent = Rule(b, tangents).apply()) return {tangent};
  return RuleGraph(b, tangents).emit();
}

Graph with_tangents(const Graph& graph) {
  GraphBuilder builder(graph.symbols);
  for (const Node& node : graph.nodes) builder.add(node);
  GraphPrimals primals(builder);
  // Of each result of each node.
  std::vector<std::vector<Value>> tangents(graph.nodes.size(), {Value{}});
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (!isFloatingType(node.type.dtype)) continue;
    builder.set_provenance({.origin = node.provenance.origin});
    std::vector<Value> given;
    given.reserve(node.operands.size());
    for (const NodeId operand : node.operands) given.push_back(tangents[operand][0]);
    if (node.op == Op::kInput) {
      tangents[id] = {builder.source(Op::kInput, node.type)};
    } else if (std::ranges::none_of(given, &Value::operator bool)) {
      continue;
    } else if (node.op == Op::kResult) {
      tangents[id] = {tangents[node.operands[0]][node.result.value]};
    } else {
      check_has_derivative(node);
      tangents[id] = result_tangents(graph.nodes, id, primals, given);
    }
  }
  std::vector<NodeId> outputs = graph.outputs;
  for (const NodeId output : graph.outputs) {
    const Value tangent = tangents[output][0];
    if (isFloatingType(graph[output].type.dtype))
      outputs.push_back((tangent ? tangent : builder.constant(graph[output].type, 0)).id);
  }
  return builder.finish(std::move(outputs));
}

}  // namespace weft
