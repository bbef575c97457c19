#include "codegen/cpu/traffic.h"
#include "codegen/cpu/dots.h"

#include <algorithm>
#include <map>

namespace weft {
namespace {

// How far ahead a run of memory is prefetched: about the latency of memory, at one core's
// bandwidth. Down columns, each line of a band is a run of its own.
constexpr int64_t kPrefetchBytes = 2048;
constexpr int64_t kColumnStepsAhead = 2;
// The best of 16, 32 and 64 on `odd_transpose`, in bench/peers/awkward_shapes.py.
constexpr int64_t kTileStepsAhead = 32;
// Less is not worth the instructions, and a longer step is one down the columns of a wide matrix.
constexpr int64_t kMinWeightBytes = int64_t{32} << 10;
constexpr int64_t kMaxStepBytes = 1024;
// A shorter row would be mostly its unaligned ends.
constexpr int64_t kMinBytesToAlign = 1024;

class TrafficPlanner {
 public:
  TrafficPlanner(const Program& program, const Step& step, const CpuTarget& target,
                 CpuSchedule& schedule)
      : program_(program),
        step_(step),
        kernel_(std::get<Kernel>(step.work)),
        target_(target),
        schedule_(schedule) {}

  void plan() {
    if (!schedule_.vector_loop) return;
    const int64_t bytes = bytes_touched();
    if (bytes > 2 * target_.l2_bytes) choose_lookahead();
    if (has_dot(kernel_) || step_.is_prologue) follow_weights();
    // An epilogue runs on a few rows at a time, and would wait for its stores after each.
    if (step_.chain && program_.chains[*step_.chain].is_led_by_routine()) return;
    if (target_.gains_by_streaming && bytes >= target_.last_cache_bytes) choose_streams();
  }

 private:
  int allocation_of(const Pointer& pointer) const {
    return program_.buffers[pointer.buffer].allocation.value_or(pointer.buffer);
  }
  int64_t extent(int loop) const { return kernel_.loops[loop].extent.hint(); }

  int64_t bytes_touched() const {
    std::map<int, int64_t> bytes;
    for (const Pointer& pointer : step_.pointers) {
      const BufferDef& buffer = program_.buffers[pointer.buffer];
      if (buffer.is_private) continue;
      int64_t& own = bytes[allocation_of(pointer)];
      own = std::min(buffer.bytes().hint(),
                     own + kernel_.iteration_count().hint() * byte_width(buffer.dtype));
    }
    int64_t total = 0;
    for (const auto& [allocation, own] : bytes) total += own;
    return total;
  }

  // The processor's own prefetchers stop at each page, miss the next row while a kernel sweeps one
  // that is in cache, and lose track of the many short runs in columns and tiles.
  void choose_lookahead() {
    const int vector_loop = *schedule_.vector_loop;
    const int64_t element_bytes = target_.vector_bytes / schedule_.lanes;
    if (schedule_.tile_loop) {
      const std::vector<int>& order = schedule_.parallel_order;
      const bool is_one_block =
          std::max(extent(vector_loop), extent(*schedule_.tile_loop)) <= kVectorGrain;
      schedule_.lookahead = is_one_block && order.size() > 2
                                ? Lookahead{order[order.size() - 3], 1}
                                : Lookahead{vector_loop, kTileStepsAhead};
      return;
    }
    if (kernel_.has_serial_loop() && !kernel_.loops[vector_loop].serial) {
      schedule_.lookahead = {vector_loop, kColumnStepsAhead * schedule_.lanes * schedule_.unroll};
      return;
    }
    int64_t row_bytes = element_bytes;
    for (const int loop : schedule_.serial_order) row_bytes *= extent(loop);
    if (sweeps_again() && !schedule_.parallel_order.empty() && row_bytes <= target_.l2_bytes / 8) {
      schedule_.lookahead = {schedule_.parallel_order.back(),
                             std::max<int64_t>(kPrefetchBytes / row_bytes, 1)};
    } else {
      schedule_.lookahead = {vector_loop, kPrefetchBytes / element_bytes};
    }
  }

  // A model's weights come from memory, however small each is. Where the kernel's largest operand
  // is read in order, the lookahead goes along the outermost loop within one of its rows or panels.
  void follow_weights() {
    const auto bytes_read = [&](const Instruction& load) {
      const Size span = load.index.bounds().max + 1;
      return load.op == Op::kLoad ? span.hint() * byte_width(load.dtype) : 0;
    };
    const Instruction& largest = *std::ranges::max_element(kernel_.body, {}, bytes_read);
    if (bytes_read(largest) < kMinWeightBytes || schedule_.tile_loop) return;
    // With so little work for each line, these cores' own prefetchers do a tenth better alone.
    if (isFloatingType(largest.dtype) && kernel_.loops[*schedule_.vector_loop].serial &&
        target_.processor.starts_with("znver")) {
      schedule_.lookahead.reset();
      return;
    }
    std::optional<Lookahead> best;
    for (int loop = 0; loop < kernel_.loop_count(); ++loop) {
      const int64_t step = largest.index.stride_of(loop).hint() * byte_width(largest.dtype);
      const bool is_along_row =
          kernel_.loops[loop].serial || (step_.is_prologue && loop >= step_.row_loops);
      if (!is_along_row || step <= 0 || step > kMaxStepBytes) continue;
      if (!best || kPrefetchBytes / step < best->distance) best = {loop, kPrefetchBytes / step};
    }
    if (best) schedule_.lookahead = best;
  }

  bool sweeps_again() const {
    return std::ranges::any_of(place_instructions(kernel_), [&](const Placement& placement) {
      return placement.sweep > 0 && (placement.loops & serial_loops(kernel_)) != 0;
    });
  }

  // An ordinary store first reads its cache line. That is wasted if the line leaves the cache
  // before anything reads it, unless the step has just read it anyway.
  void choose_streams() {
    const int loop = *schedule_.vector_loop;
    if (schedule_.tile_loop || loop != kernel_.loop_count() - 1 || schedule_.is_ragged(loop))
      return;
    std::vector<const Instruction*> unaligned;
    for (const Instruction& store : kernel_.body) {
      if (store.op != Op::kStore || is_read_soon(step_.pointers[store.argument]) ||
          overwrites_an_input(step_.pointers[store.argument]) ||
          !store.index.stride_of(loop).is(1) ||
          schedule_.lanes * byte_width(store.dtype) != target_.vector_bytes) {
        continue;
      }
      if (starts_on_lines(store)) {
        schedule_.streamed.push_back(store.argument);
      } else if (std::ranges::none_of(store.index.terms(), [](const Index::Term& term) {
                   return term.atom.kind != Atom::Kind::kLoop;
                 })) {
        unaligned.push_back(&store);
      }
    }
    // One store can be aligned, and only where no sum depends on which lane an element takes.
    if (schedule_.streamed.empty() && unaligned.size() == 1 && !kernel_.has_serial_loop() &&
        extent(loop) * byte_width(unaligned[0]->dtype) >= kMinBytesToAlign) {
      schedule_.streamed = {unaligned[0]->argument};
      schedule_.aligns_streams = true;
    }
  }

  // That may be the host's memory, which need not be aligned.
  bool overwrites_an_input(const Pointer& written) const {
    return program_.buffers[allocation_of(written)].input.has_value();
  }

  // By this step, or by another of its chain.
  bool is_read_soon(const Pointer& written) const {
    const auto reads = [&](const Step& step) {
      return std::ranges::any_of(step.pointers, [&](const Pointer& pointer) {
        return !pointer.written && allocation_of(pointer) == allocation_of(written);
      });
    };
    if (!step_.chain) return reads(step_);
    return std::ranges::any_of(
        program_.steps, [&](const Step& step) { return step.chain == step_.chain && reads(step); });
  }

  bool starts_on_lines(const Instruction& store) const {
    const auto is_aligned = [&](const Size& elements) {
      return divide_exactly(elements * byte_width(store.dtype), kCacheLine).has_value();
    };
    return is_aligned(step_.pointers[store.argument].offset) &&
           std::ranges::all_of(store.index.terms(), [&](const Index::Term& term) {
             return term.atom.kind == Atom::Kind::kLoop &&
                    (term.atom.id == schedule_.vector_loop || is_aligned(term.coefficient));
           });
  }

  const Program& program_;
  const Step& step_;
  const Kernel& kernel_;
  const CpuTarget& target_;
  CpuSchedule& schedule_;
};

}  // namespace

void plan_traffic(const Program& program, const Step& step, const CpuTarget& target,
                  CpuSchedule& schedule) {
  TrafficPlanner(program, step, target, schedule).plan();
}

}  // namespace weft
