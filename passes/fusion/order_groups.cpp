#include "passes/fusion/order_groups.h"

#include <algorithm>

#include "passes/fusion/choose_stored.h"
#include "passes/fusion/memory_source.h"
#include "support/check.h"

namespace weft {
namespace {

// Smaller savings are not worth parting a kernel from the values that it finds in cache.
constexpr int64_t kMinBytesFreed = int64_t{256} << 10;

// The values whose memory the group may take over once nothing else reads them.
std::vector<NodeId> overwrite_candidates(const Graph& graph, const GroupWithReads& entry) {
  const Node& last = graph[entry.group.members.back()];
  if (is_routine(graph[entry.group.members[0]].op)) return {};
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

class Orderer {
 public:
  Orderer(const Graph& graph, std::vector<GroupWithReads> groups)
      : graph_(graph),
        groups_(std::move(groups)),
        outputs_(graph.outputs.begin(), graph.outputs.end()),
        readers_left_(graph.nodes.size()),
        missing_(groups_.size()) {
    for (size_t k = 0; k < groups_.size(); ++k) {
      for (const NodeId read : groups_[k].reads) {
        readers_left_[read].insert(k);
        if (graph[read].op != Op::kInput) ++missing_[k];
      }
      if (missing_[k] == 0) ready_.insert(k);
    }
  }

  std::vector<Group> run() && {
    std::vector<Group> ordered;
    while (!ready_.empty()) {
      const size_t next = choose();
      retire(next);
      ordered.push_back(std::move(groups_[next].group));
    }
    WEFT_ASSERT(ordered.size() == groups_.size(), "fusion made a cycle of kernels");
    return ordered;
  }

 private:
  bool loses_nothing(size_t k) const {
    return std::ranges::all_of(overwrite_candidates(graph_, groups_[k]),
                               [&](NodeId value) { return readers_left_[value].size() <= 1; });
  }

  bool frees_memory(size_t k) const {
    int64_t freed = 0;
    for (const NodeId read : groups_[k].reads) {
      if (readers_left_[read].size() == 1 && graph_[read].op != Op::kInput &&
          !outputs_.contains(read))
        freed += bytes_of(graph_[read]);
    }
    for (const NodeId written : groups_[k].group.writes) freed -= bytes_of(graph_[written]);
    return freed >= kMinBytesFreed;
  }

  size_t choose() const {
    if (!urgent_.empty()) return *urgent_.begin();
    const auto best = std::ranges::find_if(ready_, [&](size_t k) { return loses_nothing(k); });
    return *(best == ready_.end() ? ready_.begin() : best);
  }

  // A group comes to free memory when it gets ready, or when it is left as a value's last reader.
  void retire(size_t done) {
    const auto consider = [&](size_t k) {
      if (ready_.contains(k) && loses_nothing(k) && frees_memory(k)) urgent_.insert(k);
    };
    ready_.erase(done);
    urgent_.erase(done);
    for (const NodeId read : groups_[done].reads) {
      readers_left_[read].erase(done);
      if (readers_left_[read].size() == 1) consider(*readers_left_[read].begin());
    }
    for (const NodeId member : groups_[done].group.members) {
      for (const size_t reader : readers_left_[member]) {
        if (--missing_[reader] == 0) consider(*ready_.insert(reader).first);
      }
    }
  }

  const Graph& graph_;
  std::vector<GroupWithReads> groups_;
  std::set<NodeId> outputs_;
  std::vector<std::set<size_t>> readers_left_;
  std::vector<int> missing_;
  std::set<size_t> ready_;
  std::set<size_t> urgent_;
};

}  // namespace

std::vector<Group> order_groups(const Graph& graph, std::vector<GroupWithReads> groups) {
  std::ranges::sort(groups, {}, [](const auto& entry) { return entry.group.members.back(); });
  return Orderer(graph, std::move(groups)).run();
}

}  // namespace weft
