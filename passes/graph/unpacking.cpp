#include "passes/graph/unpacking.h"

#include <algorithm>

#include "passes/fusion/group_kernel.h"

namespace weft {
namespace {

// A few times the most intricate of GGUF's formats. An expression that is shared counts again.
constexpr int kMaxCost = 128;
// As many as the values of a byte.
constexpr int64_t kMaxTableEntries = 256;
// Fewer floats than this never leave L1.
constexpr int64_t kMinElements = 4096;

// Of a check, only the first operand goes into the value.
std::span<const NodeId> ingredients(const Node& node) {
  return std::span(node.operands).first(node.op == Op::kChecked ? 1 : node.operands.size());
}

Unpacking through_view(const Graph& graph, const Node& view, Unpacking source) {
  const int64_t shown = view.element_count().hint();
  const int64_t whole = graph[view.operands[0]].element_count().hint();
  if (shown < whole) source.bytes = std::min(source.bytes, bytes_of(view));
  if (shown <= whole) return source;
  // Fusion stores what is costly under a broadcast.
  source.cost = 0;
  int varying = 0;
  for (size_t dim = 0; dim < view.type.shape.size(); ++dim) {
    if (view.type.shape[dim].is(1)) continue;
    const bool repeats = view.window.strides[dim].is(0);
    source.has_scales |= repeats && varying > 1 && isFloatingType(view.type.dtype);
    varying += int{!repeats};
  }
  return source;
}

}  // namespace

bool is_unpacking_step(const Graph& graph, const Node& node) {
  switch (node.op) {
    case Op::kView:
    case Op::kContiguous:
    case Op::kChecked: return true;
    case Op::kGather: {
      const Node& table = graph[node.operands[0]];
      const bool is_repeated = table.op == Op::kView;
      return graph[is_repeated ? table.operands[0] : node.operands[0]].element_count().hint() <=
             kMaxTableEntries;
    }
    case Op::kCat:
      return std::ssize(node.operands) <= kMaxPieces &&
             std::ranges::all_of(node.operands, [&](NodeId piece) {
               return identical(graph[piece].type.shape, graph[node.operands[0]].type.shape);
             });
    default: return kind_of(node.op) == OpKind::kElementwise;
  }
}

std::vector<Unpacking> find_unpacking(const Graph& graph) {
  std::vector<Unpacking> all;
  all.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    Unpacking own;
    if (!is_unpacking_step(graph, node)) {
      const bool is_read = kind_of(node.op) != OpKind::kSource || node.op == Op::kInput;
      all.push_back({.bytes = is_read ? bytes_of(node) : 0,
                     .reads_integers = is_read && isIntegralType(node.type.dtype, false)});
      continue;
    }
    own.cost = node.op == Op::kCat ? 1 : op_def(node.op).cost;
    for (const NodeId operand : ingredients(node)) {
      const Unpacking& part = all[operand];
      own.bytes = node.op == Op::kCat ? own.bytes + part.bytes : std::max(own.bytes, part.bytes);
      const bool is_table = node.op == Op::kGather && operand == node.operands[0];
      own.cost = std::min(own.cost + (is_table ? 0 : part.cost), kMaxCost + 1);
      own.widens |=
          part.widens || byte_width(graph[operand].type.dtype) < byte_width(node.type.dtype);
      own.reads_integers |= part.reads_integers;
      own.shifts |= part.shifts;
      own.has_scales |= part.has_scales;
    }
    own.widens |= node.op == Op::kGather || node.op == Op::kShr;
    own.shifts |= node.op == Op::kShr;
    all.push_back(node.op == Op::kView ? through_view(graph, node, own) : own);
  }
  return all;
}

bool is_unpacked(const Node& node, const Unpacking& unpacking, int64_t width) {
  const int64_t elements = node.element_count().hint();
  return isFloatingType(node.type.dtype) && unpacking.widens && unpacking.cost <= kMaxCost &&
         elements >= kMinElements && 2 * unpacking.bytes <= elements * width;
}

void mark_unpacking_steps(const Graph& graph, std::vector<bool>& marked) {
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    if (!marked[id] || !is_unpacking_step(graph, graph[id])) continue;
    for (const NodeId operand : ingredients(graph[id])) marked[operand] = true;
  }
}

}  // namespace weft
