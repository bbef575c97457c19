#include "passes/graph/derivations.h"

#include <algorithm>
#include <map>
#include <set>

#include "ir/graph/builder.h"
#include "ir/text/graph_text.h"
#include "passes/graph/remove_dead_code.h"

namespace weft {
namespace {

constexpr int kNoInput = -1, kVaries = -2;

// For each node, the number of the one steady input that it depends on.
std::vector<int> find_sources(const Graph& graph) {
  std::vector<int> sources;
  int inputs = 0;
  for (const Node& node : graph.nodes) {
    int source = is_parameter(node) ? kVaries : kNoInput;
    if (node.steady) source = inputs;
    inputs += int{node.op == Op::kInput};
    for (const NodeId operand : node.operands) {
      if (sources[operand] == kNoInput) continue;
      source = source == kNoInput || source == sources[operand] ? sources[operand] : kVaries;
    }
    sources.push_back(source);
  }
  return sources;
}

Graph graph_of(const Graph& graph, NodeId output) {
  std::set<NodeId> needed{output};
  for (auto next = needed.rbegin(); next != needed.rend(); ++next)
    needed.insert(graph[*next].operands.begin(), graph[*next].operands.end());
  GraphBuilder builder(std::make_shared<Symbols>());
  std::map<NodeId, NodeId> places;
  for (const NodeId id : needed) {
    Node node = graph[id];
    for (NodeId& operand : node.operands) operand = places.at(operand);
    change_sizes(node, [](const Size& size) { return Size(pinned(size)); });
    node.provenance = {};
    places[id] = builder.add(std::move(node)).id;
  }
  return builder.finish({places.at(output)});
}

}  // namespace

std::vector<Derivation> split_off_derivations(Graph& graph) {
  if (std::ranges::none_of(graph.nodes, &Node::steady)) return {};
  const std::vector<int> sources = find_sources(graph);
  GraphBuilder builder(graph.symbols);
  std::map<NodeId, Value> moved;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (is_parameter(graph[id])) moved[id] = builder.add(graph[id]);
  }
  std::vector<Derivation> derivations;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (is_parameter(graph[id])) continue;
    Node node = graph[id];
    for (NodeId& operand : node.operands) operand = moved.at(operand).id;
    if (node.op == Op::kPacked && sources[id] >= 0 && std::ranges::count(graph.outputs, id) == 0) {
      Derivation& made = derivations.emplace_back(Derivation{sources[id], graph_of(graph, id)});
      made.key = to_string(made.graph);
      node = {.op = Op::kInput, .type = node.type, .steady = true, .provenance = node.provenance};
    }
    moved[id] = builder.add(std::move(node));
  }
  for (NodeId& output : graph.outputs) output = moved.at(output).id;
  graph = remove_dead_code(builder.finish(graph.outputs));
  return derivations;
}

}  // namespace weft
