#include "tools/run_graph.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "frontend/io/elements.h"
#include "ir/text/graph_text.h"
#include "runtime/inspect/wording.h"
#include "runtime/plan/plan.h"
#include "runtime/reference/interpreter.h"
#include "runtime/trace/pending.h"
#include "weft/functions.h"
#include "weft/serialize.h"

namespace weft {
namespace {

using Buffers = std::vector<BufferRef>;

std::string name_of(const Graph& graph, NodeId id) {
  const Origin* origin = graph[id].provenance.origin;
  return origin != nullptr && !origin->name.empty() ? origin->name : fmt::format("%{}", id);
}

Tensor random_input(const Type& type) {
  const Dims sizes = hints(type.shape);
  if (type.dtype == kBool) return rand(sizes) < 0.5;
  return isFloatingType(type.dtype) ? randn(sizes, type.dtype) : randint(1, 10, sizes, type.dtype);
}

// Copies, since a plan may overwrite its inputs.
Buffers buffers_of(TensorList inputs) {
  Buffers buffers;
  for (const Tensor& input : inputs) {
    const io::Bytes held(input);
    const std::string_view bytes = held.view();
    std::ranges::copy(bytes, static_cast<char*>(
                                 buffers.emplace_back(BufferRef::make(std::ssize(bytes)))->data()));
  }
  return buffers;
}

Buffers run_plan(const Graph& graph, TensorList inputs) {
  std::vector<Literal> scalars;
  for (const Node& node : graph.nodes) {
    if (node.op == Op::kScalar) scalars.push_back(node.literal);
  }
  return Plan(build_program(graph), kCPU).run({buffers_of(inputs), scalars, graph.symbols->hints});
}

// Sums may be taken in another order, and a rounding then carries on through the graph.
double usual_tolerance(const Graph& graph) {
  double tolerance = 1e-9;
  for (const Node& node : graph.nodes) {
    if (node.type.dtype == kFloat32) tolerance = std::max(tolerance, 1e-4);
    if (isReducedFloatingType(node.type.dtype)) tolerance = 2e-2;
  }
  return tolerance;
}

std::optional<std::string> first_difference(const Node& node, const void* before, const void* after,
                                            double tolerance) {
  const ScalarType dtype = node.type.dtype;
  const auto real = [&](const void* data, int64_t k) {
    return convert(load_element(data, dtype, k), dtype, kFloat64).as<double>();
  };
  const int64_t count = node.element_count().hint();
  double largest = 0;
  for (int64_t k = 0; k < count; ++k)
    largest =
        std::isfinite(real(before, k)) ? std::max(largest, std::abs(real(before, k))) : largest;
  for (int64_t k = 0; k < count; ++k) {
    const Literal was = load_element(before, dtype, k);
    const Literal is = load_element(after, dtype, k);
    const bool is_close = isFloatingType(dtype) &&
                          (std::abs(real(before, k) - real(after, k)) <= tolerance * largest ||
                           (std::isnan(real(before, k)) && std::isnan(real(after, k))));
    if (was != is && !is_close)
      return fmt::format("element {} was {}, and is {}", k, literal_text(was, dtype),
                         literal_text(is, dtype));
  }
  return std::nullopt;
}

// As a program would record it. A check has no message here, and its witness is an output anyway.
void record_and_run(const Graph& graph, const Buffers& inputs) {
  std::vector<int> readers(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    for (const NodeId operand : node.operands) ++readers[operand];
  }
  for (const NodeId output : graph.outputs) ++readers[output];
  std::vector<NodeRef> values;
  values.reserve(graph.nodes.size());
  std::map<NodeId, NodeRefs> tuples;
  auto input = inputs.begin();
  for (const Node& node : graph.nodes) {
    NodeRefs operands;
    for (const NodeId id : node.operands)
      operands.push_back(--readers[id] == 0 ? std::move(values[id]) : values[id]);
    if (node.op == Op::kInput) {
      values.push_back(evaluated_node(node.type.dtype, hints(node.type.shape), *input++));
    } else if (gives_tuple(node.op)) {
      tuples[static_cast<NodeId>(values.size())] =
          record_tuple(to_operation(node), std::move(operands), node.type.parts);
      values.emplace_back();
      continue;
    } else if (node.op == Op::kResult) {
      values.push_back(tuples[node.operands[0]][node.result.value]);
    } else {
      values.push_back(node.op == Op::kChecked ? operands[0]
                                               : record(to_operation(node), std::move(operands)));
    }
    if (current_mode() == Mode::kEager && kind_of(node.op) != OpKind::kSource &&
        node.op != Op::kView)
      evaluate({values.back()}, "the mode");
  }
  std::vector<NodeRef> outputs;
  outputs.reserve(graph.outputs.size());
  for (const NodeId output : graph.outputs) outputs.push_back(values[output]);
  evaluate(outputs, "eval()");
}

}  // namespace

std::vector<Tensor> load_inputs(const Graph& graph, const std::vector<std::string>& files) {
  std::vector<NodeId> ids;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == Op::kInput) ids.push_back(id);
  }
  std::vector<Tensor> inputs(ids.size());
  const auto give = [&](const std::string& file, const std::string& name, const Tensor& tensor,
                        bool by_name) {
    size_t k = 0;
    while (k < ids.size() && (inputs[k].defined() || (by_name && name_of(graph, ids[k]) != name)))
      ++k;
    if (k == ids.size()) return false;
    const Node& node = graph[ids[k]];
    inputs[k] = tensor.is_complex() ? view_as_real(tensor) : tensor;
    WEFT_CHECK(inputs[k].scalar_type() == node.type.dtype &&
                   inputs[k].numel() == node.element_count().hint(),
               "{}: {} is {} of shape {}, but the input {} is {} of shape {}", file,
               io::in_quotes(name), tensor.scalar_type(), tensor.sizes(),
               escaped(name_of(graph, ids[k])), node.type.dtype,
               IntArrayRef(hints(node.type.shape)));
    return true;
  };
  std::vector<std::tuple<std::string, std::string, Tensor>> unnamed;
  for (const std::string& file : files) {
    for (const auto& [name, tensor] : load(file).tensors) {
      if (!give(file, name, tensor, true)) unnamed.emplace_back(file, name, tensor);
    }
  }
  for (const auto& [file, name, tensor] : unnamed) {
    WEFT_CHECK(give(file, name, tensor, false), "{}: the graph has {}, and none is left for {}",
               file, count_text(std::ssize(ids), "input"), io::in_quotes(name));
  }
  for (size_t k = 0; k < ids.size(); ++k) {
    if (!inputs[k].defined()) inputs[k] = random_input(graph[ids[k]].type);
  }
  return inputs;
}

TensorMap run_compiled(const Graph& graph, TensorList inputs) {
  TensorMap outputs;
  for (const BufferRef& buffer : run_plan(graph, inputs)) {
    const NodeId id = graph.outputs[outputs.size()];
    std::string name = name_of(graph, id);
    while (outputs.contains(name)) name += fmt::format("#{}", outputs.size());
    outputs.insert(name, io::tensor_in(buffer, graph[id].type.dtype, hints(graph[id].type.shape)));
  }
  return outputs;
}

std::optional<std::string> find_change(const Graph& graph, std::span<const GraphPass> passes,
                                       TensorList inputs, std::optional<double> tolerance) {
  const Buffers given = buffers_of(inputs);
  const Buffers expected = interpret(graph, given);
  const auto compare = [&](std::string_view step,
                           const Buffers& results) -> std::optional<std::string> {
    for (size_t k = 0; k < expected.size(); ++k) {
      const NodeId id = graph.outputs[k];
      if (const auto difference =
              first_difference(graph[id], expected[k]->data(), results[k]->data(),
                               tolerance.value_or(usual_tolerance(graph))))
        return fmt::format("{} changed the output {}: {}", step, escaped(name_of(graph, id)),
                           *difference);
    }
    return std::nullopt;
  };
  Graph current = graph;
  for (const GraphPass& pass : passes) {
    Graph next = pass.run(current);
    verify(next);
    const bool is_same = to_string(next) == to_string(current);
    current = std::move(next);
    if (auto change =
            is_same ? std::nullopt
                    : compare(fmt::format("the pass {}", pass.name), interpret(current, given)))
      return change;
  }
  return compare("fusion or code generation", run_plan(graph, inputs));
}

BenchmarkResult time_graph(const Graph& graph, TensorList inputs) {
  const Buffers given = buffers_of(inputs);
  return benchmark([&] {
    record_and_run(graph, given);
    return std::vector<Tensor>();
  });
}

}  // namespace weft
