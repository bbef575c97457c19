// Writing IR as expressions. Derivative rules and decompositions are written against `Builder`, so
// the same code extends a `Graph` and the live trace.
#pragma once
#include <functional>
#include <vector>

#include "ir/graph/graph.h"

namespace weft {

class Builder;

/// A node of the IR being built.
struct Value {
  Builder* builder = nullptr;
  NodeId id = 0;

  explicit operator bool() const { return builder != nullptr; }
  Type type() const;
  Shape shape() const { return type().shape; }
  ScalarType dtype() const;
};

class Builder {
 public:
  Builder() = default;
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  virtual ~Builder() = default;

  /// Infers the node's type and adds it.
  Value add(Node node);
  Value constant(const Type& type, double value);
  Value source(Op op, const Type& type) { return add({.op = op, .type = type}); }

  /// Valid until the next node is added.
  virtual const Type& type_of(NodeId id) const = 0;

 private:
  virtual NodeId append(Node node) = 0;
};

class GraphBuilder final : public Builder {
 public:
  explicit GraphBuilder(std::shared_ptr<Symbols> symbols) { graph_.symbols = std::move(symbols); }

  const Node& operator[](NodeId id) const { return graph_[id]; }
  const Type& type_of(NodeId id) const override { return graph_[id].type; }
  Value value(NodeId id) { return {this, id}; }
  Graph finish(std::vector<NodeId> outputs);
  /// For the next nodes that have none of their own. At first, each is its own recorded node.
  void set_provenance(const Provenance& provenance) { provenance_ = provenance; }

 private:
  Provenance provenance_;
  NodeId append(Node node) override;
  Graph graph_;
};

/// Rebuilds a graph node by node. `replace` gets each node with its operands already translated,
/// and returns the value that stands for it.
Graph rewrite(const Graph& graph, const std::function<Value(GraphBuilder&, Node)>& replace);

Value apply(Op op, const std::vector<Value>& operands, Axes axes = 0);
Value apply(Op op, const std::vector<Value>& operands, ConvDims conv_dims);
/// A routine's results.
std::vector<Value> call(Op op, const std::vector<Value>& operands, RoutineOptions options);
Value cast(Value x, ScalarType dtype);
Value constant_like(Value x, double value);
Value where(Value condition, Value if_true, Value if_false);
Value view(Value x, Window window);
Value update(Value x, Value replacement, Window window);
Value reshape(Value x, const Shape& shape);
Value expand(Value x, const Shape& shape);
/// The first dims come in the order `leading`, and the rest stay where they are.
Value permute(Value x, const std::vector<int>& leading);
/// Swaps the last two dims.
Value transpose(Value x);
/// Reduces along `axes` and repeats the result to x's shape.
Value reduce_across(Op op, Value x, Axes axes);

inline Value operator-(Value a) { return apply(Op::kNeg, {a}); }
#define WEFT_VALUE_OPERATOR(symbol, op)                                                    \
  inline Value operator symbol(Value a, Value b) { return apply(op, {a, b}); }             \
  inline Value operator symbol(Value a, double b) { return a symbol constant_like(a, b); } \
  inline Value operator symbol(double a, Value b) { return constant_like(b, a) symbol b; }
WEFT_VALUE_OPERATOR(+, Op::kAdd)
WEFT_VALUE_OPERATOR(-, Op::kSub)
WEFT_VALUE_OPERATOR(*, Op::kMul)
WEFT_VALUE_OPERATOR(/, Op::kDiv)
WEFT_VALUE_OPERATOR(&, Op::kAnd)
WEFT_VALUE_OPERATOR(<, Op::kLt)
WEFT_VALUE_OPERATOR(<=, Op::kLe)
#undef WEFT_VALUE_OPERATOR
inline Value equals(Value a, Value b) { return apply(Op::kEq, {a, b}); }
inline Value equals(Value a, double b) { return equals(a, constant_like(a, b)); }

}  // namespace weft
