#include "tests/fuzz/kernels/compare.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/graph/builder.h"
#include "runtime/reference/interpreter.h"

namespace weft::fuzz {
namespace {

// In units of the dtype's epsilon. A maths function's covers weft's error and libm's together.
constexpr double kFunctionError = 6;
// A longer sum than this is added with more care.
constexpr double kLongSumError = 64;

struct Elements {
  ScalarType dtype;
  const BufferRef& buffer;

  Literal operator[](int64_t k) const { return load_element(buffer->data(), dtype, k); }
  double real(int64_t k) const { return convert((*this)[k], dtype, kFloat64).as<double>(); }
};

using Tolerance = std::function<double(int64_t)>;

void compare(const Graph& graph, NodeId id, const BufferRef& actual_buffer,
             const BufferRef& expected_buffer, std::string_view expecter,
             const Tolerance& tolerance = {}) {
  const ScalarType dtype = graph[id].type.dtype;
  const Elements actual{dtype, actual_buffer};
  const Elements expected{dtype, expected_buffer};
  const int64_t count = graph[id].element_count().hint();
  for (int64_t k = 0; k < count; ++k) {
    if (actual[k] == expected[k] || (std::isnan(actual.real(k)) && std::isnan(expected.real(k))))
      continue;
    const double allowed = tolerance ? tolerance(k) : NAN;
    WEFT_CHECK(allowed == INFINITY || std::abs(actual.real(k) - expected.real(k)) <= allowed,
               "element {} of %{} is {}, but {} gives {}", k, id, literal_text(actual[k], dtype),
               expecter, literal_text(expected[k], dtype));
  }
}

bool adds_terms(Op op) {
  return op == Op::kSum || op == Op::kDot || op == Op::kCumsum || op == Op::kMatmul;
}

double allowed_error(const Graph& graph, const Node& node) {
  if (kind_of(node.op) == OpKind::kElementwise) return kFunctionError;
  const Shape& shape = graph[node.operands[0]].type.shape;
  if (node.op == Op::kMatmul) return static_cast<double>(shape.back().hint());
  double terms = 1;
  for (size_t dim = 0; dim < shape.size(); ++dim)
    terms *= has_axis(node.axes, dim) ? static_cast<double>(shape[dim].hint()) : 1;
  return adds_terms(node.op) ? std::min(terms, kLongSumError) : terms;
}

// A sum's error is relative to the sum of its terms' magnitudes. If that overflows, then some order
// of adding them does, and any result will do.
template <typename T>
Tolerance tolerance_of(const Graph& graph, const Node& node, const BufferRef& scales) {
  return [&, error = allowed_error(graph, node)](int64_t k) {
    using Limits = std::numeric_limits<T>;
    const double scale = std::abs(Elements{node.type.dtype, scales}.real(k));
    if (std::isinf(scale) && !adds_terms(node.op)) return 0.0;
    return error * (scale * Limits::epsilon() + Limits::denorm_min());
  };
}

}  // namespace

std::vector<BufferRef> input_buffers(const Case& example) {
  std::vector<BufferRef> buffers;
  for (const std::string& bytes : example.inputs) {
    buffers.push_back(BufferRef::make(std::ssize(bytes)));
    std::ranges::copy(bytes, static_cast<char*>(buffers.back()->data()));
  }
  return buffers;
}

void compare_with_reference(const Case& example, std::span<const BufferRef> outputs) {
  const Graph& graph = example.graph;
  const std::vector<BufferRef> given = input_buffers(example);
  auto next_input = given.begin();
  auto next_output = graph.outputs.begin();
  std::vector<BufferRef> inputs;
  std::vector<NodeId> results;  // For each output, its value and the scale of its error.
  NodeId id = 0;
  Graph reference = rewrite(graph, [&](GraphBuilder& builder, Node node) {
    const Value value = builder.add(node);
    if (node.op == Op::kInput) inputs.push_back(*next_input++);
    const bool is_output = next_output != graph.outputs.end() && *next_output == id;
    ++id;
    if (!is_output) return value;
    const BufferRef& compiled = outputs[next_output++ - graph.outputs.begin()];
    results.insert(results.end(), 2, value.id);
    if (!is_approximate(node)) return value;
    if (adds_terms(node.op)) {
      for (NodeId& operand : node.operands) operand = apply(Op::kAbs, {builder.value(operand)}).id;
      results.back() = builder.add(node).id;
    }
    inputs.push_back(compiled);
    return builder.source(Op::kInput, node.type);
  });
  reference.outputs = results;

  const std::vector<BufferRef> expected = interpret(reference, inputs);
  for (size_t k = 0; k < outputs.size(); ++k) {
    const Node& node = graph[graph.outputs[k]];
    Tolerance tolerance;
    if (is_approximate(node)) {
      tolerance = node.type.dtype == kFloat32
                      ? tolerance_of<float>(graph, node, expected[2 * k + 1])
                      : tolerance_of<double>(graph, node, expected[2 * k + 1]);
    }
    compare(graph, graph.outputs[k], outputs[k], expected[2 * k], "the interpreter", tolerance);
  }
}

void compare_tiers(const Graph& graph, std::span<const BufferRef> quick,
                   std::span<const BufferRef> full) {
  for (size_t k = 0; k < graph.outputs.size(); ++k)
    compare(graph, graph.outputs[k], full[k], quick[k], "the quick tier");
}

}  // namespace weft::fuzz
