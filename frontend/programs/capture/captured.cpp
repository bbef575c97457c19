#include "frontend/programs/capture/captured.h"

#include "frontend/ops/arguments.h"
#include "frontend/ops/run_op.h"
#include "frontend/programs/capture/generalize.h"
#include "frontend/programs/capture/sizes.h"
#include "frontend/tensor/tensor_impl.h"
#include "weft/autograd.h"

namespace weft {
namespace {

// A name is for a tensor that is all of its storage. Any other is numbered.
TensorMap with_names(const std::vector<Tensor>& state, const TensorMap& names) {
  std::map<const TraceNode*, const TensorMap::Item*> known;
  for (const TensorMap::Item& item : names) {
    const TensorImpl& impl = impl_of(*item);
    if (item->is_contiguous() && item->numel() == impl.storage->numel() &&
        impl.dtype == impl.storage->dtype())
      known.emplace(impl.storage->value().get(), &item);
  }
  TensorMap named;
  for (const Tensor& tensor : state) {
    const auto found = known.find(impl_of(tensor).storage->value().get());
    if (found == known.end()) {
      named.insert(fmt::format("unnamed.{}", named.size()), tensor);
    } else {
      named.insert(found->second->key(),
                   make_alias(tensor, layout_of(found->second->value()), tensor.scalar_type()));
    }
  }
  return named;
}

std::shared_ptr<Captured> capture_for(const Traceable& function, Interface interface, Device device,
                                      const TensorMap& names) {
  std::vector<int64_t> examples;
  for (Interface::Symbol& symbol : interface.symbols) {
    symbol.least = std::max<int64_t>(symbol.least, 1);
    examples.push_back(symbol.example);
  }
  const TracedCall traced = trace_for_any_size(function, interface, device);
  auto body = std::make_shared<Captured>();
  body->interface = std::move(interface);
  body->device = device;
  body->state = with_names(traced.state, names);
  body->graph = with_examples(traced.graph, examples);
  body->output_dtypes = traced.output_dtypes;
  body->written = traced.written;
  return body;
}

Interface interface_of(TensorList examples, const CaptureOptions& options) {
  Interface interface;
  for (const Tensor& example : examples) {
    const size_t place = interface.inputs.size();
    interface.inputs.push_back(
        {place < options.input_names.size() ? options.input_names[place] : std::to_string(place),
         example.scalar_type()});
    for (const int64_t size : example.sizes())
      interface.inputs.back().sizes.push_back({.shift = size});
  }
  std::vector<Interface::Symbol>& symbols = interface.symbols;
  for (const auto& [input, given_dim, given_name, least, most] : options.dynamic_dims) {
    WEFT_CHECK_AS(IndexError, input < examples.size(),
                  "capture: a dynamic dim is of input {}, but there are {}", input,
                  examples.size());
    const int64_t dim = wrap_existing_dim(given_dim, examples[input].dim());
    const std::string name =
        given_name.empty() ? fmt::format("size{}", symbols.size()) : given_name;
    const auto place = std::ranges::find(symbols, name, &Interface::Symbol::name) - symbols.begin();
    if (place == std::ssize(symbols))
      symbols.push_back({name, least, most, examples[input].size(dim)});
    symbols[place].least = std::max(symbols[place].least, least);
    symbols[place].most = std::min(symbols[place].most, most);
    interface.inputs[input].sizes[dim] = {static_cast<int>(place)};
  }
  std::vector<int64_t> values(symbols.size(), Interface::kUnbound);
  for (size_t k = 0; k < examples.size(); ++k)
    interface.bind(k, examples[k].scalar_type(), examples[k].sizes(), values);
  return interface;
}

std::vector<Variable> record_again(const Graph& graph, TensorList inputs,
                                   std::span<const int64_t> symbols) {
  std::vector<Variables> values;
  values.reserve(graph.nodes.size());
  const Tensor* next_input = inputs.begin();
  for (Node node : graph.nodes) {
    change_sizes(node, [&](const Size& size) { return size.evaluate(symbols); });
    Variables operands;
    for (const NodeId operand : node.operands)
      operands.push_back(values[operand][node.op == Op::kResult ? node.result.value : 0]);
    if (node.op == Op::kInput) {
      values.push_back({read(*next_input++).parts().reshape(hints(node.type.shape))});
    } else if (node.op == Op::kResult) {
      values.push_back(operands);
    } else {
      values.push_back(gives_tuple(node.op) ? call_routine(node.op, operands, node.options)
                                            : Variables{record_op(to_operation(node), operands)});
    }
  }
  std::vector<Variable> outputs;
  outputs.reserve(graph.outputs.size());
  for (const NodeId output : graph.outputs) outputs.push_back(values[output][0]);
  return outputs;
}

}  // namespace

// Some derivatives, and every `detach`, live only in a tensor's history, which the graph lacks.
std::vector<Tensor> Captured::run(TensorList inputs, std::span<const int64_t> symbols) const {
  std::vector<Tensor> all = inputs.vec();
  for (const auto& [name, tensor] : state) all.push_back(tensor);
  return run_op<std::vector<Tensor>>("program", {TensorList(all)}, [&] {
    WEFT_CHECK(std::ranges::none_of(inputs, has_derivative),
               "a captured program has no gradient. Call backward() within the function that is "
               "captured, or detach the input.");
    WEFT_CHECK(
        graph.symbols->admit(symbols),
        "at the sizes [{}], a tensor in it would be empty, or a view would reach outside one",
        fmt::join(symbols, ", "));
    const NoGradGuard no_grad;
    std::vector<Variable> values = record_again(graph, all, symbols);
    std::vector<Tensor> outputs;
    outputs.reserve(output_dtypes.size());
    for (const ScalarType dtype : output_dtypes)
      outputs.push_back(make_tensor({values[outputs.size()].value,
                                     {},
                                     isComplexType(dtype),
                                     isBarebonesUnsignedType(dtype)}));
    for (size_t k = 0; k < written.size(); ++k) {
      const Variable& value = values[outputs.size() + k];
      impl_of(*state[written[k]]).storage->write(value.layout(), value.value);
    }
    return outputs;
  });
}

Manifest Captured::manifest() const {
  Manifest made{.interface = interface, .written = written, .structure = structure};
  for (const ScalarType dtype : output_dtypes) {
    const Shape& stored = graph[graph.outputs[made.outputs.size()]].type.shape;
    made.outputs.push_back({dtype});
    for (const Size& size : std::span(stored).first(stored.size() - (isComplexType(dtype) ? 1 : 0)))
      made.outputs.back().sizes.push_back(size.polynomial());
  }
  for (const auto& [name, tensor] : state)
    made.state.push_back({name, static_cast<int64_t>(tensor.nbytes())});
  return made;
}

std::shared_ptr<Captured> as_captured(const TensorProgram& program) {
  const detail::ProgramBody& body = program.body();
  if (const auto* own = dynamic_cast<const Captured*>(&body))
    return std::make_shared<Captured>(*own);
  const NoGradGuard no_grad;
  const auto captured = capture_for(program, body.interface, body.device, body.state);
  captured->structure = body.structure;
  return captured;
}

TensorProgram capture(const Traceable& function, TensorList examples,
                      const CaptureOptions& options) {
  Device device = options.names.is_empty() ? kCPU : options.names[0]->device();
  if (!examples.empty()) device = examples[0].device();
  return TensorProgram(
      capture_for(function, interface_of(examples, options), device, options.names));
}

}  // namespace weft
