#include "passes/fusion/group_kernel.h"

#include <algorithm>
#include <map>

#include "passes/fusion/split_loops.h"
#include "support/check.h"

namespace weft {
namespace {

// A node's element at a row-major position.
using Element = std::pair<NodeId, Index>;

class KernelWriter {
 public:
  KernelWriter(const Graph& graph, const std::vector<bool>& stored, const Group& group)
      : graph_(graph), stored_(stored), group_(group) {
    kernel_.loops = group.space.loops();
  }

  std::optional<Step> write() && {
    std::vector<Instruction> writes;
    for (const NodeId member : group_.members) {
      std::optional<Instruction> write = compute_member(member);
      if (!write) return std::nullopt;
      // Updates in one group are of one buffer, which is the last one's.
      if (graph_[member].op == Op::kUpdate) write->argument = group_.members.back();
      if (std::ranges::count(group_.writes, write->argument) != 0)
        writes.push_back(std::move(*write));
    }
    kernel_.body.insert(kernel_.body.end(), writes.begin(), writes.end());
    kernel_ = split_loops(std::move(kernel_));
    bind_arguments();
    step_.work = std::move(kernel_);
    return std::move(step_);
  }

 private:
  // Computes a member, and returns the instruction that would write it.
  std::optional<Instruction> compute_member(NodeId id) {
    current_ = id;
    const Node& node = graph_[id];
    const OpKind kind = kind_of(node.op);
    const Space& space = group_.space;
    Index place = identical(node.element_count(), space.count()) ? space.position() : space.row();
    const bool folds = kind == OpKind::kReduce || kind == OpKind::kScan;
    const bool visits_operand = folds || kind == OpKind::kWrite;
    std::optional<int> result =
        visits_operand ? compute({node.operands.back(), space.position()}) : compute({id, place});
    if (!result) return std::nullopt;
    if (folds) {
      result = add({.op = node.op, .dtype = node.type.dtype, .operands = {*result}});
      known_[{id, place}] = *result;
    } else if (node.op == Op::kUpdate) {
      place = node.window.locate(space.position());
    } else if (is_scatter(node.op)) {
      const std::optional<int> chosen = compute({node.operands[1], space.position()});
      if (!chosen) return std::nullopt;
      place = indexed_place(node, space.position(), *chosen);
    }
    return Instruction{.op = is_scatter(node.op) ? Op::kAccumulate : Op::kStore,
                       .dtype = node.type.dtype,
                       .operands = {*result},
                       .index = place,
                       .argument = id,
                       .combiner = is_scatter(node.op) ? combiner_of(node.op) : Op::kStore};
  }

  std::optional<int> compute(const Element& wanted) {
    std::vector<Element> worklist{wanted};
    while (!worklist.empty()) {
      const Element element = worklist.back();
      if (known_.contains(element)) {
        worklist.pop_back();
      } else if (is_inlined(element.first)) {
        inline_element(element, worklist);
      } else if (std::ranges::binary_search(group_.members, element.first)) {
        return std::nullopt;
      } else {
        known_[element] = add({.op = Op::kLoad,
                               .dtype = graph_[element.first].type.dtype,
                               .index = element.second,
                               .argument = element.first});
      }
    }
    return known_.at(wanted);
  }

  // Making a constant again is cheaper than loading it, even if it is stored for another reader.
  bool is_inlined(NodeId id) const {
    if (kind_of(graph_[id].op) == OpKind::kSource) return graph_[id].op != Op::kInput;
    return id == current_ || !stored_[id] || std::ranges::count(group_.repeats, id) != 0;
  }

  // Makes the element known or, if it needs one that is not known yet, puts that on the worklist.
  void inline_element(const Element& element, std::vector<Element>& worklist) {
    const auto& [id, position] = element;
    const Node& node = graph_[id];
    std::vector<int> values;
    const auto fetch = [&](NodeId operand, const Index& place) {
      const auto found = known_.find({operand, place});
      if (found == known_.end()) {
        worklist.emplace_back(operand, place);
      } else {
        values.push_back(found->second);
      }
      return found != known_.end();
    };
    if (kind_of(node.op) == OpKind::kSource) {
      known_[element] = source(id, position);
    } else if (node.op == Op::kGather) {
      if (fetch(node.operands[1], position) &&
          fetch(node.operands[0], indexed_place(node, position, values[0]))) {
        known_[element] = values[1];
      }
    } else if (kind_of(node.op) == OpKind::kLayout) {
      if (fetch(node.operands[0], node.op == Op::kView ? node.window.locate(position) : position)) {
        known_[element] = values[0];
      }
    } else if (std::ranges::all_of(node.operands, [&](NodeId x) { return fetch(x, position); })) {
      known_[element] = add({.op = node.op, .dtype = node.type.dtype, .operands = values});
    }
  }

  int source(NodeId id, const Index& position) {
    const Node& node = graph_[id];
    if (node.op == Op::kIota) return add({.op = Op::kIota, .dtype = kInt64, .index = position});
    const auto [entry, is_new] = uniform_.try_emplace(id, kernel_.size());
    if (is_new && node.op == Op::kScalar) {
      add({.op = Op::kScalar, .dtype = node.type.dtype, .argument = id});
    } else if (is_new) {
      add({.op = Op::kConstant, .dtype = node.type.dtype, .literal = node.literal});
    }
    return entry->second;
  }

  // The place in a gather's or scatter's first operand that `position` of its index refers to.
  Index indexed_place(const Node& node, const Index& position, int chosen) const {
    const Shape& source = graph_[node.operands[0]].type.shape;
    std::vector<Index> coordinates = unflatten(position, graph_[node.operands[1]].type.shape);
    coordinates[node.dim()] = Index::value(chosen, source[node.dim()]);
    return flatten(coordinates, source);
  }

  int add(Instruction instruction) {
    kernel_.body.push_back(std::move(instruction));
    return kernel_.size() - 1;
  }

  // Numbers the kernel's arguments, and moves each access's offset out into its pointer.
  void bind_arguments() {
    for (Instruction& instruction : kernel_.body) {
      if (instruction.op == Op::kScalar) {
        step_.scalars.push_back(instruction.argument);
        instruction.argument = static_cast<int>(step_.scalars.size()) - 1;
      }
      if (kind_of(instruction.op) != OpKind::kMemory) continue;
      const Pointer pointer{instruction.argument, instruction.index.offset(), instruction.writes()};
      const auto same = std::ranges::find_if(step_.pointers, [&](const Pointer& other) {
        return other.buffer == pointer.buffer && other.written == pointer.written &&
               identical(other.offset, pointer.offset);
      });
      instruction.argument = static_cast<int>(same - step_.pointers.begin());
      instruction.index = instruction.index.without_offset();
      if (same == step_.pointers.end()) {
        step_.pointers.push_back(pointer);
        kernel_.buffers.push_back(instruction.dtype);
      }
    }
  }

  const Graph& graph_;
  const std::vector<bool>& stored_;
  const Group& group_;
  NodeId current_ = -1;
  Kernel kernel_;
  Step step_;
  std::map<Element, int> known_;
  std::map<NodeId, int> uniform_;
};

}  // namespace

std::optional<Step> build_group_kernel(const Graph& graph, const std::vector<bool>& stored,
                                       const Group& group) {
  return KernelWriter(graph, stored, group).write();
}

}  // namespace weft
