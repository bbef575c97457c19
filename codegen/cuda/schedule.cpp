#include "codegen/cuda/schedule.h"

#include <algorithm>
#include <bit>

#include "codegen/cuda/tuning.h"
#include "codegen/sweeps.h"
#include "passes/cuda/prepare_for_cuda.h"
#include "support/check.h"

namespace weft::cuda {
namespace {

// These follow from the hardware's published limits; tuning.h has more.
constexpr int kMaxLanes = 8;
// Each lane repeats the body, and takes registers of its own.
constexpr int kMaxCostOfLanes = 1600;
// Squares of 8-byte elements then fit the 48 KB of shared memory that a block gets unasked.
constexpr size_t kMaxTransposedLoads = 4;
// Sums of two such indices still fit an int.
constexpr int64_t kMaxNarrowIndex = (int64_t{1} << 30) - (1 << 16);

int64_t ceiling_power(int64_t count) {
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(count));
}

class Scheduler {
 public:
  Scheduler(const Step& step, bool shares_launch)
      : step_(step),
        kernel_(std::get<Kernel>(step.work)),
        placements_(place_instructions(kernel_)),
        shares_launch_(shares_launch),
        schedule_{.threads = static_cast<int>(tuning_.threads)} {}

  Schedule choose() && {
    const bool sweeps = !writes_in_any_order();
    for (int loop = 0; loop < kernel_.loop_count(); ++loop) {
      (sweeps && kernel_.loops[loop].serial ? schedule_.swept_loops : schedule_.row_loops)
          .push_back(loop);
    }
    if (const std::optional<int> fastest = choose_fastest_loop()) {
      if (schedule_.swept_loops.empty()) {
        spread_elements(*fastest);
      } else if (kernel_.loops[*fastest].serial) {
        run_along_sweep(*fastest);
      } else {
        run_across_rows(*fastest);
      }
    }
    schedule_.needs_wide_indices = !has_narrow_indices();
    return std::move(schedule_);
  }

 private:
  int64_t extent(int loop) const { return kernel_.loops[loop].extent.hint(); }
  int64_t count_of(const std::vector<int>& loops) const {
    int64_t count = 1;
    for (const int loop : loops) count *= extent(loop);
    return count;
  }
  int64_t sweep_length() const {
    return std::max<int64_t>(count_of(schedule_.swept_loops) / (kernel_.split_loop ? extent(0) : 1),
                             1);
  }
  bool is_contiguous(const Instruction& access, int loop) const {
    const std::optional<Size> stride = stride_along(access.index, loop, placements_);
    return kind_of(access.op) == OpKind::kMemory && stride && stride->is(1);
  }
  static void move_to_end(std::vector<int>& loops, int loop) {
    std::erase(loops, loop);
    loops.push_back(loop);
  }

  const Instruction* scatter() const {
    const auto found = std::ranges::find(kernel_.body, Op::kAccumulate, &Instruction::op);
    return found == kernel_.body.end() ? nullptr : &*found;
  }

  bool writes_in_any_order() const {
    if (scatter() == nullptr) return false;
    Size length = 1;
    for (const Loop& loop : kernel_.loops) length = length * (loop.serial ? loop.extent : 1);
    return scatter()->combiner != Op::kStore || !is_short_scatter(length);
  }

  // The loop that neighbouring threads should take: that of the most contiguous accesses. A store
  // counts for more than any loads, which shared memory can transpose.
  std::optional<int> choose_fastest_loop() const {
    const bool only_spreads = schedule_.swept_loops.empty();
    std::optional<int> best;
    int best_score = 0;
    for (int loop = kernel_.split_loop ? 1 : 0; loop < kernel_.loop_count(); ++loop) {
      if (kernel_.loops[loop].serial && !only_spreads && scatter() != nullptr) continue;
      int score = 0;
      for (int id = 0; id < kernel_.size(); ++id) {
        const bool is_innermost =
            only_spreads || (placements_[id].loops & serial_loops(kernel_)) != 0;
        if (is_innermost && is_contiguous(kernel_.body[id], loop))
          score += only_spreads && kernel_.body[id].writes() ? kernel_.size() : 1;
      }
      if (score >= best_score) std::tie(best, best_score) = std::pair(loop, score);
    }
    return best;
  }

  void spread_elements(int fastest) {
    move_to_end(schedule_.row_loops, fastest);
    if (!shares_launch_ && try_tiles(fastest)) return;
    const bool is_large = count_of(schedule_.row_loops) >= tuning_.enough_threads;
    if (!try_packing(fastest) && is_large)
      schedule_.lanes = affordable(static_cast<int>(tuning_.lanes));
  }

  void run_along_sweep(int fastest) {
    schedule_.runs_along_sweep = true;
    const int64_t length = sweep_length();
    if (!kernel_.is_ordered()) {
      move_to_end(schedule_.swept_loops, fastest);
      if ((kernel_.split_loop || !try_packing(fastest)) && length >= tuning_.lanes * kWarp)
        schedule_.lanes = affordable(static_cast<int>(tuning_.lanes));
    }
    const int64_t steps = (length + schedule_.lanes - 1) / schedule_.lanes;
    const int64_t to_fill = std::min(steps, tuning_.enough_threads / count_of(schedule_.row_loops));
    schedule_.members = static_cast<int>(
        std::min<int64_t>(ceiling_power(std::max(steps / tuning_.steps_per_member, to_fill)),
                          shares_launch_ ? tuning_.threads : tuning_.members));
    schedule_.threads = std::max(schedule_.threads, schedule_.members);
  }

  void run_across_rows(int fastest) {
    move_to_end(schedule_.row_loops, fastest);
    const int64_t sharers =
        kernel_.is_ordered() ? 1 : std::max<int64_t>(sweep_length() / tuning_.steps_per_member, 1);
    if (count_of(schedule_.row_loops) * sharers >= tuning_.enough_threads && scatter() == nullptr)
      try_packing(fastest);
    const int64_t rows = count_of(schedule_.row_loops) / schedule_.lanes;
    const int64_t wanted = std::min(tuning_.enough_threads / rows, sharers);
    const int64_t side_by_side = std::min<int64_t>(ceiling_power(rows), kWarp);
    schedule_.members =
        static_cast<int>(std::min(ceiling_power(wanted), schedule_.threads / side_by_side));
  }

  int affordable(int lanes) const {
    while (lanes > 1 && lanes * kernel_.cost() > kMaxCostOfLanes) lanes /= 2;
    return lanes;
  }

  // Whether each run of `lanes` iterations is one aligned piece of memory. Buffers start on a
  // boundary of 256 bytes.
  bool is_aligned(const Instruction& access, int loop, int lanes) const {
    const auto is_whole = [&](const Size& size) { return divide_exactly(size, lanes).has_value(); };
    const Size& count = kernel_.loops[loop].extent;
    const Index rest = access.index + Index::loop(loop, count) * -1;
    return is_whole(count) && is_whole(step_.pointers[access.argument].offset + rest.offset()) &&
           std::ranges::all_of(rest.terms(), is_whole, &Index::Term::coefficient);
  }

  bool try_packing(int loop) {
    int64_t widest = 1;
    for (const Instruction& access : kernel_.body) {
      if (is_contiguous(access, loop)) widest = std::max(widest, byte_width(access.dtype));
    }
    return try_packing(
        loop,
        affordable(static_cast<int>(std::min<int64_t>(tuning_.pack_bytes / widest, kMaxLanes))));
  }

  bool try_packing(int loop, int lanes) {
    std::vector<int> packed;
    for (int id = 0; id < kernel_.size(); ++id) {
      const Instruction& access = kernel_.body[id];
      if (!is_contiguous(access, loop) || access.op == Op::kAccumulate) continue;
      // Packed lanes would spread a warp's unaligned accesses over more memory than they use.
      if (!is_aligned(access, loop, lanes)) return false;
      packed.push_back(id);
    }
    if (lanes == 1 || packed.empty()) return false;
    schedule_.lanes = lanes;
    schedule_.lanes_are_packed = true;
    schedule_.packed_accesses = std::move(packed);
    return true;
  }

  bool try_tiles(int across) {
    const int lanes = kWarp * kWarp / schedule_.threads;
    const auto fills_half = [&](int loop) { return 2 * extent(loop) >= kWarp; };
    if (!fills_half(across) || affordable(lanes) != lanes || scatter() != nullptr) return false;
    for (const int down : std::vector(schedule_.row_loops)) {
      for (int id = 0; id < kernel_.size() && down != across && fills_half(down); ++id) {
        const Instruction& load = kernel_.body[id];
        const std::optional<Size> stride = stride_along(load.index, across, placements_);
        if (load.op == Op::kLoad && load.dependencies().empty() && is_contiguous(load, down) &&
            stride && !stride->is(0) && !stride->is(1) &&
            schedule_.transposed_loads.size() < kMaxTransposedLoads) {
          schedule_.transposed_loads.push_back(id);
        }
      }
      if (!schedule_.is_tiled()) continue;
      move_to_end(schedule_.row_loops, down);
      move_to_end(schedule_.row_loops, across);
      schedule_.lanes = lanes;
      if (std::ranges::all_of(schedule_.transposed_loads, [&](int id) {
            return is_aligned(kernel_.body[id], down, schedule_.lanes);
          }))
        try_packing(across, schedule_.lanes);
      return true;
    }
    return false;
  }

  bool has_narrow_indices() const {
    bool fits = assume_at_most(kernel_.iteration_count(), kMaxNarrowIndex);
    const auto check = [&](const Index& index) {
      const Index::Bounds bounds = index.bounds();
      fits = fits && assume_at_most(bounds.max, kMaxNarrowIndex) &&
             assume_at_most(-kMaxNarrowIndex, bounds.min);
    };
    for (const Instruction& instruction : kernel_.body) {
      check(instruction.index);
      instruction.index.for_each_atom([&](const Atom& atom) {
        check(Index(atom.size));
        if (atom.operand) check(*atom.operand);
      });
    }
    return fits;
  }

  const Step& step_;
  const Kernel& kernel_;
  std::vector<Placement> placements_;
  bool shares_launch_;
  const Tuning& tuning_ = tuning();
  Schedule schedule_;
};

}  // namespace

Schedule choose_schedule(const Step& step, bool shares_launch) {
  return Scheduler(step, shares_launch).choose();
}

Grid grid_of(const Kernel& kernel, const Schedule& schedule) {
  Grid grid{.chunks_per_block = schedule.is_tiled() ? 1 : schedule.rows_per_block(),
            .threads_per_block = schedule.threads};
  for (size_t k = 0; k < schedule.row_loops.size(); ++k) {
    const bool is_in_squares = schedule.is_tiled() && k + 2 >= schedule.row_loops.size();
    grid.axes.push_back({kernel.loops[schedule.row_loops[k]].extent, is_in_squares ? kWarp : 1});
  }
  return grid;
}

std::string to_string(const Schedule& schedule) {
  const auto names = [](const std::vector<int>& loops) {
    return "[" + comma_separated(loops, [](int loop) { return fmt::format("i{}", loop); }) + "]";
  };
  std::string text = "rows " + names(schedule.row_loops);
  if (schedule.is_tiled())
    return text + (schedule.lanes_are_packed ? ", in packed squares" : ", in squares");
  if (!schedule.swept_loops.empty()) {
    text += fmt::format(", each swept over {} by {} threads", names(schedule.swept_loops),
                        schedule.members);
  }
  return text + fmt::format(", {} {}lanes {}", schedule.lanes,
                            schedule.lanes_are_packed ? "packed " : "",
                            schedule.runs_along_sweep ? "along the sweep" : "across the rows");
}

}  // namespace weft::cuda
