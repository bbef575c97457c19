#include "codegen/cpu/dots.h"

#include <ranges>

#include "ir/layout.h"

namespace weft {
namespace {

// The 1-bit fields of a word.
constexpr int64_t kMaxCopies = 32;

std::vector<bool> sources_of(const Kernel& kernel, const std::vector<int>& roots) {
  return needed_for(kernel, roots, [](int) { return false; });
}

// Such a factor is small, so leaving its scale out risks no overflow.
bool comes_from_integers(const Kernel& kernel, int id) {
  const std::vector<bool> sources = sources_of(kernel, {id});
  return std::ranges::any_of(std::views::iota(0, kernel.size()), [&](int source) {
    const Instruction& cast = kernel.body[source];
    return sources[source] && cast.op == Op::kCast &&
           !isFloatingType(kernel.body[cast.operands[0]].dtype);
  });
}

}  // namespace

Factors factors_of(const Kernel& kernel, const CpuSchedule& schedule, int dot) {
  const std::vector<Placement> placements = place_instructions(kernel);
  const auto varies = [&](int id) {
    return (placements[id].loops & loop_bit(schedule.serial_order.back())) != 0;
  };
  Factors factors;
  const auto without_scales = [&](int id) {
    while (kernel.body[id].op == Op::kMul) {
      int term = kernel.body[id].operands[0];
      int scale = kernel.body[id].operands[1];
      if (varies(scale)) std::swap(term, scale);
      if (varies(scale) || !varies(term) || !comes_from_integers(kernel, term)) break;
      factors.scales.push_back(scale);
      id = term;
    }
    return id;
  };
  const int product = without_scales(kernel.body[dot].operands[0]);
  factors.terms =
      kernel.body[product].op == Op::kMul ? kernel.body[product].operands : std::vector{product};
  for (int& term : factors.terms) term = without_scales(term);
  return factors;
}

void choose_runs(const Kernel& kernel, CpuSchedule& schedule) {
  if (!kernel.has_serial_loop() || !has_dot(kernel)) return;
  const std::vector<Placement> placements = place_instructions(kernel);
  LoopSet scaled = 0;
  for (int id = 0; id < kernel.size(); ++id) {
    if (kernel.body[id].op != Op::kDot) continue;
    for (const int scale : factors_of(kernel, schedule, id).scales)
      scaled |= placements[scale].loops;
  }
  int64_t terms = 1;
  for (const int loop : schedule.serial_order | std::views::reverse) {
    const Size& extent = kernel.loops[loop].extent;
    const int64_t step = loop == schedule.vector_loop ? schedule.lanes * schedule.unroll : 1;
    terms *= divide_up(extent.hint(), step);
    const bool is_long = !extent.is_constant() || terms > kMaxPlainTerms;
    if (schedule.run_loops > 0 && (is_long || (scaled & loop_bit(loop)) != 0)) return;
    ++schedule.run_loops;
    if (!is_long) continue;
    schedule.run_length = kMaxPlainTerms * step;
    return;
  }
}

// What gains by becoming a constant is the count of a shift, and the condition of a choice.
void choose_unrolled(const Kernel& kernel, CpuSchedule& schedule) {
  std::vector<int> controls;
  for (const Instruction& instruction : kernel.body) {
    if (instruction.op == Op::kWhere) controls.push_back(instruction.operands[0]);
    if (instruction.op == Op::kShl || instruction.op == Op::kShr)
      controls.push_back(instruction.operands[1]);
  }
  const std::vector<bool> sources = sources_of(kernel, controls);
  const std::vector<Placement> placements = place_instructions(kernel);
  LoopSet wanted = 0;
  for (int id = 0; id < kernel.size(); ++id) {
    if (sources[id] && kernel.body[id].op == Op::kIota) wanted |= placements[id].loops;
  }
  int64_t copies = 1;
  for (int loop = kernel.loop_count() - 1; loop >= 0; --loop) {
    const Size& extent = kernel.loops[loop].extent;
    if ((wanted & loop_bit(loop)) == 0 || !extent.is_constant() ||
        extent.hint() > kMaxCopies / copies || loop == schedule.vector_loop ||
        loop == schedule.tile_loop || loop == kernel.split_loop ||
        std::ranges::count(schedule.cuts, loop, &Cut::loop) != 0) {
      continue;
    }
    copies *= extent.hint();
    schedule.unrolled |= loop_bit(loop);
  }
}

}  // namespace weft
