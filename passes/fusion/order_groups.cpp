#include "passes/fusion/order_groups.h"

#include <algorithm>

#include "ir/check.h"
#include "passes/fusion/choose_stored.h"

namespace weft {
namespace {

// Smaller savings are not worth parting a kernel from the values that it finds in cache.
constexpr int64_t kMinBytesFreed = int64_t{256} << 10;

// The values whose memory the group may take over once nothing else reads them.
std::vector<NodeId> overwrite_candidates(const Graph& graph, const GroupWithReads& entry) {
  const Node& last = graph[entry.group.members.back()];
  if (is_routine(last.op)) return {};
  if (kind_of(last.op) == OpKind::kWrite)
    return {memory_source(graph, graph[entry.group.members[0]], 0)};
  std::vector<NodeId> candidates;
  for (const NodeId read : entry.reads) {
    if (graph[read].donated && identical(graph[read].element_count(), last.element_count())) {
      candidates.push_back(read);
    }
  }
  return candidates;
}

}  // namespace

std::vector<Group> order_groups(const Graph& graph, std::vector<GroupWithReads> groups) {
  std::ranges::sort(groups, {}, [](const auto& entry) { return entry.group.members.back(); });
  std::vector<std::set<size_t>> readers_left(graph.nodes.size());
  std::vector<int> missing(groups.size());
  std::set<size_t> ready;
  for (size_t k = 0; k < groups.size(); ++k) {
    for (const NodeId read : groups[k].reads) {
      readers_left[read].insert(k);
      if (graph[read].op != Op::kInput) ++missing[k];
    }
    if (missing[k] == 0) ready.insert(k);
  }

  const auto loses_nothing = [&](size_t k) {
    return std::ranges::all_of(overwrite_candidates(graph, groups[k]),
                               [&](NodeId value) { return readers_left[value].size() <= 1; });
  };
  const std::set<NodeId> outputs(graph.outputs.begin(), graph.outputs.end());
  const auto frees_memory = [&](size_t k) {
    int64_t freed = 0;
    for (const NodeId read : groups[k].reads) {
      if (readers_left[read].size() == 1 && graph[read].op != Op::kInput && !outputs.contains(read))
        freed += bytes_of(graph[read]);
    }
    for (const NodeId written : groups[k].group.writes) freed -= bytes_of(graph[written]);
    return freed >= kMinBytesFreed;
  };
  // A group comes to free memory when it gets ready, or when it is left as a value's last reader.
  std::set<size_t> urgent;
  const auto consider = [&](size_t k) {
    if (ready.contains(k) && loses_nothing(k) && frees_memory(k)) urgent.insert(k);
  };

  std::vector<Group> ordered;
  while (!ready.empty()) {
    const auto best =
        urgent.empty() ? std::ranges::find_if(ready, loses_nothing) : ready.find(*urgent.begin());
    const size_t next = ready.extract(best == ready.end() ? ready.begin() : best).value();
    urgent.erase(next);
    for (const NodeId read : groups[next].reads) {
      readers_left[read].erase(next);
      if (readers_left[read].size() == 1) consider(*readers_left[read].begin());
    }
    for (const NodeId member : groups[next].group.members) {
      for (const size_t reader : readers_left[member]) {
        if (--missing[reader] == 0) consider(*ready.insert(reader).first);
      }
    }
    ordered.push_back(std::move(groups[next].group));
  }
  WEFT_ASSERT(ordered.size() == groups.size(), "fusion made a cycle of kernels");
  return ordered;
}

}  // namespace weft
