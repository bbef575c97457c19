#include "passes/graph/pin_weight_sizes.h"

#include <algorithm>
#include <set>

#include "passes/graph/unpacking.h"

namespace weft {
namespace {

std::set<int> symbols_in(const Shape& shape) {
  std::set<int> numbers;
  for (const Size& size : shape) {
    const Polynomial polynomial = size.polynomial();
    for (const auto& [monomial, coefficient] : polynomial.terms())
      numbers.insert(monomial.begin(), monomial.end());
  }
  return numbers;
}

// The symbols in the shapes of the inputs that the marked nodes come from.
std::set<int> symbols_behind(const Graph& graph, std::vector<bool> marked) {
  mark_unpacking_steps(graph, marked);
  std::set<int> numbers;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (marked[id] && graph[id].op == Op::kInput) numbers.merge(symbols_in(graph[id].type.shape));
  }
  return numbers;
}

// Integers may also be data, whose batch varies: images, say, or labels. A weight is told from
// those by being taken apart, or by being the transposed second operand, as in a linear layer. If
// it has no blocks, only its columns matter, which a matmul with many rows cuts into panels.
std::set<int> symbols_of_weights(const Graph& graph) {
  const std::vector<Unpacking> unpacking = find_unpacking(graph);
  std::vector<bool> in_blocks(graph.nodes.size());
  std::vector<bool> plain(graph.nodes.size());
  Shape columns;
  for (const Node& node : graph.nodes) {
    const bool multiplies = node.op == Op::kMatmul && node.type.shape.size() == 2;
    for (const NodeId id : node.operands) {
      const bool is_transposed = id == node.operands.back() && graph[id].op == Op::kView &&
                                 multiplies && graph[id].window.strides[0].is(1);
      const bool unpacks = multiplies && unpacking[id].reads_integers &&
                           (unpacking[id].shifts || is_transposed) &&
                           is_unpacked(graph[id], unpacking[id], byte_width(kFloat32));
      if (node.op == Op::kDequantize || (unpacks && unpacking[id].has_blocks())) {
        in_blocks[id] = true;
      } else if (unpacks && !node.type.shape[0].is(1)) {
        plain[id] = true;
        columns.push_back(node.type.shape[1]);
      }
    }
  }
  std::set<int> numbers = symbols_behind(graph, in_blocks);
  std::ranges::set_intersection(symbols_behind(graph, plain), symbols_in(columns),
                                std::inserter(numbers, numbers.end()));
  return numbers;
}

}  // namespace

Graph pin_weight_sizes(const Graph& graph) {
  if (graph.symbols->hints.empty()) return graph;
  const std::set<int> fixed = symbols_of_weights(graph);
  if (fixed.empty()) return graph;
  const auto substitute = [&](const Size& size) {
    Size sum = 0;
    const Polynomial polynomial = size.polynomial();
    for (const auto& [monomial, coefficient] : polynomial.terms()) {
      Size term = coefficient;
      for (const int number : monomial) {
        const Size symbol(Polynomial::symbol(number), graph.symbols);
        term = term * (fixed.contains(number) ? Size(pinned(symbol)) : symbol);
      }
      sum = sum + term;
    }
    return sum;
  };
  Graph result = graph;
  for (Node& node : result.nodes) change_sizes(node, substitute);
  return result;
}

}  // namespace weft
