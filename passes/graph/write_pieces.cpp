#include "passes/graph/write_pieces.h"

#include <algorithm>
#include <map>
#include <set>

#include "ir/graph/builder.h"
#include "passes/graph/remove_dead_code.h"

namespace weft {
namespace {

// Each piece may become a kernel. A smaller value is passed over in the time that launching one
// takes.
constexpr int64_t kMinElements = int64_t{1} << 14;
// Each piece gets its own copy of the readers, and so of their compile time.
constexpr size_t kMaxPieces = 8;
// Shorter runs, such as the parts of complex numbers, would take readers' loads out of vectors.
constexpr int64_t kMinRun = 8;
// It keeps the pass linear.
constexpr size_t kMaxNodesSearched = 200;

struct Piece {
  Value value;
  Window window;
};
using Pieces = std::vector<Piece>;

bool is_reshape(const Graph& graph, const Node& node) {
  return node.op == Op::kView && node.window.is_reshape_of(graph[node.operands[0]].type.shape);
}

// For each node, the one node to which all its uses lead by element-wise ops and reshapes; itself
// if there is none. Moving a node's readers into its pieces stores that one instead, and nothing
// more.
std::vector<NodeId> find_exits(const Graph& graph) {
  constexpr NodeId kUnused = -1;
  std::vector<NodeId> exits(graph.nodes.size(), kUnused);
  for (const NodeId output : graph.outputs) exits[output] = output;
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph[id];
    const bool keeps_places = kind_of(node.op) == OpKind::kElementwise || is_reshape(graph, node);
    for (const NodeId operand : node.operands) {
      const bool agrees = exits[operand] == kUnused || exits[operand] == exits[id];
      exits[operand] = keeps_places && agrees ? exits[id] : operand;
    }
  }
  return exits;
}

// Whether an update's new elements come, by ops that fuse, from other places of its first operand.
bool reads_other_places(const Graph& graph, const Node& update) {
  std::set<NodeId> seen;
  std::vector<NodeId> worklist{update.operands[1]};
  while (!worklist.empty() && seen.size() < kMaxNodesSearched) {
    const Node& node = graph[worklist.back()];
    worklist.pop_back();
    if (node.op == Op::kView && node.operands[0] == update.operands[0]) {
      if (!identical(node.window, update.window)) return true;
    } else if (node.op == Op::kView || kind_of(node.op) == OpKind::kElementwise) {
      for (const NodeId operand : node.operands) {
        if (seen.insert(operand).second) worklist.push_back(operand);
      }
    }
  }
  return false;
}

bool has_long_runs(const Pieces& pieces) {
  const Window& largest = std::ranges::max_element(pieces, {}, [](const Piece& piece) {
                            return element_count(piece.window.sizes).hint();
                          })->window;
  return !largest.sizes.empty() && largest.strides.back().is(1) &&
         largest.sizes.back().hint() >= kMinRun;
}

class PieceWriter {
 public:
  explicit PieceWriter(const Graph& graph)
      : graph_(graph), exits_(find_exits(graph)), use_counts_(graph.nodes.size()) {
    for (const NodeId output : graph.outputs) ++use_counts_[output];
    for (const Node& node : graph.nodes) {
      for (const NodeId operand : node.operands) ++use_counts_[operand];
      if (node.op == Op::kUpdate) last_updates_[node.operands[0]] = &node;
    }
  }

  // Takes the nodes in order, as `rewrite` gives them.
  Value replace(GraphBuilder& builder, Node node) {
    const NodeId id = next_++;
    std::optional<Pieces> pieces;
    if (node.element_count().hint() >= kMinElements) {
      pieces = node.op == Op::kUpdate ? pieces_of_update(builder, node, id)
                                      : pieces_of_reader(builder, node, id);
    }
    if (!pieces) return builder.add(std::move(node));
    Value result = builder.source(Op::kEmpty, node.type);
    for (const Piece& piece : *pieces) result = update(result, piece.value, piece.window);
    if (exits_[id] != id && pieces->size() <= kMaxPieces && has_long_runs(*pieces)) {
      movable_[id] = std::move(*pieces);
    }
    return result;
  }

 private:
  std::optional<Pieces> pieces_of_update(GraphBuilder& builder, const Node& node, NodeId id) const {
    Pieces pieces{{builder.value(node.operands[1]), node.window}};
    if (std::optional<Pieces> around = pieces_around(builder, node, graph_[id])) {
      pieces.insert(pieces.end(), around->begin(), around->end());
      return pieces;
    }
    NodeId old = graph_[id].operands[0];
    NodeId under = node.operands[0];
    for (; builder[under].op == Op::kUpdate; under = builder[under].operands[0]) {
      if (pieces.size() == kMaxPieces || (graph_[old].op == Op::kUpdate && use_counts_[old] != 1))
        return std::nullopt;
      pieces.insert(pieces.begin(),
                    {builder.value(builder[under].operands[1]), builder[under].window});
      if (graph_[old].op == Op::kUpdate) old = graph_[old].operands[0];
    }
    const bool is_new = graph_[old].op == Op::kEmpty ||
                        (graph_[old].op == Op::kConstant && cover(pieces, node.element_count()));
    return is_new ? std::optional(pieces) : std::nullopt;
  }

  static bool cover(const Pieces& pieces, const Size& count) {
    if (!identical(element_count(pieces[0].window.sizes) * std::ssize(pieces), count)) return false;
    for (size_t a = 0; a < pieces.size(); ++a) {
      for (size_t b = 0; b < a; ++b) {
        if (!are_side_by_side(pieces[a].window, pieces[b].window)) return false;
      }
    }
    return true;
  }

  // The rest of the first operand, if writing that is less work than starting from all of it.
  std::optional<Pieces> pieces_around(GraphBuilder& builder, const Node& node,
                                      const Node& original) const {
    const Node& before = graph_[original.operands[0]];
    if (2 * element_count(node.window.sizes).hint() <= node.element_count().hint())
      return std::nullopt;
    const bool is_kept = (before.op == Op::kInput && !before.donated) ||
                         last_updates_.at(original.operands[0]) != &original;
    if (before.op != Op::kConstant && !is_kept && !reads_other_places(graph_, original))
      return std::nullopt;
    const std::optional<std::vector<Window>> windows =
        complement(node.window, node.element_count());
    if (!windows) return std::nullopt;
    Pieces pieces;
    for (const Window& window : *windows) {
      pieces.push_back({view(builder.value(node.operands[0]), window), window});
    }
    return pieces;
  }

  std::optional<Pieces> pieces_of_reader(GraphBuilder& builder, const Node& node, NodeId id) const {
    const std::vector<NodeId>& operands = graph_[id].operands;
    const auto leader =
        std::ranges::find_if(operands, [&](NodeId x) { return movable_.contains(x); });
    if (leader == operands.end()) return std::nullopt;
    Pieces pieces = movable_.at(*leader);
    for (size_t k = 0; k < pieces.size() && node.op != Op::kView; ++k) {
      Node part = node;
      for (size_t position = 0; position < operands.size(); ++position) {
        const auto own = movable_.find(operands[position]);
        const bool is_alike =
            own != movable_.end() &&
            std::ranges::equal(own->second, pieces, [](const Piece& a, const Piece& b) {
              return identical(a.window, b.window);
            });
        part.operands[position] =
            (is_alike ? own->second[k].value
                      : view(builder.value(node.operands[position]), pieces[k].window))
                .id;
      }
      pieces[k].value = builder.add(std::move(part));
    }
    return pieces;
  }

  const Graph& graph_;
  std::vector<NodeId> exits_;
  std::vector<int> use_counts_;
  std::map<NodeId, const Node*> last_updates_;  // Only the last can take over its memory.
  std::map<NodeId, Pieces> movable_;            // The nodes whose readers move into their pieces.
  NodeId next_ = 0;
};

}  // namespace

Graph write_pieces(const Graph& graph) {
  PieceWriter writer(graph);
  return remove_dead_code(rewrite(graph, std::bind_front(&PieceWriter::replace, &writer)));
}

}  // namespace weft
