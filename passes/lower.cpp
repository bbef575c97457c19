#include "passes/lower.h"

#include "ir/check.h"
#include "ir/graph_text.h"
#include "passes/fusion/choose_stored.h"
#include "passes/share_reduction.h"

namespace weft {
namespace {

Window window_of(const Node& operand) {
  return operand.op == Op::kView ? operand.window : Window::dense(operand.type.shape);
}

MatmulDef matmul_of(const Graph& graph, const Node& node) {
  const Shape& shape = node.type.shape;
  MatmulDef matmul{.batch = Shape(shape.begin(), shape.end() - 2),
                   .m = shape[shape.size() - 2],
                   .n = shape.back(),
                   .k = graph[node.operands[0]].type.shape.back()};
  for (int k = 0; k < 2; ++k) {
    const Window window = window_of(graph[operand_as_read(graph, node, k)]);
    Shape& strides = k == 0 ? matmul.a_strides : matmul.b_strides;
    strides = window.strides;
    if (const Node& operand = graph[node.operands[k]]; operand.op == Op::kPatches) {
      const int64_t batch_dims = std::ssize(matmul.batch);
      matmul.patches = {k, operand.slides, window.sizes[batch_dims],
                        Shape(strides.begin() + batch_dims, strides.end())};
      strides.resize(batch_dims);
      strides.resize(batch_dims + 2, 0);
    }
  }
  return matmul;
}

// Like `build_group_kernel`, it numbers pointers by node.
Step routine_step(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const Shape& shape = node.type.shape;
  Step step;
  for (int k = 0; k < std::ssize(node.operands); ++k) {
    const NodeId source = memory_source(graph, node, k);
    const NodeId read = operand_as_read(graph, node, k);
    step.pointers.push_back({source, source == read ? 0 : graph[read].window.offset});
  }
  step.pointers.push_back({id, 0, true});
  if (node.op == Op::kMatmul) {
    step.work = matmul_of(graph, node);
  } else {
    step.work = SortDef{.rows = element_count(Shape(shape.begin(), shape.end() - 1)),
                        .length = graph[node.operands[0]].type.shape.back(),
                        .count = shape.back(),
                        .largest = node.op == Op::kLargest};
  }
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
    for (int number = 0; number < std::ssize(fused_.groups); ++number) {
      const size_t first = program_.steps.size();
      append(fused_.groups[number]);
      std::set<int> recorded;
      for (const NodeId id : computed_in(fused_, fused_.groups[number]))
        recorded.insert(graph_[id].provenance.recorded);
      for (Step& step : std::span(program_.steps).subspan(first)) {
        step.group = number;
        step.recorded.assign(recorded.begin(), recorded.end());
      }
    }
    for (const NodeId output : graph_.outputs) program_.outputs.push_back(buffer_of(output));
    return std::move(program_);
  }

 private:
  void append(const Group& group) {
    const NodeId id = group.members[0];
    const Node& node = graph_[id];
    std::optional<Step> step = is_routine(node.op)
                                   ? routine_step(graph_, id)
                                   : build_group_kernel(graph_, fused_.stored, group);
    WEFT_ASSERT(step.has_value(), "the group of %{} cannot be lowered:\n{}", id, graph_);
    for (Pointer& pointer : step->pointers) pointer.buffer = buffer_of(pointer.buffer);
    for (int& scalar : step->scalars) scalar = scalar_numbers_[scalar];

    if (const auto source = initial_value(graph_, node)) {
      const int initial = buffer_of(*source);
      program_.buffers[buffer_of(id)].initial = initial;
    }
    const auto* kernel = std::get_if<Kernel>(&step->work);
    if (const int pieces =
            kernel != nullptr && can_share_reduction(*kernel) ? choose_pieces(*kernel) : 1;
        pieces > 1) {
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
