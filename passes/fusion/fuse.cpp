#include "passes/fusion/fuse.h"

#include <algorithm>
#include <iterator>
#include <ranges>

#include "ir/text/graph_text.h"
#include "ir/text/text_reader.h"
#include "passes/fusion/choose_stored.h"
#include "passes/fusion/memory_source.h"
#include "passes/fusion/order_groups.h"
#include "passes/fusion/repeat_work.h"
#include "passes/fusion/split_reduction.h"
#include "support/check.h"

namespace weft {
namespace {

// Keeps compile time and register pressure in bounds.
constexpr int kMaxKernelInstructions = 400;
// How many of a node's latest producers are tried, and how many earlier readers of each as
// siblings. It keeps the pass near linear.
constexpr int kProducersTried = 12;
constexpr int kSiblingsTried = 4;
// Each write is a stream through memory, and a core follows only so many.
constexpr size_t kMaxWritesTogether = 4;
// A group this many times the size of another is not built whole to try the two together.
constexpr int kLopsided = 3;
constexpr int kNoGroup = -1;

// What is remembered of a group's kernel.
struct Outline {
  int size = 0;                      // No fewer than its instructions.
  bool is_split = false;             // Whether its reductions are best split.
  std::optional<Obstacle> obstacle;  // If there can be no such kernel.
};

Outline outline_of(const Step& step) {
  const auto& kernel = std::get<Kernel>(step.work);
  return {kernel.size(), !kernel.is_ordered() && choose_pieces(kernel) > 1};
}

class Grouper {
 public:
  Grouper(const Graph& graph, const std::vector<bool>& stored, Obstacles& obstacles)
      : graph_(graph),
        stored_(stored),
        obstacles_(obstacles),
        group_of_(graph.nodes.size(), kNoGroup),
        readers_(graph.nodes.size()),
        use_counts_(graph.nodes.size()) {
    for (const NodeId output : graph.outputs) ++use_counts_[output];
    for (const Node& node : graph.nodes) {
      for (const NodeId operand : node.operands) ++use_counts_[operand];
    }
  }

  // Takes stored nodes in graph order.
  void add(NodeId id) {
    if (graph_[id].op == Op::kResult) {
      join_call(id);
      return;
    }
    group_of_[id] = static_cast<int>(groups_.size());
    Group alone{Space::of(graph_, id), {id}, {id}};
    const std::optional<Step> step =
        is_routine(graph_[id].op) ? std::nullopt : build_group_kernel(graph_, stored_, alone);
    const std::set<NodeId> reads = reads_of(id, step);
    groups_.push_back({std::move(alone), reads});
    outlines_.push_back(step ? outline_of(*step) : Outline{});
    if (continues_writes(id)) try_merge(id, graph_[id].operands[0]);
    if (!can_share_kernel(id)) return;
    int tried = 0;
    for (const NodeId producer : reads | std::views::reverse) {
      if (can_share_kernel(producer) && tried++ < kProducersTried) try_merge(id, producer);
    }
    for (const NodeId read : reads) {
      if (!identical(graph_[read].element_count(), Space::of(graph_, id).count())) continue;
      std::vector<NodeId>& siblings = readers_[read];
      for (const NodeId sibling : siblings) try_merge(id, sibling);
      siblings.insert(siblings.begin(), id);
      if (siblings.size() > kSiblingsTried) siblings.pop_back();
    }
  }

  std::vector<GroupWithReads> finish() && {
    std::erase_if(groups_, [](const auto& entry) { return entry.group.members.empty(); });
    std::set<NodeId> needed(graph_.outputs.begin(), graph_.outputs.end());
    for (const auto& entry : groups_) needed.insert(entry.reads.begin(), entry.reads.end());
    for (auto& entry : groups_) {
      std::erase_if(entry.group.writes, [&](NodeId id) { return !needed.contains(id); });
    }
    return std::move(groups_);
  }

 private:
  void join_call(NodeId result) {
    group_of_[result] = group_of_[graph_[result].operands[0]];
    Group& group = groups_[group_of_[result]].group;
    group.members.push_back(result);
    group.writes.push_back(result);
  }

  bool can_share_kernel(NodeId id) const {
    const Op op = graph_[id].op;
    return group_of_[id] != kNoGroup && !is_routine(op) && op != Op::kResult &&
           op != Op::kUnpacked && kind_of(op) != OpKind::kWrite;
  }

  // Updates that fill separate parts of fresh memory can do so in one kernel. So the equal pieces
  // of a `cat` are computed together.
  bool continues_writes(NodeId id) const {
    if (graph_[id].op != Op::kUpdate) return false;
    const NodeId before = graph_[id].operands[0];
    if (graph_[before].op != Op::kUpdate || use_counts_[before] != 1) return false;
    const std::vector<NodeId>& earlier = groups_[group_of_[before]].group.members;
    return earlier.size() < kMaxWritesTogether && !initial_value(graph_, graph_[earlier[0]]) &&
           std::ranges::all_of(
               earlier,
               [&](NodeId member) {
                 return are_side_by_side(graph_[member].window, graph_[id].window);
               });
  }

  std::set<NodeId> reads_of(NodeId id, const std::optional<Step>& step) const {
    const Node& node = graph_[id];
    std::set<NodeId> reads;
    if (is_routine(node.op)) {
      for (int k = 0; k < std::ssize(node.operands); ++k) {
        const NodeId source = memory_source(graph_, node, k);
        if (graph_[source].element_count() != 0) reads.insert(source);
      }
      return reads;
    }
    WEFT_ASSERT(step.has_value(), "%{} cannot be computed alone:\n{}", id, graph_);
    for (const Pointer& pointer : step->pointers) {
      if (!pointer.written) reads.insert(pointer.buffer);
    }
    if (const auto initial = initial_value(graph_, node)) reads.insert(*initial);
    return reads;
  }

  // Whether `reader` needs `source` by way of a third group, which merging them would make a cycle.
  bool needs_indirectly(int reader, int source) const {
    std::vector<bool> seen(groups_.size());
    std::vector<int> worklist{reader};
    while (!worklist.empty()) {
      const int group = worklist.back();
      worklist.pop_back();
      for (const NodeId read : groups_[group].reads) {
        const int next = group_of_[read];
        if (next == source && group != reader) return true;
        if (next == kNoGroup || next == source || seen[next]) continue;
        seen[next] = true;
        worklist.push_back(next);
      }
    }
    return false;
  }

  Outline try_kernel(const Group& group) const {
    const std::optional<Step> step = build_group_kernel(graph_, stored_, group);
    if (!step) return {.obstacle = Obstacle::kOtherPlaces};
    const Outline outline = outline_of(*step);
    if (outline.size > kMaxKernelInstructions) return {.obstacle = Obstacle::kTooLarge};
    if (outline.is_split && !can_split_reduction(std::get<Kernel>(step->work)))
      return {.obstacle = Obstacle::kSplitReduction};
    return outline;
  }

  // Building a large kernel again for each newcomer would take quadratic time. It is usually enough
  // to build the small group with the members that it reads.
  Outline try_kernel(const Group& merged, int small, int large) const {
    const GroupWithReads& few = groups_[small];
    const GroupWithReads& many = groups_[large];
    const int size = outlines_[small].size + outlines_[large].size;
    const auto is_read = [&](NodeId member) { return many.reads.contains(member); };
    const bool is_lopsided = kLopsided * outlines_[small].size < outlines_[large].size;
    if (is_lopsided && size > kMaxKernelInstructions) return {.obstacle = Obstacle::kTooLarge};
    if (!is_lopsided || outlines_[large].is_split ||
        many.group.space.reduces() != merged.space.reduces() ||
        std::ranges::any_of(few.group.members, is_read)) {
      return try_kernel(merged);
    }
    Group part{.space = merged.space};
    std::ranges::copy_if(merged.members, std::back_inserter(part.members), [&](NodeId member) {
      return group_of_[member] == small || few.reads.contains(member);
    });
    part.writes = part.members;
    const Outline outline = try_kernel(part);
    return outline.is_split ? try_kernel(merged)
                            : Outline{.size = size, .obstacle = outline.obstacle};
  }

  // Merging must not undo the cuts that `choose_stored` made in a long sum.
  bool reads_too_many_temporaries(int a, int b) const {
    const auto counts = [&](NodeId read) {
      return group_of_[read] != a && group_of_[read] != b && is_large_temporary(graph_[read]);
    };
    const auto is_new = [&](NodeId read) {
      return counts(read) && !groups_[a].reads.contains(read);
    };
    const int64_t added = std::ranges::count_if(groups_[b].reads, is_new);
    return added > 0 &&
           added + std::ranges::count_if(groups_[a].reads, counts) > 2 * kMaxLargeTemporaries;
  }

  void try_merge(NodeId id, NodeId other) {
    if (const std::optional<Obstacle> obstacle = merge(id, other))
      obstacles_[{id, other}] = *obstacle;
  }

  std::optional<Obstacle> merge(NodeId id, NodeId other) {
    const int into = group_of_[id];
    const int from = group_of_[other];
    if (from == into) return std::nullopt;
    const std::optional<Space> space = groups_[into].group.space.join(groups_[from].group.space);
    if (!space) return Obstacle::kOtherLoops;
    if (reads_too_many_temporaries(into, from)) return Obstacle::kTooLarge;
    Group merged{.space = *space};
    std::ranges::merge(groups_[into].group.members, groups_[from].group.members,
                       std::back_inserter(merged.members));
    merged.writes = merged.members;
    const bool is_smaller = outlines_[into].size < outlines_[from].size;
    const Outline outline = try_kernel(merged, is_smaller ? into : from, is_smaller ? from : into);
    if (outline.obstacle) return outline.obstacle;
    if (needs_indirectly(into, from) || needs_indirectly(from, into)) return Obstacle::kCycle;
    outlines_[into] = outline;
    groups_[into].reads.merge(groups_[from].reads);
    for (const NodeId member : merged.members) {
      group_of_[member] = into;
      groups_[into].reads.erase(member);
    }
    groups_[into].group = std::move(merged);
    groups_[from] = {};
    return std::nullopt;
  }

  const Graph& graph_;
  const std::vector<bool>& stored_;
  Obstacles& obstacles_;
  std::vector<GroupWithReads> groups_;
  std::vector<Outline> outlines_;
  std::vector<int> group_of_;
  std::vector<std::vector<NodeId>> readers_;  // The latest few of each node, newest first.
  std::vector<int> use_counts_;
};

}  // namespace

std::set<NodeId> computed_in(const FusedGraph& fused, const Group& group) {
  std::set<NodeId> nodes(group.members.begin(), group.members.end());
  std::vector<NodeId> worklist = group.members;
  while (!worklist.empty()) {
    const Node& node = fused.graph[worklist.back()];
    worklist.pop_back();
    for (const NodeId operand : node.operands) {
      const bool is_loaded =
          fused.stored[operand] && std::ranges::count(group.repeats, operand) == 0;
      if (is_loaded || is_parameter(fused.graph[operand])) continue;
      if (nodes.insert(operand).second) worklist.push_back(operand);
    }
  }
  return nodes;
}

FusedGraph fuse(Graph graph) {
  std::vector<bool> stored = choose_stored(graph);
  Obstacles obstacles;
  Grouper grouper(graph, stored, obstacles);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (stored[id] && graph[id].op != Op::kInput && graph[id].element_count() != 0) grouper.add(id);
  }
  std::vector<GroupWithReads> groups = std::move(grouper).finish();
  repeat_work(graph, stored, groups);
  std::vector<Group> ordered = order_groups(graph, std::move(groups));
  return {std::move(graph), std::move(stored), std::move(ordered), std::move(obstacles)};
}

std::string to_string(const FusedGraph& fused) {
  const Graph& graph = fused.graph;
  std::string text = symbol_declarations_text(*graph.symbols);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (is_parameter(graph[id])) text += node_text(graph, id) + "\n";
  }
  for (size_t k = 0; k < fused.groups.size(); ++k) {
    text += fmt::format("kernel {} -> {} {{\n", k, names_text(fused.groups[k].writes));
    for (const NodeId id : computed_in(fused, fused.groups[k])) {
      text += "  " + node_text(graph, id) + "\n";
    }
    text += "}\n";
  }
  return text + "return " + names_text(graph.outputs) + "\n";
}

}  // namespace weft
