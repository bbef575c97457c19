#include "runtime/inspect/stage_text.h"

#include <map>

#include "codegen/cpu/compiler.h"
#include "codegen/cuda/nvrtc.h"
#include "codegen/cuda/prelude.h"
#include "codegen/cuda/schedule_program.h"
#include "ir/text/graph_text.h"
#include "passes/pipeline.h"
#include "passes/program/step_cost.h"
#include "runtime/device/cuda/driver.h"
#include "runtime/plan/compiler.h"
#include "support/check.h"

namespace weft {
namespace {

// With no GPU to ask, PTX is for an H100.
constexpr int kUsualArchitecture = 90;

// Both kinds of unit open with a comment for each step, which names its functions.

class CpuUnit {
 public:
  void add(const std::string& label, const Program& program, const Step& step) {
    std::vector<CpuFunction> own = functions_of(program, step, cpu_target());
    if (own.empty()) comments_.push_back({label + step_name(step) + ", a routine of the runtime"});
    for (CpuFunction& function : own) {
      const auto* kernel = std::get_if<ScheduledKernel>(&function);
      comments_.push_back(
          {label + (kernel != nullptr ? to_string(kernel->schedule) : to_string(function)),
           functions_.size()});
      functions_.push_back(std::move(function));
    }
  }

  std::string text(Listing listing) const {
    const ListedModule module = list_functions(functions_, cpu_target(), listing);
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

  std::vector<Comment> comments_;
  std::vector<CpuFunction> functions_;
};

class CudaUnit {
 public:
  void add(const std::string& label, const Program& /*program*/, const Step& step) {
    const Call* call = step.call();
    std::string name;
    if (call == nullptr) {
      name = unique(step_name(step));
      source_ += cuda::source_of(step, name);
    } else if (cuda::source_of(step).empty()) {
      name = step.matmul() ? "matmul, by cuBLASLt" : step_name(step) + ", by a library";
    } else {
      name = unique(fmt::format("weft_{}_{}", step_name(step), ir_name(call->operands[0].dtype)));
      // A routine defines its own types.
      source_ += fmt::format("namespace {}_scope {{\n{}}}\n", name, cuda::source_of(step, name));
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
    const Program& program = programs.emplace_back(
        build_program(std::move(graph), device.type() == kind ? platform_of(kind) : kind));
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
    case Stage::kOptimized: return to_string(optimize(std::move(graph), platform_of(device)));
    case Stage::kFused: return to_string(fuse(optimize(std::move(graph), platform_of(device))));
    case Stage::kLoops: return to_string(build_program(std::move(graph), platform_of(device)));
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
