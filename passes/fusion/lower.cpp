#include "passes/fusion/lower.h"

#include <algorithm>
#include "ir/text/graph_text.h"
#include "passes/fusion/memory_source.h"
#include "passes/fusion/split_reduction.h"
#include "support/check.h"

namespace weft {
namespace {

// The buffers that the routine reads are numbered by node, as in `build_group_kernel`.
Step call_step(const Graph& graph, const Node& node) {
  Call call = dense_call(graph, node);
  Step step;
  for (int k = 0; k < std::ssize(node.operands); ++k) {
    const NodeId source = memory_source(graph, node, k);
    const NodeId read = operand_as_read(graph, node, k);
    const Window window =
        source == read ? Window::dense(graph[read].type.shape) : graph[read].window;
    Call::Argument& argument = call.operands[k];
    argument = {graph[read].type.dtype, window.sizes, window.strides, argument.conv_dims};
    if (const Node* patches = patches_under(graph, node.operands[k])) {
      argument.conv_dims = patches->conv_dims;
      argument.is_transposed = patches != &graph[node.operands[k]];
    }
    step.pointers.push_back({source, window.offset});
  }
  step.work = std::move(call);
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
                                   ? call_step(graph_, node)
                                   : build_group_kernel(graph_, fused_.stored, group);
    WEFT_ASSERT(step.has_value(), "the group of %{} cannot be lowered:\n{}", id, graph_);
    for (Pointer& pointer : step->pointers) pointer.buffer = buffer_of(pointer.buffer);
    for (int& scalar : step->scalars) scalar = scalar_numbers_[scalar];
    if (is_routine(node.op)) add_results(*step, group);
    step->is_prologue = node.op == Op::kUnpacked;

    if (const auto source = initial_value(graph_, node)) {
      const int initial = buffer_of(*source);
      program_.buffers[buffer_of(id)].initial = initial;
    }
    const Kernel* kernel = step->kernel();
    if (const int pieces =
            kernel != nullptr && can_split_reduction(*kernel) ? choose_pieces(*kernel) : 1;
        pieces > 1) {
      append_split_reduction(program_, *step, pieces);
    } else {
      program_.steps.push_back(std::move(*step));
    }
  }

  // A routine writes all its results, so one that nothing reads gets a buffer too.
  void add_results(Step& step, const Group& group) {
    const Node& node = graph_[group.members[0]];
    if (!gives_tuple(node.op)) step.pointers.push_back({buffer_of(group.members[0]), 0, true});
    for (int k = 0; k < std::ssize(node.type.parts); ++k) {
      const auto taken = std::ranges::find_if(group.members, [&](NodeId id) {
        return graph_[id].op == Op::kResult && graph_[id].result.value == k;
      });
      const Type& type = node.type.parts[k];
      const int buffer = taken != group.members.end()
                             ? buffer_of(*taken)
                             : program_.add_buffer({type.dtype, element_count(type.shape)});
      step.pointers.push_back({buffer, 0, true});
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
