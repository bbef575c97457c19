#include "passes/graph/decompose_routines.h"

#include <map>

#include "ir/graph/builder.h"
#include "ir/routines/attention.h"
#include "ir/routines/routine.h"

namespace weft {
namespace {

// Multiply-adds for one head, below which packing it takes as long.
constexpr int64_t kMinWorkPerHead = 4096;

bool is_attention(const Node& node) {
  return node.op == Op::kAttention || node.op == Op::kAttentionGradient;
}

bool is_small_attention(const GraphBuilder& builder, const Node& node) {
  if (!is_attention(node)) return false;
  const Shape& q = builder.type_of(node.operands[attention::kQueries]).shape;
  const Shape& v = builder.type_of(node.operands[attention::kValues]).shape;
  const Size& queries = q[q.size() - 2];
  const Size work = queries * v[v.size() - 2] * (q.back() + v.back());
  return queries.is(1) || (work.is_constant() && work.hint() < kMinWorkPerHead) ||
         element_count(q) == 0 || element_count(v) == 0;
}

Graph decompose_if(const Graph& graph, bool (*is_chosen)(const GraphBuilder&, const Node&)) {
  std::map<NodeId, std::vector<Value>> tuples;  // By their first parts.
  return rewrite(graph, [&](GraphBuilder& builder, Node node) {
    if (node.op == Op::kResult && tuples.contains(node.operands[0]))
      return tuples[node.operands[0]][node.result.value];
    if (!is_chosen(builder, node)) return builder.add(std::move(node));
    std::vector<Value> operands;
    operands.reserve(node.operands.size());
    for (const NodeId operand : node.operands) operands.push_back(builder.value(operand));
    if (!is_routine(node.op)) return operands[0];
    const std::vector<Value> results = routine_rules(node.op).decomposition(node, operands);
    if (gives_tuple(node.op)) tuples[results[0].id] = results;
    return results[0];
  });
}

}  // namespace

Graph decompose_small_routines(const Graph& graph) {
  return decompose_if(graph, [](const GraphBuilder& builder, const Node& node) {
    return is_small_attention(builder, node) ||
           std::ranges::count(kLibraryConvs, node.op, &std::pair<Op, Op>::second) != 0;
  });
}

Graph decompose_routines(const Graph& graph) {
  return decompose_if(graph, [](const GraphBuilder& builder, const Node& node) {
    if (is_attention(node)) {
      const Shape& q = builder.type_of(node.operands[attention::kQueries]).shape;
      return q[q.size() - 2] <= attention::kQueriesPerBlock || is_small_attention(builder, node);
    }
    return has_decomposition(node.op) || node.op == Op::kPacked || node.op == Op::kUnpacked;
  });
}

}  // namespace weft
