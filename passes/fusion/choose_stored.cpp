#include "passes/fusion/choose_stored.h"

#include <algorithm>

#include "passes/fusion/group_kernel.h"
#include "passes/fusion/memory_source.h"
#include "passes/graph/unpacking.h"
#include "passes/program/overwrite.h"

namespace weft {
namespace {

// Work that several readers share is repeated only while it costs less than a round trip through
// memory, which is about one polynomial or a third stream of loads.
constexpr int kMaxRepeatedCost = kPolynomialCost - 1;
constexpr int kMaxRepeatedLoads = 2;
// Windows that overlap only at their edges still count as one read.
constexpr double kAboutOnce = 1.1;
// Work under a broadcast or a gather may be repeated for every element.
constexpr int kMaxBroadcastCost = 4;
// Looking up less than this share of a value is cheaper than computing all of it.
constexpr double kMaxShareLookedUp = 0.25;
// A `dot` does so little for each element that it pays to prepare a vector which it reads this
// often.
constexpr int64_t kMinReadsToPrepare = 16;
// Keeps compile time and register pressure in bounds.
constexpr int kMaxInlinedNodes = 200;
constexpr int kMaxIndexCopies = 256;

struct Readers {
  double count = 0;  ///< A reader of half the elements counts as a half.
  bool repeat_elements = false;
  // Whether it is a `dot`'s operand, a factor of that, or a vector that such a factor repeats.
  bool is_term = false, is_factor = false, repeat_in_dot = false;
  bool is_piece = false;  ///< One of a few that are chosen by position, and so are read once.
};

// What inlining a node would add to a reader's kernel.
struct Expense {
  int cost = 0;
  int nodes = 0;
  int loads = 0;         ///< Of buffers about as large as the node itself.
  int temporaries = 0;   ///< Large ones that are loaded.
  int index_copies = 1;  ///< How often, at most, the index of a load repeats the reader's own.
};

// A view may have to split a position with `/` and `%`, once for each run of dims that are adjacent
// in its source. So views on top of each other can make an index grow exponentially.
int runs_of_dims(const Window& window) {
  int runs = 0;
  int64_t adjacent_stride = 0;
  for (size_t dim = window.sizes.size(); dim-- > 0;) {
    const int64_t size = window.sizes[dim].hint();
    const int64_t stride = window.strides[dim].hint();
    if (size == 1) continue;
    runs += int{stride != 0 && stride != adjacent_stride};
    adjacent_stride = stride * size;
  }
  return std::max(runs, 1);
}

bool is_broadcast(const Graph& graph, const Node& node) {
  return node.op == Op::kView &&
         node.element_count().hint() > graph[node.operands[0]].element_count().hint();
}

double share_shown(const Graph& graph, const Node& view) {
  const int64_t whole = std::max<int64_t>(graph[view.operands[0]].element_count().hint(), 1);
  return std::min(1.0,
                  static_cast<double>(view.element_count().hint()) / static_cast<double>(whole));
}

std::vector<NodeId> distinct(std::vector<NodeId> ids) {
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  return ids;
}

std::vector<bool> must_be_stored(const Graph& graph) {
  std::vector<bool> stored(graph.nodes.size());
  for (const NodeId output : graph.outputs) stored[output] = true;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const OpKind kind = kind_of(node.op);
    if (node.op == Op::kInput || node.op == Op::kPacked || node.op == Op::kUnpacked ||
        is_routine(node.op) || kind == OpKind::kResult || kind == OpKind::kReduce ||
        kind == OpKind::kScan || kind == OpKind::kWrite) {
      stored[id] = true;
    }
    for (int k = 0; is_routine(node.op) && k < std::ssize(node.operands); ++k) {
      stored[memory_source(graph, node, k)] = true;
    }
    if (const auto initial = initial_value(graph, node)) stored[*initial] = true;
  }
  return stored;
}

// How much of an operand a node reads. A matmul that unpacks it does far more work besides, so that
// does not count.
double share_read(const Graph& graph, const Node& node, NodeId operand, const Readers& own,
                  bool is_stored) {
  if (node.op == Op::kUnpacked || (!is_stored && own.count == 0)) return 0;
  if (node.op == Op::kGather && operand == node.operands[0]) return share_shown(graph, node);
  return node.op == Op::kView && !is_stored ? own.count * share_shown(graph, node) : 1;
}

// As `select_pieces` writes them.
bool chooses_piece(const Graph& graph, const Node& node) {
  if (node.op != Op::kWhere || graph[node.operands[0]].op != Op::kEq) return false;
  const Node& number = graph[graph[node.operands[0]].operands[0]];
  return number.op == Op::kView && graph[number.operands[0]].op == Op::kIota &&
         graph[number.operands[0]].element_count().hint() <= kMaxPieces;
}

// A view does no work of its own, so its readers count as its source's.
std::vector<Readers> find_readers(const Graph& graph, const std::vector<bool>& stored) {
  std::vector<Readers> readers(graph.nodes.size());
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph[id];
    const Readers& own = readers[id];
    const bool forwards = node.op == Op::kView && !stored[id];
    for (const NodeId operand : distinct(node.operands)) {
      Readers& theirs = readers[operand];
      const int64_t repeats =
          node.element_count().hint() / std::max<int64_t>(graph[operand].element_count().hint(), 1);
      const bool looks_up = node.op == Op::kGather && operand == node.operands[0];
      theirs.count += share_read(graph, node, operand, own, stored[id]);
      theirs.repeat_elements |=
          (forwards && own.repeat_elements) ||
          (is_broadcast(graph, node) && (!own.is_piece || repeats > kMaxPieces)) ||
          (looks_up && share_shown(graph, node) >= kMaxShareLookedUp);
      theirs.is_term |= node.op == Op::kDot;
      theirs.is_factor |= node.op == Op::kMul && own.is_term;
      theirs.repeat_in_dot |= forwards && own.is_factor && repeats >= kMinReadsToPrepare;
      theirs.is_piece |= chooses_piece(graph, node);
    }
  }
  return readers;
}

bool is_worth_storing(const Node& node, const Readers& readers, const Expense& expense) {
  if (node.op == Op::kPatches) return false;
  if (expense.nodes > kMaxInlinedNodes || expense.index_copies > kMaxIndexCopies) return true;
  if (node.op == Op::kView) return false;
  if (node.op == Op::kAdd && expense.temporaries > kMaxLargeTemporaries) return true;
  // A single element is computed outside every loop, so broadcasting it repeats nothing.
  const int most = readers.repeat_in_dot ? 0 : kMaxBroadcastCost;
  if (readers.repeat_elements && expense.cost > most && !node.element_count().is(1)) {
    return true;
  }
  return readers.count > kAboutOnce &&
         (expense.cost > kMaxRepeatedCost || expense.loads > kMaxRepeatedLoads);
}

// `u[1:] = u[:-1] * 2` cannot be written straight into u. Storing the new part first costs that
// part, where writing to a copy of u would cost all of u.
bool reads_what_it_overwrites(const Graph& graph, const std::vector<bool>& stored, NodeId id) {
  const std::optional<NodeId> initial = initial_value(graph, graph[id]);
  if (!initial) return false;
  const std::optional<Step> step =
      build_group_kernel(graph, stored, {Space::of(graph, id), {id}, {id}});
  return step && !can_overwrite(*step, *initial, id);
}

}  // namespace

bool is_large_temporary(const Node& node) {
  constexpr int64_t kLargeBytes = int64_t{1} << 20;
  return node.op != Op::kInput && bytes_of(node) >= kLargeBytes;
}

std::vector<bool> choose_stored(const Graph& graph) {
  std::vector<bool> stored = must_be_stored(graph);
  const std::vector<Readers> readers = find_readers(graph, stored);
  std::vector<Expense> expenses(graph.nodes.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (reads_what_it_overwrites(graph, stored, id)) stored[node.operands.back()] = true;
    Expense& expense = expenses[id];
    expense = {.cost = op_def(node.op).cost, .nodes = 1};
    for (const NodeId operand : distinct(node.operands)) {
      expense.cost += expenses[operand].cost;
      expense.nodes += expenses[operand].nodes;
      expense.loads += is_broadcast(graph, node) ? 0 : expenses[operand].loads;
      expense.temporaries += is_broadcast(graph, node) ? 0 : expenses[operand].temporaries;
      expense.index_copies = std::max(expense.index_copies, expenses[operand].index_copies);
    }
    if (node.op == Op::kView) expense.index_copies *= runs_of_dims(node.window);
    if (is_worth_storing(node, readers[id], expense)) stored[id] = true;
    if (stored[id])
      expense = {.nodes = 1, .loads = 1, .temporaries = int{is_large_temporary(node)}};
  }
  return stored;
}

}  // namespace weft
