#include "passes/lower.h"

#include "ir/check.h"
#include "ir/graph_text.h"
#include "passes/fusion/choose_stored.h"
#include "passes/share_reduction.h"

namespace weft {
namespace {

// Like `build_group_kernel`, it numbers pointers by node.
Step matmul_step(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  Step step;
  std::vector<Window> windows;
  for (const NodeId operand : node.operands) {
    const Node& value = graph[operand];
    windows.push_back(value.op == Op::kView ? value.window : Window::dense(value.type.shape));
    step.pointers.push_back({matmul_source(graph, operand), windows.back().offset, false});
  }
  step.pointers.push_back({id, 0, true});
  const Shape& shape = node.type.shape;
  step.work = MatmulDef{.batch = Shape(shape.begin(), shape.end() - 2),
                        .m = shape[shape.size() - 2],
                        .n = shape.back(),
                        .k = windows[0].sizes.back(),
                        .a_strides = windows[0].strides,
                        .b_strides = windows[1].strides};
  return step;
}

class Lowering {
 public:
  explicit Lowering(const FusedGraph& fused)
      : fused_(fused), graph_(fused.graph), buffers_(graph_.nodes.size()) {
    program_.symbols = graph_.symbols;
    int inputs = 0;
    int scalars = 0;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      scalar_numbers_.push_back(graph_[id].op == Op::kScalar ? scalars++ : 0);
      if (graph_[id].op == Op::kInput) {
        BufferDef& buffer = program_.buffers[buffer_of(id)];
        buffer.input = inputs++;
        buffer.donated = graph_[id].donated;
      }
    }
  }

  Program run() && {
    for (const Group& group : fused_.groups) append(group);
    for (const NodeId output : graph_.outputs) program_.outputs.push_back(buffer_of(output));
    return std::move(program_);
  }

 private:
  void append(const Group& group) {
    const NodeId id = group.members[0];
    const Node& node = graph_[id];
    std::optional<Step> step = node.op == Op::kMatmul
                                   ? matmul_step(graph_, id)
                                   : build_group_kernel(graph_, fused_.stored, group);
    WEFT_ASSERT(step.has_value(), "the group of %{} cannot be lowered:\n{}", id, graph_);
    for (Pointer& pointer : step->pointers) pointer.buffer = buffer_of(pointer.buffer);
    for (int& scalar : step->scalars) scalar = scalar_numbers_[scalar];

    const bool writes_part = kind_of(node.op) == OpKind::kWrite;
    if (writes_part && graph_[node.operands[0]].op != Op::kEmpty) {
      const int initial = buffer_of(node.operands[0]);
      program_.buffers[buffer_of(id)].initial = initial;
    }
    if (const int pieces = writes_part ? 1 : group.space.pieces(); pieces > 1) {
      append_shared_reduction(program_, *step, pieces);
    } else {
      program_.steps.push_back(std::move(*step));
    }
  }

  int buffer_of(NodeId id) {
    std::optional<int>& buffer = buffers_[id];
    if (!buffer) buffer = program_.add_buffer({graph_[id].type.dtype, graph_[id].element_count()});
    return *buffer;
  }

  const FusedGraph& fused_;
  const Graph& graph_;
  std::vector<std::optional<int>> buffers_;
  std::vector<int> scalar_numbers_;
  Program program_;
};

}  // namespace

Program lower(const FusedGraph& fused) { return Lowering(fused).run(); }

}  // namespace weft
