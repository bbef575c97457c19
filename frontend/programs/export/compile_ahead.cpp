#include "frontend/programs/export/compile_ahead.h"

#include <map>
#include <random>

#include "codegen/cpu/compiler.h"
#include "frontend/programs/capture/sizes.h"
#include "passes/graph/derivations.h"
#include "passes/pipeline.h"
#include "passes/program/data_checks.h"
#include "runtime/device/exported_data.h"
#include "support/os/file.h"

namespace weft {
namespace {

using Point = std::vector<int64_t>;

// A transformer with a free batch and length takes about ten.
constexpr size_t kMaxVariants = 64;
// Guards compare a size with a small number, or ask whether it is 1. So the ranges are tried at
// every small size and around each power of two, in so many combinations.
constexpr int64_t kAllSizesUpTo = 64;
constexpr int64_t kLargestSizeTried = int64_t{1} << 16;
constexpr int kCombinations = 20'000;

// It is tuned for this machine's caches, if this machine can run it.
CpuTarget target_named(const std::string& name) {
  WEFT_CHECK(std::ranges::count(kNamedTargets, name) != 0, "there is no target {}; there are {}",
             io::in_quotes(name), fmt::join(kNamedTargets, ", "));
  const bool is_arm = name == "aarch64";
  WEFT_CHECK(
      name != "x86-64-v4" || can_compile_avx512(),
      "this LLVM miscompiles some kernels for AVX-512. Use x86-64-v3, or build weft with LLVM 19.");
  CpuTarget target = runs_here(name) ? host_target() : CpuTarget();
  target.triple = is_arm ? "aarch64-unknown-linux-gnu" : "x86_64-unknown-linux-gnu";
  target.processor = is_arm ? "generic" : name;
  target.features = is_arm ? "+neon" : "";
  target.vector_bytes = 16;
  if (name == "x86-64-v3") target.vector_bytes = 32;
  if (name == "x86-64-v4") target.vector_bytes = 64;
  target.vector_registers = is_arm || name == "x86-64-v4" ? 32 : 16;
  WEFT_CHECK(can_compile_for(target),
             "only weft-compile has the code generator for {}. Export for this machine, and give "
             "it that folder.",
             name);
  return target;
}

// The examples come first, and then the others from the largest down.
std::vector<Point> points_to_cover(const Interface& interface) {
  std::vector<Point> choices;
  Point example;
  for (const Interface::Symbol& symbol : interface.symbols) {
    example.push_back(symbol.example);
    Point& sizes = choices.emplace_back(Point{symbol.least, symbol.example});
    for (int64_t size = 1; size <= kAllSizesUpTo; ++size) sizes.push_back(size);
    for (int64_t size = kAllSizesUpTo; size <= kLargestSizeTried; size *= 2)
      sizes.insert(sizes.end(), {size - 1, size, size + 1});
    for (int64_t& size : sizes) size = std::clamp(size, symbol.least, symbol.most);
  }
  std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed): an export is reproducible
  std::set<std::pair<double, Point>, std::greater<>> others;
  for (int k = 0; k < kCombinations; ++k) {
    Point point;
    double elements = 1;
    for (const Point& sizes : choices)
      elements *= static_cast<double>(point.emplace_back(sizes[random() % sizes.size()]));
    if (elements <= kAllSizesUpTo * kLargestSizeTried) others.emplace(elements, std::move(point));
  }
  std::vector<Point> points{example};
  for (const auto& [elements, point] : others) points.push_back(point);
  return points;
}

// The weights that no run changes.
void mark_steady_inputs(Graph& graph, const Manifest& manifest) {
  const auto given = std::ssize(manifest.interface.inputs);
  int64_t number = 0;
  for (Node& node : graph.nodes) {
    if (node.op != Op::kInput) continue;
    node.steady = number >= given && std::ranges::count(manifest.written, number - given) == 0;
    ++number;
  }
}

class ObjectWriter {
 public:
  explicit ObjectWriter(const Manifest& manifest)
      : target_(target_named(manifest.processor)), data_{manifest} {}

  const std::vector<ScheduledProgram>& variants() const { return data_.variants; }

  void add_variant(Graph graph) {
    const auto first_derived =
        static_cast<int>(data_.manifest.interface.inputs.size() + data_.manifest.state.size());
    mark_steady_inputs(graph, data_.manifest);
    std::vector<DataCheck> checks = expose_data_checks(graph);
    graph = optimize(std::move(graph));
    const std::vector<Derivation> derivations = split_off_derivations(graph);
    ScheduledProgram program = schedule(std::move(graph));
    program.checks = std::move(checks);
    for (BufferDef& buffer : program.buffers) {
      if (buffer.input >= first_derived)
        buffer.input = first_derived + number_of(derivations[*buffer.input - first_derived]);
    }
    data_.variants.push_back(std::move(program));
  }

  std::string finish() const {
    return compile_with_table(functions_, target_, data_.manifest.name + "_program",
                              to_bytes(data_));
  }

 private:
  ScheduledProgram schedule(Graph optimized) {
    CpuProgram program = schedule_program(build_program(fuse(std::move(optimized)), kCPU), target_);
    for (ScheduledStep& step : program.scheduled.steps) {
      for (int& number : step.functions) {
        if (number == kNoFunction) continue;
        const auto [entry, is_new] =
            function_numbers_.emplace(to_string(program.functions[number]), functions_.size());
        if (is_new) functions_.push_back(program.functions[number]);
        number = entry->second;
      }
    }
    return std::move(program.scheduled);
  }

  // A program's first buffer is its first input.
  int number_of(const Derivation& derivation) {
    const auto [entry, is_new] = derivation_numbers_.emplace(
        std::pair(derivation.input, derivation.key), data_.derivations.size());
    if (is_new)
      data_.derivations.emplace_back(schedule(derivation.graph)).buffers[0].input =
          derivation.input;
    return entry->second;
  }

  CpuTarget target_;
  ExportedData data_;
  std::vector<CpuFunction> functions_;
  std::map<std::string, int> function_numbers_;
  std::map<std::pair<int, std::string>, int> derivation_numbers_;
};

}  // namespace

std::string best_named_target() {
  for (const std::string_view name : kNamedTargets) {
    if (runs_here(name) && (name != "x86-64-v4" || can_compile_avx512())) return std::string(name);
  }
  WEFT_FAIL("this processor runs none of {}", fmt::join(kNamedTargets, ", "));
}

std::string compile_ahead(const Graph& graph, const Manifest& manifest) {
  ObjectWriter writer(manifest);
  for (const Point& point : points_to_cover(manifest.interface)) {
    const auto covers = [&](const ScheduledProgram& variant) {
      return variant.symbols->admit(point);
    };
    if (!graph.symbols->admit(point) || std::ranges::any_of(writer.variants(), covers)) continue;
    WEFT_CHECK(writer.variants().size() < kMaxVariants,
               "its dynamic dims need more than {} schedules. Narrow their ranges.", kMaxVariants);
    writer.add_variant(with_examples(graph, point));
  }
  return writer.finish();
}

}  // namespace weft
