#include "runtime/inspect/explanation.h"

#include <algorithm>

#include "passes/program/step_cost.h"
#include "runtime/inspect/wording.h"
#include "runtime/plan/compiler.h"

namespace weft {
namespace {

using Part = Explanation::Part;
constexpr int kNone = -1;

// A node that the passes dropped goes with one of its readers.
std::vector<int> find_owners(const Graph& recorded, const Program& program) {
  std::vector<int> owners(recorded.nodes.size(), kNone);
  for (const Step& step : program.steps) {
    for (const int id : step.recorded) {
      if (owners[id] == kNone) owners[id] = step.group;
    }
  }
  std::vector<int> of_readers(owners.size(), kNone);
  for (NodeId id = recorded.size() - 1; id >= 0; --id) {
    if (owners[id] == kNone) owners[id] = of_readers[id];
    for (const NodeId operand : recorded[id].operands) {
      if (owners[id] != kNone) of_readers[operand] = owners[id];
    }
  }
  for (NodeId id = 0; id < recorded.size(); ++id) {
    if (owners[id] == kNone && !recorded[id].operands.empty())
      owners[id] = owners[recorded[id].operands[0]];
  }
  return owners;
}

// Eager mode stores each public op's result, and what no op can compute on the fly. A view is free.
bool is_stored_eagerly(const Node& node) {
  const OpKind kind = kind_of(node.op);
  if (kind == OpKind::kSource || kind == OpKind::kResult || node.op == Op::kView ||
      node.op == Op::kChecked)
    return false;
  return node.provenance.ends_op || (kind != OpKind::kElementwise && kind != OpKind::kLayout);
}

double eager_bytes_of(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const bool is_write = kind_of(node.op) == OpKind::kWrite;
  std::map<NodeId, int64_t> reached;  // With the most elements that are read of each.
  for (size_t k = is_write ? 1 : 0; k < node.operands.size(); ++k)
    reached[node.operands[k]] = INT64_MAX;
  auto bytes = static_cast<double>(bytes_of(is_write ? graph[node.operands.back()] : node));
  if (gives_tuple(node.op)) bytes = 0;
  for (const Type& part : node.type.parts)
    bytes += static_cast<double>(element_count(part.shape).hint() * byte_width(part.dtype));
  while (!reached.empty()) {
    const auto entry = reached.extract(std::prev(reached.end()));
    const Node& read = graph[entry.key()];
    const int64_t count = std::min(entry.mapped(), read.element_count().hint());
    if (read.op == Op::kInput || read.op == Op::kResult || is_stored_eagerly(read)) {
      bytes += static_cast<double>(count * byte_width(read.type.dtype));
      continue;
    }
    for (const NodeId operand : read.operands) reached[operand] = std::max(reached[operand], count);
  }
  return bytes;
}

std::string loops_text(const Space& space) {
  const int64_t rows = space.row_count().hint();
  return space.reduces()
             ? fmt::format("reduces {} to {}", count_text(space.count().hint(), "element"), rows)
             : fmt::format("goes over {}", count_text(rows, "element"));
}

std::string obstacle_text(Obstacle obstacle, const Group& writer, const Group& reader) {
  switch (obstacle) {
    case Obstacle::kOtherLoops:
      return loops_text(writer.space) == loops_text(reader.space)
                 ? "the two reduce along different dims"
                 : fmt::format("their loops differ: that {}, and this {}", loops_text(writer.space),
                               loops_text(reader.space));
    case Obstacle::kOtherPlaces:
      return "this reads it transposed, shifted or repeated, and so needs all of it first";
    case Obstacle::kTooLarge: return "together they would pass the limit on a kernel's size";
    case Obstacle::kSplitReduction:
      return "threads share that long reduction, so all must finish before it is used";
    case Obstacle::kCycle: break;
  }
  return "another kernel must run between them";
}

class Boundaries {
 public:
  explicit Boundaries(const Explanation& whole)
      : whole_(whole), fused_(whole.fused), graph_(fused_.graph) {
    for (int k = 0; k < std::ssize(fused_.groups); ++k) {
      for (const NodeId id : fused_.groups[k].members) groups_[id] = k;
    }
  }

  std::vector<Explanation::Boundary> of(int reader) const {
    const std::set<NodeId> own = computed_in(fused_, fused_.groups[reader]);
    std::set<NodeId> reads;
    for (const NodeId id : own)
      reads.insert(graph_[id].operands.begin(), graph_[id].operands.end());
    std::vector<Explanation::Boundary> found;
    for (const NodeId id : reads) {
      const auto writer = groups_.find(id);
      if (writer != groups_.end() && !own.contains(id) && kind_of(graph_[id].op) != OpKind::kSource)
        found.push_back({writer->second, id, reason(writer->second, reader, id)});
    }
    return found;
  }

 private:
  std::string reason(int writer, int reader, NodeId value) const {
    const Step& first = *whole_.parts[writer].steps.back();
    const Step& second = *whole_.parts[reader].steps.back();
    if (first.chain && first.chain == second.chain) {
      if (first.is_prologue) return "this is its prologue, and unpacks each block into the cache";
      return whole_.program.chains[*first.chain].has_epilogue
                 ? "this is its epilogue, and takes each strip while that is in cache"
                 : "the two run as one, on a few rows at a time, which stay in cache";
    }
    const Group& from = fused_.groups[writer];
    const Group& into = fused_.groups[reader];
    if (second.kernel() == nullptr)
      return fmt::format("a {} reads its operands from memory", step_name(second));
    if (first.kernel() == nullptr)
      return fmt::format(
          "a {} writes its result to memory, and this cannot follow it strip by strip",
          step_name(first));
    if (kind_of(graph_[value].op) == OpKind::kWrite)
      return "a write to part of a tensor ends its kernel";
    for (const NodeId member : into.members) {
      const auto found = fused_.obstacles.find({member, value});
      if (found != fused_.obstacles.end()) return obstacle_text(found->second, from, into);
    }
    if (kind_of(graph_[into.members.back()].op) == OpKind::kWrite)
      return "a write to part of a tensor takes in only cheap work that nothing else needs";
    return "fusion did not try the two together, as it tries only a node's latest producers";
  }

  const Explanation& whole_;
  const FusedGraph& fused_;
  const Graph& graph_;
  std::map<NodeId, int> groups_;
};

Graph renumbered(Graph graph) {
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    Node& node = graph.nodes[id];
    node.provenance.recorded = id;
    // An op whose result is not row-major ends in a view of its work.
    if (node.op == Op::kView)
      graph.nodes[node.operands[0]].provenance.ends_op |= node.provenance.ends_op;
  }
  return graph;
}

}  // namespace

Explanation::Explanation(Graph graph, DeviceType device)
    : recorded(renumbered(std::move(graph))),
      fused(fuse(optimize(recorded, platform_of(device)))),
      program(build_program(fused, device)),
      parts(fused.groups.size()) {
  std::vector<const Step*> launch;
  for (const Step& step : program.steps) {
    if (!step.chain || (!launch.empty() && launch.back()->chain != step.chain)) launch.clear();
    const double before = cost_of(program, launch, program.symbols->hints).bytes;
    launch.push_back(&step);
    parts[step.group].bytes += cost_of(program, launch, program.symbols->hints).bytes - before;
    parts[step.group].steps.push_back(&step);
  }
  std::vector<bool> survives(recorded.nodes.size());
  for (const Node& node : fused.graph.nodes) survives[node.provenance.recorded] = true;
  const std::vector<int> owners = find_owners(recorded, program);
  for (NodeId id = 0; id < recorded.size(); ++id) {
    if (owners[id] == kNone || is_parameter(recorded[id])) continue;
    Part& part = parts[owners[id]];
    part.recorded.push_back(id);
    if (recorded[id].op == Op::kContiguous && !survives[id]) part.removed_copies.push_back(id);
    if (!is_stored_eagerly(recorded[id])) continue;
    part.eager_bytes += eager_bytes_of(recorded, id);
    ++part.eager_kernels;
  }
  const Boundaries boundaries(*this);
  for (size_t k = 0; k < parts.size(); ++k)
    parts[k].boundaries = boundaries.of(static_cast<int>(k));
}

// A public op counts once, under its own name, however many nodes it recorded.
std::string Explanation::ops_text(const Part& part) const {
  std::vector<std::pair<std::string, int>> counts;
  for (const NodeId id : part.recorded) {
    const Node& node = recorded[id];
    const Origin* origin = node.provenance.origin;
    const bool is_public = origin != nullptr && !origin->op.empty();
    const bool does_work =
        kind_of(node.op) != OpKind::kSource && node.op != Op::kView && node.op != Op::kResult;
    if (!does_work) continue;
    std::string name = is_public ? escaped(origin->op) : to_string(node.op);
    if (is_public && origin->is_gradient) name += "'";
    auto entry = std::ranges::find(counts, name, &std::pair<std::string, int>::first);
    if (entry == counts.end()) entry = counts.emplace(entry, name, 0);
    entry->second += int{!is_public || (node.provenance.ends_op && !origin->is_gradient)};
  }
  if (counts.empty()) return part.boundaries.empty() ? "fill or copy" : "copy";
  return comma_separated(counts, [](const auto& entry) {
    return entry.second > 1 ? fmt::format("{} x{}", entry.first, entry.second) : entry.first;
  });
}

std::vector<const Origin*> Explanation::origins_of(const Part& part) const {
  std::vector<const Origin*> origins;
  origins.reserve(part.recorded.size());
  for (const NodeId id : part.recorded) origins.push_back(recorded[id].provenance.origin);
  return origins;
}

std::vector<std::string> Explanation::details(const Part& part) const {
  std::vector<std::string> lines;
  if (const std::string places = places_text(origins_of(part)); !places.empty())
    lines.push_back("at " + places);
  lines.push_back(fmt::format("moves {}, against {} in eager mode", bytes_text(part.bytes),
                              bytes_text(part.eager_bytes)));
  for (const NodeId copy : part.removed_copies)
    lines.push_back("removes a copy: " + value_text(recorded[copy]));
  if (part.steps[0]->recorded.empty())
    lines.emplace_back(
        "first copies the tensor that it writes to, whose old value is still needed");
  for (const auto& [from, value, reason] : part.boundaries) {
    const Node& node = fused.graph[value];
    const Node& original = recorded[node.provenance.recorded];
    const bool is_same = identical(original.element_count(), node.element_count());
    lines.push_back(fmt::format("reads {} of kernel {}: {}", value_text(is_same ? original : node),
                                from, reason));
  }
  return lines;
}

std::string Explanation::summary() const {
  if (parts.empty()) return "There is nothing to compute.";
  Part all;
  for (const Part& part : parts) {
    all.bytes += part.bytes;
    all.eager_bytes += part.eager_bytes;
    all.eager_kernels += part.eager_kernels;
  }
  return fmt::format("{} and {} moved, against {} and {} in eager mode.",
                     count_text(std::ssize(parts), "kernel"), bytes_text(all.bytes),
                     all.eager_kernels, bytes_text(all.eager_bytes));
}

std::string to_string(const Explanation& explanation) {
  std::string text = explanation.summary() + "\n";
  for (size_t k = 0; k < explanation.parts.size(); ++k) {
    text += fmt::format("\nkernel {}: {}\n", k, explanation.ops_text(explanation.parts[k]));
    for (const std::string& line : explanation.details(explanation.parts[k]))
      text += "  " + line + "\n";
  }
  std::map<std::string_view, std::vector<const Node*>> unasked;
  for (const Node& node : explanation.recorded.nodes) {
    if (node.provenance.cause != nullptr) unasked[node.provenance.cause].push_back(&node);
  }
  for (const auto& [cause, inputs] : unasked) {
    text += fmt::format("\n{}{} came from {}.\n", value_text(*inputs[0]),
                        inputs.size() > 1 ? fmt::format(", and {} more,", inputs.size() - 1) : "",
                        cause);
  }
  return text;
}

}  // namespace weft
