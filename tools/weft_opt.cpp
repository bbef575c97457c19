// weft-opt: passes, listings, runs and checks for a graph as text. docs/inspecting.md is its
// manual.
#include <algorithm>
#include <iostream>

#include "frontend/programs/capture/captured.h"
#include "ir/text/graph_text.h"
#include "passes/transforms/batch.h"
#include "passes/transforms/differentiate.h"
#include "passes/transforms/forward_mode.h"
#include "runtime/inspect/picture.h"
#include "runtime/inspect/report.h"
#include "runtime/inspect/stage_text.h"
#include "runtime/inspect/wording.h"
#include "runtime/settings.h"
#include "tools/command.h"
#include "tools/graph_file.h"
#include "tools/run_graph.h"
#include "weft/serialize.h"

namespace weft {
namespace {

struct Request {
  std::string file = "-";
  std::vector<std::string> passes, inputs;
  std::string emit, output;
  bool lists = false, prints_all = false, grad = false, jvp = false, runs = false, checks = false,
       benches = false;
  std::optional<int64_t> examples;
  std::vector<size_t> shared;
  uint64_t seed = 0;
  std::optional<double> tolerance;
};

// Each once: the CPU's, and then those that only a GPU has.
std::vector<GraphPass> known_passes() {
  std::vector<GraphPass> known;
  for (const DeviceType device : {kCPU, kCUDA}) {
    for (const GraphPass& pass : graph_passes({device, true})) {
      if (std::ranges::count(known, pass.name, &GraphPass::name) == 0) known.push_back(pass);
    }
  }
  return known;
}

std::vector<GraphPass> chosen_passes(const std::vector<std::string>& names) {
  if (names.empty()) return graph_passes();
  const std::vector<GraphPass> known = known_passes();
  std::vector<GraphPass> chosen;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(known, name, &GraphPass::name);
    WEFT_CHECK(found != known.end(), "weft-opt: there is no pass '{}'. See --list-passes.", name);
    chosen.push_back(*found);
  }
  return chosen;
}

std::string emitted(const Graph& graph, const std::string& form) {
  if (form == "explain") return to_string(Explanation(graph, kCPU));
  if (form == "dot") return kernels_dot(Explanation(graph, kCPU));
  if (form == "html") return report_html(graph, kCPU, Sources::kOnlyNamed);
  return stage_text(graph, parse_stage("--emit", form), kCPU);
}

void run(const Graph& graph, TensorList inputs, const std::string& path) {
  const TensorMap outputs = run_compiled(graph, inputs);
  if (path.empty()) {
    for (const auto& [name, tensor] : outputs)
      std::cout << escaped(name) << " =\n" << tensor << '\n';
  } else if (path.ends_with(".npy") && outputs.size() == 1) {
    save(*outputs[0], path);
  } else {
    save(outputs, path);
  }
}

Graph transformed(Graph graph, const Request& request) {
  if (request.grad) graph = differentiate(graph);
  if (request.jvp) graph = with_tangents(graph);
  if (!request.examples) return graph;
  std::vector<bool> batched(std::ranges::count(graph.nodes, Op::kInput, &Node::op), true);
  for (const size_t input : request.shared) {
    WEFT_CHECK(input < batched.size(), "weft-opt: --shared names input {}, but there are {}", input,
               batched.size());
    batched[input] = false;
  }
  return batch(graph, batched, *request.examples);
}

// Gives the exit status.
int serve(const Request& request) {
  if (request.lists) {
    for (const GraphPass& pass : known_passes()) std::cout << pass.name << '\n';
    return 0;
  }
  set_verify_passes(true);
  const std::vector<GraphPass> passes = chosen_passes(request.passes);
  const auto program =
      request.file.ends_with(".pt2") ? as_captured(load_program(request.file)) : nullptr;
  WEFT_CHECK(!program || (!request.jvp && !request.examples),
             "weft-opt: --jvp and --vmap take a graph as text. Write that out first.");
  const Graph given = transformed(program ? program->graph : read_graph(request.file), request);
  Graph graph = given;
  for (const GraphPass& pass :
       request.prints_all || !request.passes.empty() ? passes : std::vector<GraphPass>()) {
    graph = pass.run(graph);
    verify(graph);
    if (request.prints_all) std::cout << "# after " << pass.name << '\n' << to_string(graph);
  }
  if (request.passes.empty()) graph = given;
  const bool computes = request.runs || request.checks || request.benches;
  if (!request.emit.empty() || !(computes || request.prints_all))
    std::cout << emitted(graph, request.emit.empty() ? "graph" : request.emit);
  if (!computes) return 0;

  manual_seed(request.seed);
  std::vector<Tensor> inputs = load_inputs(graph, request.inputs);
  if (program)
    std::ranges::copy(program->state.values(),
                      inputs.begin() + std::ssize(program->interface.inputs));
  if (request.runs) run(graph, inputs, request.output);
  if (request.checks) {
    const std::optional<std::string> change = find_change(given, passes, inputs, request.tolerance);
    std::cout << change.value_or("every pass, and the compiled code, agree with the reference")
              << '\n';
    if (change) return 1;
  }
  if (request.benches) std::cout << time_graph(graph, inputs) << '\n';
  return 0;
}

void declare(CLI::App& app, Request& request) {
  app.add_option("file", request.file, "the graph, or a .pt2 archive; by default, standard input");
  app.add_flag("--list-passes", request.lists, "list the passes");
  app.add_flag("--grad", request.grad,
               "first add the gradients of the first output's sum, by each float input");
  app.add_flag("--jvp", request.jvp,
               "then add a tangent for each float input, and for each float output");
  CLI::Option* maps =
      app.add_option("--vmap", request.examples, "then batch it for so many examples")
          ->check(CLI::Range(int64_t{1}, int64_t{1} << 31));
  app.add_option("--shared", request.shared, "for that, the inputs that stay as they are: 0,2")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->needs(maps);
  app.add_option("--passes", request.passes, "run these passes first: a,b")
      ->delimiter(',')
      ->allow_extra_args(false);
  app.add_flag("--print-after-all", request.prints_all,
               "print the graph after each of those, or of the usual passes");
  app.add_option("--emit", request.emit, "what to print; by default, the graph")
      ->check(CLI::IsMember({"graph", "optimized", "fused", "loops", "llvm", "asm", "cuda", "ptx",
                             "explain", "dot", "html"}));
  CLI::Option* runs = app.add_flag("--run", request.runs, "run it, and print the outputs");
  app.add_option("--output", request.output,
                 "save them instead, as .npz, .safetensors or, if there is one, .npy")
      ->needs(runs);
  app.add_flag("--check", request.checks,
               "compare with the reference interpreter, and name the first pass that differs");
  app.add_option("--tolerance", request.tolerance,
                 "for that, as a share of an output's largest element")
      ->check(CLI::Range(0.0, 1.0));
  app.add_flag("--bench", request.benches, "time it fused, and one op at a time");
  app.add_option("--input", request.inputs,
                 "a file of inputs, such as .npy; may be repeated. The rest are random")
      ->allow_extra_args(false);
  app.add_option("--seed", request.seed, "for those");
}

}  // namespace
}  // namespace weft

int main(int argc, char** argv) {
  weft::Request request;
  return weft::run_command(
      argc, argv, "weft-opt",
      "Reads a graph as weft's dump writes it, and transforms, prints, runs or checks it.",
      [&](CLI::App& app) { declare(app, request); }, [&] { return serve(request); });
}
