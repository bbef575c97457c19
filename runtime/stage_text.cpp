#include "runtime/stage_text.h"

#include <map>

#include "codegen/cpu_compiler.h"
#include "codegen/cuda/kernel_source.h"
#include "codegen/cuda/nvrtc.h"
#include "codegen/cuda/prelude.h"
#include "codegen/cuda/sort_source.h"
#include "ir/check.h"
#include "ir/graph_text.h"
#include "passes/pipeline.h"
#include "runtime/cuda/driver.h"

namespace weft {
namespace {

// With no GPU to ask, PTX is for an H100.
constexpr int kUsualArchitecture = 90;

// Both kinds of unit open with a comment for each step, which names its functions.

class CpuUnit {
 public:
  // The step must outlive the unit.
  void add(const std::string& label, const Program& program, const Step& step) {
    if (const auto* kernel = std::get_if<Kernel>(&step.work)) {
      const CpuSchedule schedule = choose_schedule(program, step, host_target());
      add_function(label + to_string(schedule), ScheduledKernel{*kernel, schedule});
    } else if (const auto* matmul = std::get_if<MatmulDef>(&step.work)) {
      for (const MatmulRoutine& routine :
           routines_for(*matmul, choose_matmul_tile(program, step, host_target())))
        add_function(label + to_string(routine), routine);
    } else {
      comments_.push_back({label + "sort, a routine of the runtime"});
    }
  }

  std::string text(Listing listing) const {
    const ListedModule module = list_functions(functions_, listing);
    std::string text;
    for (const auto& [words, function] : comments_) {
      text += fmt::format("{} {}{}\n", listing == Listing::kLlvm ? ';' : '#', words,
                          function ? ": " + module.names[*function] : "");
    }
    return functions_.empty() ? text : text + module.text;
  }

 private:
  struct Comment {
    std::string words;
    std::optional<size_t> function;
  };

  void add_function(std::string words, CpuFunction function) {
    comments_.push_back({std::move(words), functions_.size()});
    functions_.push_back(std::move(function));
  }

  std::vector<Comment> comments_;
  std::vector<CpuFunction> functions_;
};

class CudaUnit {
 public:
  void add(const std::string& label, const Program& program, const Step& step) {
    std::string name = "matmul, by cuBLASLt";
    if (const auto* kernel = std::get_if<Kernel>(&step.work)) {
      name = unique(kernel_name(*kernel));
      source_ += cuda::write_kernel(*kernel, cuda::choose_schedule(step), name).text;
    } else if (std::holds_alternative<SortDef>(step.work)) {
      const ScalarType dtype = program.buffers[step.pointers[0].buffer].dtype;
      name = unique(fmt::format("weft_sort_{}", ir_name(dtype)));
      // Each sort defines its own types.
      source_ += fmt::format("namespace {}_scope {{\n{}}}\n", name, cuda::sort_source(dtype, name));
    }
    comments_ += fmt::format("// {}{}\n", label, name);
  }

  const std::string& comments() const { return comments_; }
  // It follows the prelude.
  const std::string& source() const { return source_; }

 private:
  std::string unique(const std::string& name) {
    const int earlier = uses_[name]++;
    return earlier == 0 ? name : fmt::format("{}_{}", name, earlier);
  }

  std::string comments_;
  std::string source_;
  std::map<std::string, int> uses_;
};

template <typename Unit>
std::string code_text(std::vector<PendingGraph>& graphs, DeviceType kind,
                      const std::function<std::string(const Unit&)>& print) {
  std::vector<Program> programs;
  programs.reserve(graphs.size());
  Unit unit;
  for (auto& [graph, device] : graphs) {
    const Program& program = programs.emplace_back(build_program(std::move(graph), kind));
    const std::string place = graphs.size() > 1 ? " on " + device.str() : "";
    for (size_t k = 0; k < program.steps.size(); ++k)
      unit.add(fmt::format("step {}{}: ", k, place), program, program.steps[k]);
  }
  return print(unit);
}

std::string cpu_text(std::vector<PendingGraph>& graphs, Listing listing) {
  return code_text<CpuUnit>(graphs, kCPU, [&](const CpuUnit& unit) { return unit.text(listing); });
}

std::string cuda_text(std::vector<PendingGraph>& graphs) {
  return code_text<CudaUnit>(graphs, kCUDA, [](const CudaUnit& unit) {
    return unit.comments() + cuda::prelude() + unit.source();
  });
}

std::string ptx_text(std::vector<PendingGraph>& graphs) {
  int architecture = kUsualArchitecture;
  for (const auto& [graph, device] : graphs) {
    if (device.is_cuda()) architecture = cuda::architecture_of(device.index());
  }
  return code_text<CudaUnit>(graphs, kCUDA, [&](const CudaUnit& unit) {
    return unit.comments() + cuda::compile_source(unit.source(), architecture).ptx;
  });
}

std::string ir_text(Graph graph, Stage stage, DeviceType device) {
  switch (stage) {
    case Stage::kGraph: return to_string(graph);
    case Stage::kOptimized: return to_string(optimize(std::move(graph), device));
    case Stage::kFused: return to_string(fuse(optimize(std::move(graph), device)));
    case Stage::kLoops: return to_string(build_program(std::move(graph), device));
    default: WEFT_FAIL("dump: {} is not the number of a stage", static_cast<int>(stage));
  }
}

}  // namespace

std::string cpu_listing(const Program& program, const Step& step, Listing listing) {
  CpuUnit unit;
  unit.add("", program, step);
  return unit.text(listing);
}

std::string cuda_listing(const Program& program, const Step& step) {
  CudaUnit unit;
  unit.add("", program, step);
  return unit.source().empty() ? unit.comments() : unit.source();
}

std::string stage_text(std::vector<PendingGraph> graphs, Stage stage) {
  if (graphs.empty()) return "";
  switch (stage) {
    case Stage::kLlvm: return cpu_text(graphs, Listing::kLlvm);
    case Stage::kAsm: return cpu_text(graphs, Listing::kAssembly);
    case Stage::kCuda: return cuda_text(graphs);
    case Stage::kPtx: return ptx_text(graphs);
    default: break;
  }
  std::string text;
  for (auto& [graph, device] : graphs) text += ir_text(std::move(graph), stage, device.type());
  return text;
}

std::string stage_text(Graph graph, Stage stage, Device device) {
  std::vector<PendingGraph> graphs;
  graphs.push_back({std::move(graph), device});
  return stage_text(std::move(graphs), stage);
}

}  // namespace weft
