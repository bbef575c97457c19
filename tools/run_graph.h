// Running a graph by itself, on the CPU, with each symbol and scalar at its example value.
#pragma once
#include "passes/pipeline.h"
#include "weft/ordered_dict.h"
#include "weft/program.h"
#include "weft/runtime.h"
#include "weft/tensor.h"

namespace weft {

/// One for each input. A tensor in the files goes to the input of its name, and otherwise to the
/// first that is left. The rest are random: floats are normal, and integers from 1 to 9.
std::vector<Tensor> load_inputs(const Graph& graph, const std::vector<std::string>& files);

/// The outputs, by their names or else as `%7`.
TensorMap run_compiled(const Graph& graph, TensorList inputs);

/// Interprets the graph before and after each pass, and then runs it compiled. Says which step
/// first changed a result, or nothing. Floats may differ by `tolerance` times an output's largest
/// element; by default, that suits the graph's narrowest floats.
std::optional<std::string> find_change(const Graph& graph, std::span<const GraphPass> passes,
                                       TensorList inputs, std::optional<double> tolerance = {});

BenchmarkResult time_graph(const Graph& graph, TensorList inputs);

}  // namespace weft
