#include "codegen/cpu/schedule.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "codegen/cpu/dots.h"
#include "codegen/cpu/traffic.h"
#include "ir/program/cpu_abi.h"
#include "support/check.h"

namespace weft {
namespace {

// Instructions per lane to load or store elements one by one, and to fold a vector's lanes.
constexpr int kScatteredCost = 2;
constexpr double kHorizontalCost = 12;
// A core runs about two scalar instructions in the time of one on vectors.
constexpr double kScalarCost = 0.5;
// Unrolling multiplies compile time, and a long body has latency enough to hide by itself.
constexpr int kFullUnroll = 4;
constexpr int kMaxCostForFullUnroll = 160;
// Past about five polynomials the arithmetic hides scattered loads, and a tile repeats the body.
constexpr int kMaxCostForTiles = 100;
// A loop with this many chunks keeps any number of threads about evenly busy.
constexpr int64_t kEnoughChunks = 32;

bool runs_in_vectors(const CpuSchedule& schedule, int loop) {
  return loop == schedule.vector_loop || loop == schedule.tile_loop;
}

class Scheduler {
 public:
  Scheduler(const Kernel& kernel, const CpuTarget& target)
      : kernel_(kernel), placements_(place_instructions(kernel)) {
    const bool has_wide_data = std::ranges::any_of(
        kernel.body, [](const Instruction& instruction) { return instruction.dtype == kFloat64; });
    schedule_.lanes = target.vector_bytes / (has_wide_data ? 8 : 4);
  }

  CpuSchedule choose() && {
    choose_vector_loop();
    choose_tile_loop();
    if (schedule_.vector_loop && !schedule_.tile_loop) {
      int cost = 0;
      for (const Instruction& instruction : kernel_.body)
        cost += access_cost(instruction, schedule_.vector_loop);
      schedule_.unroll =
          std::clamp(kFullUnroll * kMaxCostForFullUnroll / std::max(cost, 1), 1, kFullUnroll);
      if (schedule_.unroll == 3) schedule_.unroll = 2;
    }
    order_loops();
    choose_cuts();
    choose_runs(kernel_, schedule_);
    return std::move(schedule_);
  }

 private:
  // A symbol's hint may be small by chance, so a symbolic loop is taken to fill some vectors.
  double extent(int loop) const {
    const Size& size = kernel_.loops[loop].extent;
    return static_cast<double>(size.is_constant() ? size.hint()
                                                  : std::max(size.hint(), kVectorGrain));
  }

  bool is_scattered(const Instruction& instruction, int loop) const {
    if (kind_of(instruction.op) != OpKind::kMemory) return false;
    const std::optional<Size> stride = stride_along(instruction.index, loop, placements_);
    return !stride || !(stride->is(0) || stride->is(1) || stride->is(-1));
  }

  int access_cost(const Instruction& instruction, std::optional<int> vector_loop) const {
    if (!vector_loop || !is_scattered(instruction, *vector_loop))
      return op_def(instruction.op).cost;
    const std::optional<Size> stride = stride_along(instruction.index, *vector_loop, placements_);
    const bool is_picked =
        instruction.op == Op::kLoad && stride && is_short_stride(*stride, schedule_.lanes);
    return kScatteredCost * (is_picked ? static_cast<int>(stride->hint()) : schedule_.lanes);
  }

  // The instructions that the whole kernel runs. Each is placed in the outermost loop that it can
  // be.
  double cost_with(std::optional<int> vector_loop) const {
    std::vector<int> order(kernel_.loops.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int loop) {
      return std::pair(kernel_.loops[loop].serial, loop == vector_loop);
    });
    const auto runs = [&](LoopSet loops) {
      double count = 1;
      for (size_t k = 0; k < order.size() && loops != 0; loops &= ~loop_bit(order[k++])) {
        count *= order[k] == vector_loop ? std::ceil(extent(order[k]) / schedule_.lanes)
                                         : extent(order[k]);
      }
      return count;
    };
    double total = 0;
    for (int id = 0; id < kernel_.size(); ++id) {
      const Instruction& instruction = kernel_.body[id];
      const LoopSet loops = placements_[id].loops;
      const bool reduces = kind_of(instruction.op) == OpKind::kReduce;
      total += access_cost(instruction, vector_loop) *
               runs(reduces ? loops | serial_loops(kernel_) : loops);
      if (reduces && vector_loop && kernel_.loops[*vector_loop].serial)
        total += kHorizontalCost * runs(loops);
    }
    return total;
  }

  void choose_vector_loop() {
    // A product takes its factors in order, so of its serial loops only the last may be the one.
    const bool multiplies = std::ranges::count(kernel_.body, Op::kProd, &Instruction::op) > 0;
    // An ordered kernel may do better with no vectors than with lanes from rows far apart.
    double best = kernel_.is_ordered() ? kScalarCost * cost_with(std::nullopt) : INFINITY;
    for (int loop = kernel_.split_loop ? 1 : 0; loop < kernel_.loop_count(); ++loop) {
      if (kernel_.loops[loop].serial && kernel_.is_ordered()) continue;
      if (kernel_.loops[loop].serial && multiplies && loop + 1 < kernel_.loop_count()) continue;
      const double cost = cost_with(loop);
      if (cost <= best) {
        best = cost;
        schedule_.vector_loop = loop;
      }
    }
    if (!schedule_.vector_loop) schedule_.lanes = 1;
  }

  bool fills_half_a_vector(int loop) const { return 2 * extent(loop) > schedule_.lanes; }

  void choose_tile_loop() {
    if (!schedule_.vector_loop || kernel_.has_serial_loop()) return;
    const int across = *schedule_.vector_loop;
    if (kernel_.cost() > kMaxCostForTiles || !fills_half_a_vector(across)) return;
    for (const Instruction& access : kernel_.body) {
      if (!is_scattered(access, across) || !stride_along(access.index, across, placements_)) {
        continue;
      }
      for (int loop = 0; loop < kernel_.loop_count(); ++loop) {
        const std::optional<Size> stride = stride_along(access.index, loop, placements_);
        if (stride && stride->is(1) && fills_half_a_vector(loop)) schedule_.tile_loop = loop;
      }
    }
  }

  void order_loops() {
    for (int loop = 0; loop < kernel_.loop_count(); ++loop) {
      if (loop != schedule_.vector_loop && loop != schedule_.tile_loop) append(loop);
    }
    if (schedule_.tile_loop) {
      // Loads then follow one another in memory. Stores do not hold the core up as they do.
      std::ranges::stable_sort(schedule_.parallel_order, std::greater(),
                               [&](int loop) { return shortest_stride(loop); });
      append(*schedule_.tile_loop);
    }
    if (schedule_.vector_loop) append(*schedule_.vector_loop);
  }

  int64_t shortest_stride(int loop) const {
    int64_t shortest = INT64_MAX;
    for (const Instruction& access : kernel_.body) {
      const int64_t stride = std::abs(access.index.stride_of(loop).hint());
      if (access.op == Op::kLoad && stride != 0) shortest = std::min(shortest, stride);
    }
    return shortest;
  }

  void append(int loop) {
    (kernel_.loops[loop].serial ? schedule_.serial_order : schedule_.parallel_order)
        .push_back(loop);
  }

  // The outermost loops that have enough chunks give each thread the longest runs of memory.
  void choose_cuts() {
    int64_t chunks = 1;
    for (const int loop : schedule_.parallel_order) {
      const int64_t grain = runs_in_vectors(schedule_, loop) ? kVectorGrain : 1;
      const Size& size = kernel_.loops[loop].extent;
      if (size.is_constant() && size.hint() <= grain) continue;
      schedule_.cuts.push_back({loop, grain});
      chunks *= (size.hint() + grain - 1) / grain;
      if (chunks >= kEnoughChunks || kernel_.split_loop) break;
    }
  }

  const Kernel& kernel_;
  std::vector<Placement> placements_;
  CpuSchedule schedule_;
};

// A chain cuts its kernels by rows, and an epilogue by columns too.
std::vector<Cut> cuts_for(const Chain& chain, const Step& step, const CpuSchedule& schedule) {
  const auto& kernel = std::get<Kernel>(step.work);
  const bool is_epilogue = chain.has_epilogue && !step.is_prologue;
  std::vector<Cut> cuts;
  Size iterations = 1;
  for (int loop = 0; loop < step.row_loops + int{is_epilogue}; ++loop) {
    cuts.push_back({loop});
    iterations = iterations * kernel.loops[loop].extent;
  }
  if (step.is_prologue) return cuts;
  static_assert(kEpilogueGrain % kVectorGrain == 0);
  if (!is_epilogue && !divide_exactly(iterations, chain.rows * kVectorGrain)) return cuts;
  if (runs_in_vectors(schedule, cuts.back().loop)) {
    cuts.back().grain = kVectorGrain;
  }
  return cuts;
}

}  // namespace

CpuSchedule choose_schedule(const Kernel& kernel, const CpuTarget& target) {
  return Scheduler(kernel, target).choose();
}

CpuSchedule choose_schedule(const Program& program, const Step& step, const CpuTarget& target) {
  const auto& kernel = std::get<Kernel>(step.work);
  CpuSchedule schedule = choose_schedule(kernel, target);
  if (step.chain) schedule.cuts = cuts_for(program.chains[*step.chain], step, schedule);
  if (step.is_prologue || has_dot(kernel)) choose_unrolled(kernel, schedule);
  plan_traffic(program, step, target, schedule);
  return schedule;
}

bool CpuSchedule::is_ragged(int loop) const {
  const auto cut = std::ranges::find(cuts, loop, &Cut::loop);
  return cut != cuts.end() && cut->grain % kVectorGrain != 0;
}

std::string to_string(const CpuSchedule& schedule) {
  std::vector<int> order = schedule.parallel_order;
  order.insert(order.end(), schedule.serial_order.begin(), schedule.serial_order.end());
  std::string text =
      "order [" + comma_separated(order, [](int loop) { return fmt::format("i{}", loop); }) + "]";
  if (schedule.vector_loop) {
    text += fmt::format(", vector i{} ({} x {} lanes)", *schedule.vector_loop, schedule.unroll,
                        schedule.lanes);
  }
  if (schedule.tile_loop) text += fmt::format(", tile i{}", *schedule.tile_loop);
  for (const int loop : order) {
    if ((schedule.unrolled & loop_bit(loop)) != 0) text += fmt::format(", unroll i{}", loop);
  }
  if (schedule.run_loops > 0)
    text += fmt::format(", runs from i{}", order[order.size() - schedule.run_loops]);
  if (schedule.run_length > 0) text += fmt::format(" of {}", schedule.run_length);
  for (const auto& [loop, grain] : schedule.cuts)
    text += fmt::format(", cut i{} by {}", loop, grain);
  if (const auto& ahead = schedule.lookahead)
    text += fmt::format(", prefetch i{} + {}", ahead->loop, ahead->distance);
  for (const int buffer : schedule.streamed) text += fmt::format(", stream b{}", buffer);
  if (schedule.aligns_streams) text += " once aligned";
  return text;
}

}  // namespace weft
