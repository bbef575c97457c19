#include "passes/fusion/repeat_work.h"

#include <algorithm>
#include <map>

namespace weft {
namespace {

// Writing a vector to memory and reading it back takes about this many instructions' time...
constexpr int kMaxRepeatedCost = 2 * kPolynomialCost;
// ...unless the value is small enough to stay in a core's own cache.
constexpr int64_t kMinBytes = int64_t{1} << 20;
// The operands that a kernel starts to read are at most this share of the value: a row's maximum,
// say.
constexpr int64_t kNewReadsShare = 8;

class Repeater {
 public:
  Repeater(const Graph& graph, const std::vector<bool>& stored, std::vector<GroupWithReads>& groups)
      : graph_(graph), stored_(stored), outputs_(graph.outputs.begin(), graph.outputs.end()) {
    for (GroupWithReads& entry : groups) {
      for (const NodeId member : entry.group.members) producers_[member] = &entry.group;
      for (const NodeId read : entry.reads) readers_[read].push_back(&entry);
    }
    int routines = 0;
    for (const Node& node : graph.nodes)
      routines_until_.push_back(routines += int{is_routine(node.op)});
  }

  void run() {
    for (const auto& [id, producer] : producers_) {
      if (kind_of(graph_[id].op) == OpKind::kElementwise && bytes_of(graph_[id]) >= kMinBytes &&
          !outputs_.contains(id) && producer->writes.size() > 1) {
        try_repeating(id);
      }
    }
  }

 private:
  // Unless every reader repeats it, the value is stored anyway.
  void try_repeating(NodeId id) {
    std::vector<GroupWithReads> changed;
    for (const GroupWithReads* reader : readers_[id]) {
      std::optional<GroupWithReads> entry = repeating(*reader, id);
      if (!entry) return;
      changed.push_back(std::move(*entry));
    }
    std::erase(producers_.at(id)->writes, id);
    for (size_t k = 0; k < changed.size(); ++k) {
      GroupWithReads* reader = readers_[id][k];
      for (const NodeId read : changed[k].reads) {
        if (!reader->reads.contains(read)) add_reader(read, reader);
      }
      *reader = std::move(changed[k]);
    }
  }

  void add_reader(NodeId id, GroupWithReads* reader) {
    readers_[id].push_back(reader);
    const auto producer = producers_.find(id);
    if (producer != producers_.end() && std::ranges::count(producer->second->writes, id) == 0)
      producer->second->writes.push_back(id);
  }

  std::optional<GroupWithReads> repeating(const GroupWithReads& reader, NodeId id) const {
    const NodeId last = reader.group.members.back();
    if (is_routine(graph_[reader.group.members[0]].op) ||
        kind_of(graph_[last].op) == OpKind::kWrite ||
        routines_until_[last] == routines_until_[id]) {
      return std::nullopt;
    }
    GroupWithReads entry{reader.group};
    entry.group.repeats.push_back(id);
    const std::optional<Step> before = build_group_kernel(graph_, stored_, reader.group);
    const std::optional<Step> after = build_group_kernel(graph_, stored_, entry.group);
    if (!before || !after ||
        std::get<Kernel>(after->work).cost() >
            std::get<Kernel>(before->work).cost() + kMaxRepeatedCost) {
      return std::nullopt;
    }
    int64_t new_bytes = 0;
    for (const Pointer& pointer : after->pointers) {
      if (pointer.written || !entry.reads.insert(pointer.buffer).second) continue;
      if (!reader.reads.contains(pointer.buffer)) new_bytes += bytes_of(graph_[pointer.buffer]);
    }
    if (new_bytes > bytes_of(graph_[id]) / kNewReadsShare) return std::nullopt;
    return entry;
  }

  const Graph& graph_;
  const std::vector<bool>& stored_;
  std::set<NodeId> outputs_;
  std::map<NodeId, Group*> producers_;
  std::map<NodeId, std::vector<GroupWithReads*>> readers_;
  std::vector<int> routines_until_;
};

}  // namespace

void repeat_work(const Graph& graph, const std::vector<bool>& stored,
                 std::vector<GroupWithReads>& groups) {
  Repeater(graph, stored, groups).run();
}

}  // namespace weft
