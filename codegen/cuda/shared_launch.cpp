#include "codegen/cuda/shared_launch.h"

#include <set>

#include "codegen/cuda/thread_loops.h"
#include "codegen/cuda/tuning.h"

namespace weft::cuda {
namespace {

// Arguments may take 4096 bytes.
constexpr size_t kMaxArguments = 512;
// Each adds its own time to compile.
constexpr size_t kMaxParts = 16;

// Neighbouring steps with the same code.
struct Part {
  KernelParts code;
  int64_t blocks;  // For each.
  std::vector<std::vector<std::string>> arguments;
};

class LaunchWriter {
 public:
  LaunchWriter(const Program& program, int first) : step_{.first_step = first, .step_count = 0} {
    for (const Step& step : std::span(program.steps).subspan(first)) {
      if (step.launch != program.steps[first].launch || !try_to_add(step)) break;
    }
  }

  std::optional<SharedLaunch> finish() && {
    if (step_.step_count < 2) return std::nullopt;
    std::string functions;
    Lines lines;
    int64_t blocks = 0;
    for (size_t k = 0; k < parts_.size(); ++k) {
      functions += fmt::format("DEVICE void part{}(u32 block{}) {{\n{}}}\n", k,
                               declared(parts_[k].code.parameters), parts_[k].code.body);
      blocks = write_call(lines, k, blocks);
    }
    std::vector<std::string> all = buffers_;
    all.insert(all.end(), scalars_.begin(), scalars_.end());
    for (const int symbol : symbols_) all.push_back(fmt::format("i64 s{}", symbol));
    const auto threads = static_cast<int>(tuning().threads);
    step_.work = Grid{.axes = {{blocks}},
                      .threads_per_block = threads,
                      .symbols = {symbols_.begin(), symbols_.end()}};
    return SharedLaunch{std::move(step_),
                        functions + global_function(kKernelName, threads, all, lines.text())};
  }

 private:
  static std::string declared(const std::vector<KernelParameter>& parameters) {
    std::string text;
    for (const auto& [type, name] : parameters) text += fmt::format(", {} {}", type, name);
    return text;
  }

  bool try_to_add(const Step& step) {
    const auto& kernel = std::get<Kernel>(step.work);
    const Schedule schedule = choose_schedule(step, true);
    KernelParts code = write_kernel_parts(kernel, schedule);
    const bool is_new = parts_.empty() || parts_.back().code != code;
    if (buffers_.size() + scalars_.size() + symbols_.size() + code.parameters.size() >
            kMaxArguments ||
        (is_new && parts_.size() == kMaxParts))
      return false;
    std::vector<std::string> arguments = add_arguments(step, code);
    if (is_new) parts_.push_back({std::move(code), grid_of(kernel, schedule).blocks({})});
    parts_.back().arguments.push_back(std::move(arguments));
    ++step_.step_count;
    return true;
  }

  // The steps have a scalar or a symbol once between them.
  std::vector<std::string> add_arguments(const Step& step, const KernelParts& code) {
    std::vector<std::string> names;
    for (const Pointer& pointer : step.pointers) {
      const std::string name = fmt::format("b{}", buffers_.size());
      buffers_.push_back(fmt::format("{} {}", code.parameters[names.size()].type, name));
      step_.pointers.push_back(pointer);
      names.push_back(name);
    }
    for (const int scalar : step.scalars) {
      if (std::ranges::count(step_.scalars, scalar) == 0) {
        const auto place = std::ssize(step_.scalars);
        step_.scalars.push_back(scalar);
        scalars_.push_back(fmt::format("{} a{}", code.parameters[names.size()].type, place));
      }
      names.push_back(
          fmt::format("a{}", std::ranges::find(step_.scalars, scalar) - step_.scalars.begin()));
    }
    for (const int symbol : code.symbols) names.push_back(fmt::format("s{}", symbol));
    symbols_.insert(code.symbols.begin(), code.symbols.end());
    return names;
  }

  // Gives the first block after its own.
  int64_t write_call(Lines& lines, size_t number, int64_t start) const {
    const auto& [code, blocks, arguments] = parts_[number];
    const int64_t end = start + blocks * std::ssize(arguments);
    lines.add("if (blockIdx.x < {}) {{", end);
    std::string passed;
    for (size_t k = 0; k < code.parameters.size(); ++k) {
      lines.add("{} p{} = {};", code.parameters[k].type, k, arguments[0][k]);
      passed += fmt::format(", p{}", k);
    }
    lines.add("switch ((blockIdx.x - {}) / {}) {{", start, blocks);
    for (size_t member = 1; member < arguments.size(); ++member) {
      std::string choices;
      for (size_t k = 0; k < code.parameters.size(); ++k)
        choices += fmt::format("p{} = {}; ", k, arguments[member][k]);
      lines.add("case {}: {}break;", member, choices);
    }
    lines.add("}}");
    lines.add("return part{}((blockIdx.x - {}) % {}{});", number, start, blocks, passed);
    lines.add("}}");
    return end;
  }

  ScheduledStep step_;
  std::vector<Part> parts_;
  std::vector<std::string> buffers_, scalars_;  // As parameters.
  std::set<int> symbols_;
};

}  // namespace

std::optional<SharedLaunch> write_shared_launch(const Program& program, int first) {
  return program.steps[first].launch ? LaunchWriter(program, first).finish() : std::nullopt;
}

}  // namespace weft::cuda
