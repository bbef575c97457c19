#include "ir/graph/builder.h"

#include <algorithm>
#include <numeric>

namespace weft {

Type Value::type() const { return builder->type_of(id); }

ScalarType Value::dtype() const { return builder->type_of(id).dtype; }

Value Builder::add(Node node) {
  std::vector<const Type*> operands;
  operands.reserve(node.operands.size());
  for (const NodeId operand : node.operands) operands.push_back(&type_of(operand));
  node.type = infer_type(node, operands);
  return {this, append(std::move(node))};
}

Value Builder::constant(const Type& type, double value) {
  return add({.op = Op::kConstant, .type = type, .literal = make_literal(value, type.dtype)});
}

NodeId GraphBuilder::append(Node node) {
  if (node.provenance.recorded < 0) node.provenance = provenance_;
  if (node.provenance.recorded < 0) node.provenance.recorded = graph_.size();
  graph_.nodes.push_back(std::move(node));
  return graph_.size() - 1;
}

Graph GraphBuilder::finish(std::vector<NodeId> outputs) {
  graph_.outputs = std::move(outputs);
  return std::move(graph_);
}

Graph rewrite(const Graph& graph, const std::function<Value(GraphBuilder&, Node)>& replace) {
  GraphBuilder builder(graph.symbols);
  std::vector<NodeId> translated;
  translated.reserve(graph.nodes.size());
  for (Node node : graph.nodes) {
    for (NodeId& operand : node.operands) operand = translated[operand];
    builder.set_provenance(node.provenance);
    translated.push_back(replace(builder, std::move(node)).id);
  }
  std::vector<NodeId> outputs = graph.outputs;
  for (NodeId& output : outputs) output = translated[output];
  return builder.finish(std::move(outputs));
}

Value apply(Op op, const std::vector<Value>& operands, Axes axes) {
  Node node{.op = op, .axes = axes};
  for (const Value& operand : operands) node.operands.push_back(operand.id);
  return operands[0].builder->add(std::move(node));
}

Value apply(Op op, const std::vector<Value>& operands, ConvDims conv_dims) {
  Node node{.op = op, .conv_dims = std::move(conv_dims)};
  for (const Value& operand : operands) node.operands.push_back(operand.id);
  return operands[0].builder->add(std::move(node));
}

std::vector<Value> call(Op op, const std::vector<Value>& operands, RoutineOptions options) {
  Node node{.op = op, .options = options};
  for (const Value& operand : operands) node.operands.push_back(operand.id);
  const Value whole = operands[0].builder->add(std::move(node));
  if (!gives_tuple(op)) return {whole};
  std::vector<Value> results(whole.type().parts.size());
  for (int k = 0; k < std::ssize(results); ++k)
    results[k] = whole.builder->add({.op = Op::kResult, .operands = {whole.id}, .result = {k}});
  return results;
}

Value cast(Value x, ScalarType dtype) {
  if (x.dtype() == dtype) return x;
  return x.builder->add({.op = Op::kCast, .operands = {x.id}, .type = {dtype, {}}});
}

Value constant_like(Value x, double value) { return x.builder->constant(x.type(), value); }

Value where(Value condition, Value if_true, Value if_false) {
  return apply(Op::kWhere, {condition, if_true, if_false});
}

Value view(Value x, Window window) {
  const Shape& source = x.builder->type_of(x.id).shape;
  if (identical(window.sizes, source) && window.is_reshape_of(source)) return x;
  return x.builder->add({.op = Op::kView, .operands = {x.id}, .window = std::move(window)});
}

Value update(Value x, Value replacement, Window window) {
  return x.builder->add(
      {.op = Op::kUpdate, .operands = {x.id, replacement.id}, .window = std::move(window)});
}

Value reshape(Value x, const Shape& shape) { return view(x, Window::dense(shape)); }

Value expand(Value x, const Shape& shape) { return view(x, Window::expanded(x.shape(), shape)); }

Value permute(Value x, const std::vector<int>& leading) {
  std::vector<int> order(x.shape().size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::copy(leading, order.begin());
  return view(x, Window::permuted(x.shape(), order));
}

Value transpose(Value x) {
  const Shape shape = x.shape();
  std::vector<int> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[order.size() - 1], order[order.size() - 2]);
  return view(x, Window::permuted(shape, order));
}

Value reduce_across(Op op, Value x, Axes axes) { return expand(apply(op, {x}, axes), x.shape()); }

}  // namespace weft
