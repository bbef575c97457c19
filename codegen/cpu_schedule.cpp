#include "codegen/cpu_schedule.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "ir/check.h"

namespace weft {
namespace {

// Instructions per lane to load or store elements one by one, and to fold a vector's lanes.
constexpr double kScatteredCost = 2;
constexpr double kHorizontalCost = 12;
// A core runs about two scalar instructions in the time of one on vectors.
constexpr double kScalarShare = 0.5;
// Unrolling multiplies compile time, and a long body has latency enough to hide by itself.
constexpr int kFullUnroll = 4;
constexpr int kMaxCostForFullUnroll = 160;
constexpr int kMaxCostForTiles = 100;
// A loop with this many shares keeps any number of threads about evenly busy.
constexpr int64_t kEnoughShares = 32;
constexpr int64_t kCacheLine = 64;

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
      const int cost = body_cost(kernel_);
      schedule_.unroll =
          std::clamp(kFullUnroll * kMaxCostForFullUnroll / std::max(cost, 1), 1, kFullUnroll);
      if (schedule_.unroll == 3) schedule_.unroll = 2;
    }
    order_loops();
    choose_thread_loop();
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

  double row_length() const {
    double length = 1;
    for (int loop = 0; loop < kernel_.loop_count(); ++loop) {
      if (kernel_.loops[loop].serial) length *= extent(loop);
    }
    return length;
  }

  // Instructions for one row if `loop` is the vector loop.
  double cost_with_vector_loop(int loop) const {
    const bool serial = kernel_.loops[loop].serial;
    const double vectors_per_element = std::ceil(extent(loop) / schedule_.lanes) / extent(loop);
    double total = 0;
    for (int id = 0; id < kernel_.size(); ++id) {
      const Instruction& instruction = kernel_.body[id];
      if (placements_[id].loops == 0) continue;
      const bool reduces = kind_of(instruction.op) == OpKind::kReduce;
      const double cost = is_scattered(instruction, loop) ? kScatteredCost * schedule_.lanes
                                                          : op_def(instruction.op).cost;
      if (reduces || (placements_[id].loops & serial_loops(kernel_)) != 0) {
        total += cost * row_length() * vectors_per_element;
      } else {
        total += serial ? cost : cost * vectors_per_element;
      }
      if (reduces && serial) total += kHorizontalCost;
    }
    return total;
  }

  void choose_vector_loop() {
    // An ordered kernel may do better with no vectors than with lanes from rows far apart.
    double best =
        kernel_.is_ordered() ? row_length() * kScalarShare * body_cost(kernel_) : INFINITY;
    for (int loop = kernel_.shared_loop ? 1 : 0; loop < kernel_.loop_count(); ++loop) {
      if (kernel_.loops[loop].serial && kernel_.is_ordered()) continue;
      const double cost = cost_with_vector_loop(loop);
      if (cost <= best) {
        best = cost;
        schedule_.vector_loop = loop;
      }
    }
    if (!schedule_.vector_loop) schedule_.lanes = 1;
  }

  void choose_tile_loop() {
    if (!schedule_.vector_loop || kernel_.has_serial_loop()) return;
    const int across = *schedule_.vector_loop;
    if (body_cost(kernel_) > kMaxCostForTiles || extent(across) < schedule_.lanes) return;
    for (const Instruction& access : kernel_.body) {
      if (!is_scattered(access, across) || !stride_along(access.index, across, placements_)) {
        continue;
      }
      for (int loop = 0; loop < kernel_.loop_count(); ++loop) {
        const std::optional<Size> stride = stride_along(access.index, loop, placements_);
        if (stride && stride->is(1) && extent(loop) >= schedule_.lanes) schedule_.tile_loop = loop;
      }
    }
  }

  void order_loops() {
    for (int loop = 0; loop < kernel_.loop_count(); ++loop) {
      if (loop != schedule_.vector_loop && loop != schedule_.tile_loop) append(loop);
    }
    if (schedule_.tile_loop) append(*schedule_.tile_loop);
    if (schedule_.vector_loop) append(*schedule_.vector_loop);
  }

  void append(int loop) {
    (kernel_.loops[loop].serial ? schedule_.serial_order : schedule_.parallel_order)
        .push_back(loop);
  }

  // The outermost loop with enough shares gives each thread the longest runs of memory.
  void choose_thread_loop() {
    int64_t most = 0;
    for (const int loop : schedule_.parallel_order) {
      const bool in_vectors = loop == schedule_.vector_loop || loop == schedule_.tile_loop;
      const int64_t grain = in_vectors ? kVectorGrain : 1;
      const int64_t shares = (static_cast<int64_t>(extent(loop)) + grain - 1) / grain;
      if (shares > most) {
        most = shares;
        schedule_.thread_loop = loop;
        schedule_.grain = grain;
      }
      if (most >= kEnoughShares || kernel_.shared_loop) break;
    }
  }

  const Kernel& kernel_;
  std::vector<Placement> placements_;
  CpuSchedule schedule_;
};

// Whether the store fills whole cache lines, one after another, from an aligned address.
bool fills_lines(const Kernel& kernel, const Instruction& store, const Pointer& pointer,
                 const CpuSchedule& schedule, const CpuTarget& target) {
  const int64_t width = byte_width(store.dtype);
  const auto is_aligned = [&](const Size& elements) {
    return divide_exactly(elements * width, kCacheLine).has_value();
  };
  if (store.op != Op::kStore || !schedule.vector_loop || schedule.tile_loop ||
      schedule.lanes * width != target.vector_bytes ||
      !store.index.stride_of(*schedule.vector_loop).is(1) || !is_aligned(pointer.offset) ||
      schedule.vector_loop != kernel.loop_count() - 1) {
    return false;
  }
  return std::ranges::all_of(store.index.terms(), [&](const Index::Term& term) {
    return term.atom.kind == Atom::Kind::kLoop &&
           (term.atom.id == schedule.vector_loop || is_aligned(term.coefficient));
  });
}

}  // namespace

std::optional<Size> stride_along(const Index& index, int loop,
                                 const std::vector<Placement>& placements) {
  for (const auto& [atom, coefficient] : index.terms()) {
    if (atom.kind != Atom::Kind::kLoop && (loops_of(atom, placements) & loop_bit(loop)) != 0) {
      return std::nullopt;
    }
  }
  return index.stride_of(loop);
}

int body_cost(const Kernel& kernel) {
  int cost = 0;
  for (const Instruction& instruction : kernel.body) cost += op_def(instruction.op).cost;
  return cost;
}

CpuSchedule choose_schedule(const Kernel& kernel, const CpuTarget& target) {
  return Scheduler(kernel, target).choose();
}

// An ordinary store first reads its cache line. That is wasted if the line leaves the cache before
// anything reads it, unless the step has just read it anyway.
CpuSchedule choose_schedule(const Program& program, const Step& step, const CpuTarget& target) {
  const auto& kernel = std::get<Kernel>(step.work);
  CpuSchedule schedule = choose_schedule(kernel, target);
  std::map<int, int> uses;  // Of each piece of memory, by reading pointers.
  int64_t bytes = 0;
  for (const Pointer& pointer : step.pointers) {
    const BufferDef& buffer = program.buffers[pointer.buffer];
    const auto [entry, is_new] = uses.try_emplace(buffer.home.value_or(pointer.buffer));
    entry->second += pointer.written ? 0 : 1;
    if (is_new)
      bytes += std::min(buffer.elements.hint(),
                        kernel.iteration_count().hint() * std::ssize(step.pointers)) *
               byte_width(buffer.dtype);
  }
  for (const Instruction& store : kernel.body) {
    if (!store.writes() || bytes < target.last_cache_bytes / 2) continue;
    const Pointer& pointer = step.pointers[store.argument];
    const bool is_read = uses[program.buffers[pointer.buffer].home.value_or(pointer.buffer)] > 0;
    if (!is_read && fills_lines(kernel, store, pointer, schedule, target))
      schedule.streamed.push_back(store.argument);
  }
  return schedule;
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
  if (schedule.thread_loop) text += fmt::format(", threads i{}", *schedule.thread_loop);
  for (const int buffer : schedule.streamed) text += fmt::format(", stream b{}", buffer);
  return text;
}

}  // namespace weft
