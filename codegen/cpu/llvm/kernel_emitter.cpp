#include "codegen/cpu/llvm/kernel_emitter.h"

#include <map>
#include <span>

#include "codegen/cpu/llvm/accumulator.h"
#include "codegen/cpu/llvm/addressing.h"
#include "codegen/cpu/llvm/elementwise.h"
#include "codegen/cpu/llvm/run_sum.h"

namespace weft {
namespace {

// Tiles are visited in squares of this side, whose cache lines are all used before they are
// evicted.
constexpr int64_t kTileBlock = kVectorGrain;
// Stack that a kernel may use to carry costly values from one sweep over a row to the next.
constexpr int64_t kMaxScratchBytes = int64_t{48} * 1024;
// PyTorch too adds this many terms one after another before it takes more care.
constexpr int64_t kMaxPlainAdditions = 16;
// Of float32 on the narrowest target, so that every target takes care at the same length.
constexpr int64_t kFewestLanes = 4;

using Body = llvm::function_ref<void()>;

class KernelEmitter {
 public:
  KernelEmitter(llvm::Module& module, const Kernel& kernel, const CpuSchedule& schedule,
                const CpuTarget& target)
      : kernel_(kernel),
        schedule_(schedule),
        placements_(place_instructions(kernel)),
        writer_(module, kernel_name(kernel), "pppp", target.vector_bytes),
        cursor_{.counters = std::vector<llvm::Value*>(kernel.loops.size()),
                .values = std::vector<Lanes>(kernel.body.size())},
        addressing_(writer_, kernel, schedule, placements_, cursor_),
        wanted_(kernel.body.size(), true) {}

  void emit() {
    for (int loop = 0; loop < kernel_.loop_count(); ++loop) {
      ranges_.push_back({writer_.getInt64(0), addressing_.size(extent(loop))});
    }
    for (size_t k = 0; k < schedule_.cuts.size(); ++k) {
      ranges_[schedule_.cuts[k].loop] = {addressing_.range_bound(2 * k),
                                         addressing_.range_bound(2 * k + 1)};
    }
    emit_nest(schedule_.parallel_order, [&] { emit_row(); });
    // Streamed stores are not ordered with the signal that this thread is done.
    if (!schedule_.streamed.empty())
      writer_.CreateFence(llvm::AtomicOrdering::SequentiallyConsistent);
    writer_.finish();
  }

 private:
  struct Range {
    llvm::Value* begin;
    llvm::Value* end;
  };

  const Size& extent(int loop) const { return kernel_.loops[loop].extent; }
  // Whether it is known here what the loop leaves over after its whole vectors.
  bool has_known_tail(int loop) const {
    return extent(loop).is_constant() && !schedule_.is_ragged(loop);
  }
  bool is_swept(int id) const { return (placements_[id].loops & serial_loops(kernel_)) != 0; }
  bool reduces(int id) const { return kind_of(kernel_.body[id].op) == OpKind::kReduce; }
  bool vectors_are_serial() const {
    return schedule_.vector_loop && kernel_.loops[*schedule_.vector_loop].serial;
  }
  bool has_many_runs() const {
    Size count = 1;
    for (const int loop : schedule_.serial_order) {
      if (!is_in_run(loop) || schedule_.run_length > 0) count = count * extent(loop);
    }
    return !count.is_constant() ||
           count.hint() > kMaxPlainTerms * std::max<int64_t>(schedule_.run_length, 1);
  }
  bool is_in_run(int loop) const {
    return std::ranges::count(std::span(schedule_.serial_order).last(schedule_.run_loops), loop) !=
           0;
  }
  bool has_long_rows() const {
    Size length = 1;
    for (const int loop : schedule_.serial_order) length = length * extent(loop);
    const int64_t side_by_side = vectors_are_serial() ? kFewestLanes : 1;
    return !length.is_constant() || length.hint() > kMaxPlainAdditions * side_by_side;
  }

  // Loops

  void emit_nest(std::span<const int> loops, Body innermost) {
    compute_what_is_ready();
    if (loops.empty()) {
      innermost();
      return;
    }
    const int loop = loops[0];
    const auto rest = [&] { emit_nest(loops.subspan(1), innermost); };
    if (loop == schedule_.vector_loop) {
      emit_vector_loop(loop, rest);
    } else if (loop == schedule_.tile_loop) {
      in_blocks(loop, kTileBlock,
                [&] { in_blocks(loops[1], kTileBlock, [&] { emit_tile_loop(loop, rest); }); });
    } else if ((schedule_.unrolled & loop_bit(loop)) != 0) {
      for (int64_t k = 0; k < extent(loop).hint(); ++k)
        enter(loop, writer_.getInt64(k), cursor_.parts, rest);
    } else {
      iterate(loop, ranges_[loop], 1, cursor_.parts, rest);
    }
  }

  // What is computed inside a loop is forgotten after it.
  void enter(int loop, llvm::Value* counter, std::vector<Part> parts, Body body) {
    Cursor outside = cursor_;
    cursor_.counters[loop] = counter;
    cursor_.parts = std::move(parts);
    body();
    cursor_ = std::move(outside);
  }

  void iterate(int loop, Range range, int64_t step, std::vector<Part> parts, Body body) {
    writer_.loop(range.begin, range.end, step,
                 [&](llvm::Value* counter) { enter(loop, counter, std::move(parts), body); });
  }

  void in_blocks(int loop, int64_t length, Body body) {
    const Range whole = ranges_[loop];
    writer_.loop(whole.begin, whole.end, length, [&](llvm::Value* begin) {
      llvm::Value* end = writer_.CreateNSWAdd(begin, writer_.getInt64(length));
      ranges_[loop] = {begin, writer_.min(end, whole.end)};
      body();
    });
    ranges_[loop] = whole;
  }

  // Runs the steps that fit whole, and returns the rest of the range, unless there can be none.
  std::optional<Range> iterate_whole_steps(int loop, int64_t step, std::vector<Part> parts,
                                           Body body) {
    const auto [begin, end] = ranges_[loop];
    const Size& size = extent(loop);
    if (size.is_constant() && size.hint() < step) return Range{begin, end};
    llvm::Value* middle =
        writer_.CreateNSWAdd(begin, writer_.round_down(writer_.CreateNSWSub(end, begin), step));
    iterate(loop, {begin, middle}, step, std::move(parts), body);
    if (has_known_tail(loop) && size.hint() % step == 0) return std::nullopt;
    return Range{middle, end};
  }

  void emit_tile_loop(int loop, Body body) {
    const auto rows = [](int64_t count) {
      std::vector<Part> parts(count);
      for (int row = 0; row < count; ++row) parts[row].across = row;
      return parts;
    };
    const std::optional<Range> tail =
        iterate_whole_steps(loop, schedule_.lanes, rows(schedule_.lanes), body);
    if (tail) iterate(loop, *tail, tail_step(loop), rows(tail_step(loop)), body);
  }

  // A tail whose length is known is taken at once.
  int64_t tail_step(int loop) const {
    return has_known_tail(loop) ? extent(loop).hint() % schedule_.lanes : 1;
  }

  // The current parts, each extended over `length` steps of the vector loop.
  std::vector<Part> parts_over(int64_t length) {
    std::vector<Part> parts;
    for (const Part& row : cursor_.parts) {
      for (int along = 0; along < length; along += schedule_.lanes) {
        const int64_t left = length - along;
        parts.push_back(
            {along, row.across, left < schedule_.lanes ? writer_.getInt64(left) : nullptr});
      }
    }
    return parts;
  }

  void emit_vector_loop(int loop, Body body) {
    const int64_t step = int64_t{schedule_.lanes} * schedule_.unroll;
    if (schedule_.aligns_streams) {
      emit_aligned_loop(loop, step, body);
      return;
    }
    const std::optional<Range> tail = iterate_whole_steps(loop, step, parts_over(step), body);
    if (tail && has_known_tail(loop)) {
      writer_.when(writer_.CreateICmpSLT(tail->begin, tail->end),
                   [&] { enter(loop, tail->begin, parts_over(extent(loop).hint() % step), body); });
    } else if (tail) {
      iterate_masked(loop, *tail, body);
    }
  }

  void iterate_masked(int loop, Range range, Body body) {
    writer_.loop(range.begin, range.end, schedule_.lanes, [&](llvm::Value* counter) {
      std::vector<Part> parts = cursor_.parts;
      for (Part& part : parts) part.count = writer_.CreateNSWSub(range.end, counter);
      enter(loop, counter, std::move(parts), body);
    });
  }

  // Whole steps start where the streamed store starts a cache line. One more loop does both ends.
  void emit_aligned_loop(int loop, int64_t step, Body body) {
    const Range whole = ranges_[loop];
    const auto store = std::ranges::find_if(kernel_.body, [&](const Instruction& instruction) {
      return instruction.writes() && instruction.argument == schedule_.streamed[0];
    });
    llvm::Value* begin = nullptr;
    enter(loop, whole.begin, cursor_.parts, [&] {
      begin = writer_.min(writer_.CreateNSWAdd(whole.begin, addressing_.steps_to_line(*store)),
                          whole.end);
    });
    llvm::Value* end = writer_.CreateNSWAdd(
        begin, writer_.round_down(writer_.CreateNSWSub(whole.end, begin), step));
    iterate(loop, {begin, end}, step, parts_over(step), body);
    writer_.loop(writer_.getInt64(0), writer_.getInt64(2), 1, [&](llvm::Value* side) {
      llvm::Value* is_head = writer_.CreateIsNull(side);
      iterate_masked(loop,
                     {writer_.CreateSelect(is_head, whole.begin, end),
                      writer_.CreateSelect(is_head, begin, whole.end)},
                     body);
    });
  }

  // Rows

  void emit_row() {
    if (kernel_.split_loop) narrow_to_piece(*kernel_.split_loop);
    scratch_.clear();
    int sweep = 0;
    while (emit_sweep(sweep)) ++sweep;
    wanted_.assign(wanted_.size(), true);
    compute_what_is_ready();
    if (!kernel_.has_serial_loop()) prefetch();
    for (int id = 0; id < kernel_.size(); ++id) {
      if (kernel_.body[id].writes() && !is_swept(id)) write(id);
    }
  }

  void narrow_to_piece(int loop) {
    const int64_t grain = loop == schedule_.vector_loop ? kVectorGrain : 1;
    llvm::Value* whole = addressing_.size(extent(loop));
    llvm::Value* padded = addressing_.size(extent(loop) + extent(0) * grain - 1);
    llvm::Value* length =
        writer_.round_down(writer_.CreateUDiv(padded, addressing_.size(extent(0))), grain);
    llvm::Value* begin = writer_.min(writer_.CreateNSWMul(cursor_.counters[0], length), whole);
    ranges_[loop] = {begin, writer_.min(writer_.CreateNSWAdd(begin, length), whole)};
  }

  std::vector<bool> needed_by(const std::vector<int>& work, int sweep) const {
    return needed_for(kernel_, work, [&](int id) {
      return scratch_.contains(id) || (reduces(id) && placements_[id].sweep <= sweep);
    });
  }

  // The sweep that brings in most work has the most time to hide the next row's loads.
  int busiest_sweep() const {
    std::map<int, int> costs{{0, 0}};
    for (int id = 0; id < kernel_.size(); ++id) {
      if (is_swept(id)) costs[placements_[id].sweep] += op_def(kernel_.body[id].op).cost;
    }
    return std::ranges::max_element(costs, {}, [](const auto& entry) { return entry.second; })
        ->first;
  }

  void prefetch() {
    for (int id = 0; id < kernel_.size() && schedule_.lookahead; ++id) {
      const bool is_innermost = is_swept(id) || !kernel_.has_serial_loop();
      if (kind_of(kernel_.body[id].op) == OpKind::kMemory && is_innermost && !is_repeated(id))
        addressing_.prefetch(kernel_.body[id], *schedule_.lookahead);
    }
  }

  // Whether an earlier copy of an unrolled loop's body has the same access.
  bool is_repeated(int id) const {
    for (int loop = 0; loop < kernel_.loop_count(); ++loop) {
      const auto* counter = llvm::dyn_cast_or_null<llvm::ConstantInt>(cursor_.counters[loop]);
      if ((schedule_.unrolled & ~placements_[id].loops & loop_bit(loop)) != 0 &&
          counter != nullptr && !counter->isZero())
        return true;
    }
    return false;
  }

  // One pass over the serial loops. Returns false if there was nothing left to do in one.
  bool emit_sweep(int sweep) {
    const std::vector<int> work = work_of_sweeps(kernel_, placements_, sweep, sweep);
    if (work.empty()) return false;
    wanted_ = needed_by(work, sweep);
    const std::map<int, llvm::Value*> to_keep = reserve_scratch(sweep);
    std::map<int, Accumulator> accumulators;
    for (const int id : work) {
      if (!reduces(id)) continue;
      accumulators.try_emplace(id, writer_, kernel_.body[id].op, kernel_.body[id].dtype,
                               schedule_.lanes, cursor_.parts.size(), vectors_are_serial(),
                               is_in_runs(id) ? has_many_runs() : has_long_rows());
    }
    scans_.clear();
    for (int id = 0; id < kernel_.size(); ++id) {
      if (!wanted_[id] || kind_of(kernel_.body[id].op) != OpKind::kScan) continue;
      scans_.try_emplace(id, writer_, kernel_.body[id].op, kernel_.body[id].dtype, schedule_.lanes,
                         cursor_.parts.size(), false, true);
    }
    emit_runs(accumulators, [&] {
      if (sweep == prefetching_sweep_) prefetch();
      for (auto& [id, accumulator] : accumulators) {
        if (is_in_runs(id)) continue;
        const Lanes& value = cursor_.values[kernel_.body[id].operands[0]];
        accumulator.add(vectors_are_serial()
                            ? select(addressing_.in_range(), value, accumulator.identity())
                            : value);
      }
      for (const auto& [id, memory] : to_keep) keep(id, memory);
      for (const int id : work) {
        if (!reduces(id)) write(id);
      }
    });
    for (auto& [id, accumulator] : accumulators) cursor_.values[id] = accumulator.result();
    scratch_.insert(to_keep.begin(), to_keep.end());
    return true;
  }

  bool is_in_runs(int id) const {
    return kernel_.body[id].op == Op::kDot && schedule_.run_loops > 0;
  }

  // The serial loops around `innermost`, with the work of each `dot`.
  void emit_runs(std::map<int, Accumulator>& accumulators, Body innermost) {
    const std::span<const int> order = schedule_.serial_order;
    const auto emit_run = [&] {
      std::map<int, RunSum> sums;
      for (const auto& [id, accumulator] : accumulators) {
        if (!is_in_runs(id)) continue;
        sums.try_emplace(id, writer_, factors_of(kernel_, schedule_, id), accumulator.identity(),
                         vectors_are_serial() ? schedule_.unroll : cursor_.parts.size());
      }
      emit_nest(order.last(schedule_.run_loops), [&] {
        for (auto& [id, sum] : sums)
          sum.add(cursor_.values, vectors_are_serial() ? addressing_.in_range() : Lanes{});
        innermost();
      });
      for (auto& [id, sum] : sums) accumulators.at(id).add(sum.result(cursor_.values));
    };
    emit_nest(order.first(order.size() - schedule_.run_loops), [&] {
      if (schedule_.run_length > 0) {
        in_blocks(order.back(), schedule_.run_length, emit_run);
      } else {
        emit_run();
      }
    });
  }

  // Scratch rows: softmax computes `exp` for its sum, and reads it back for the division.

  std::map<int, llvm::Value*> reserve_scratch(int sweep) {
    std::map<int, llvm::Value*> reserved;
    if (!schedule_.vector_loop || schedule_.serial_order.size() != 1 || kernel_.split_loop)
      return reserved;
    const Size& length = extent(schedule_.serial_order[0]);
    const std::vector<bool> needed_later =
        needed_by(work_of_sweeps(kernel_, placements_, sweep + 1, kernel_.size()), sweep + 1);
    for (int id = 0; id < kernel_.size() && length.is_constant(); ++id) {
      const Instruction& instruction = kernel_.body[id];
      const int64_t padded = length.hint() * scratch_stride() + schedule_.lanes;
      const int64_t bytes = padded * byte_width(instruction.dtype);
      if (!wanted_[id] || !needed_later[id] || !is_swept(id) || scratch_.contains(id) ||
          op_def(instruction.op).cost < kPolynomialCost) {
        continue;
      }
      llvm::AllocaInst*& row = scratch_rows_[id];
      if (row == nullptr && scratch_bytes_ + bytes <= kMaxScratchBytes) {
        scratch_bytes_ += bytes;
        row = writer_.variable(
            llvm::ArrayType::get(writer_.register_type(instruction.dtype), padded));
        row->setAlignment(llvm::Align(schedule_.lanes * elementSize(instruction.dtype)));
      }
      if (row != nullptr) reserved[id] = row;
    }
    return reserved;
  }

  int64_t scratch_stride() const {
    return vectors_are_serial() ? 1 : schedule_.lanes * schedule_.unroll;
  }

  llvm::Value* scratch_address(int id, llvm::Value* row, const Part& part) {
    llvm::Value* first = writer_.CreateNSWMul(cursor_.counters[schedule_.serial_order[0]],
                                              writer_.getInt64(scratch_stride()));
    return writer_.CreateGEP(writer_.register_type(kernel_.body[id].dtype), row,
                             writer_.CreateNSWAdd(first, writer_.getInt64(part.along)));
  }

  void keep(int id, llvm::Value* row) {
    for (size_t k = 0; k < cursor_.parts.size(); ++k) {
      writer_.CreateStore(cursor_.values[id][k], scratch_address(id, row, cursor_.parts[k]));
    }
  }

  Lanes recall(int id, llvm::Value* row) {
    llvm::Type* type =
        llvm::FixedVectorType::get(writer_.register_type(kernel_.body[id].dtype), schedule_.lanes);
    Lanes value{&writer_, {}};
    for (const Part& part : cursor_.parts) {
      value.parts.push_back(writer_.CreateLoad(type, scratch_address(id, row, part)));
    }
    return value;
  }

  // Instructions

  void compute_what_is_ready() {
    LoopSet entered = 0;
    for (int loop = 0; loop < kernel_.loop_count(); ++loop) {
      if (cursor_.counters[loop] != nullptr) entered |= loop_bit(loop);
    }
    const auto is_known = [&](int id) { return static_cast<bool>(cursor_.values[id]); };
    for (int id = 0; id < kernel_.size(); ++id) {
      const Instruction& instruction = kernel_.body[id];
      if (!wanted_[id] || is_known(id) || reduces(id) || instruction.writes() ||
          (placements_[id].loops & ~entered) != 0) {
        continue;
      }
      if (const auto kept = scratch_.find(id); kept != scratch_.end()) {
        cursor_.values[id] = recall(id, kept->second);
      } else if (std::ranges::all_of(instruction.dependencies(), is_known)) {
        cursor_.values[id] = compute(id);
      }
    }
  }

  Lanes compute(int id) {
    const Instruction& instruction = kernel_.body[id];
    if (const auto scan = scans_.find(id); scan != scans_.end()) {
      scan->second.add(cursor_.values[instruction.operands[0]]);
      return scan->second.result();
    }
    switch (instruction.op) {
      case Op::kConstant:
        return constant_lanes(writer_, schedule_.lanes, instruction.dtype, instruction.literal);
      case Op::kScalar: return addressing_.scalar(instruction);
      case Op::kIota: return addressing_.positions(instruction.index);
      case Op::kLoad: return addressing_.load(instruction);
      default: break;
    }
    std::vector<Lanes> operands;
    operands.reserve(instruction.operands.size());
    for (const int operand : instruction.operands) operands.push_back(cursor_.values[operand]);
    const Lanes value = emit_elementwise(instruction.op, instruction.dtype,
                                         kernel_.body[instruction.operands.back()].dtype, operands);
    return needs_fence(id) ? intrinsic(llvm::Intrinsic::arithmetic_fence, value) : value;
  }

  // Where LLVM 19 knows that a lane of both operands is 0, it takes their quotient for 0 too, and
  // drops a mask that would hide the NaN. It knows that of padding, which is masked before lanes
  // are folded, and of what a position selects. A fence takes no instruction, but it also hides
  // which lanes are unused, so other quotients go without.
  bool needs_fence(int id) const {
    if (kernel_.body[id].op != Op::kDiv || !isFloatingType(kernel_.body[id].dtype)) return false;
    const std::vector<bool> sources = needed_for(kernel_, {id}, [](int) { return false; });
    std::vector<int> folds;
    for (int other = 0; other < kernel_.size(); ++other) {
      if (sources[other] && kernel_.body[other].op == Op::kIota) return true;
      if (reduces(other) && vectors_are_serial()) folds.push_back(other);
    }
    return needed_for(kernel_, folds, [](int) { return false; })[id];
  }

  void write(int id) {
    const Instruction& instruction = kernel_.body[id];
    const Lanes& value = cursor_.values[instruction.operands[0]];
    addressing_.store(instruction, instruction.combiner == Op::kStore
                                       ? value
                                       : emit_elementwise(instruction.combiner, instruction.dtype,
                                                          instruction.dtype,
                                                          {addressing_.load(instruction), value}));
  }

  const Kernel& kernel_;
  const CpuSchedule& schedule_;
  std::vector<Placement> placements_;
  FunctionWriter writer_;
  Cursor cursor_;
  Addressing addressing_;
  std::vector<Range> ranges_;
  std::vector<bool> wanted_;          // The instructions that the code being emitted has a use for.
  std::map<int, Accumulator> scans_;  // Those of the sweep being emitted.
  std::map<int, llvm::Value*> scratch_;  // The rows that earlier sweeps have filled.
  std::map<int, llvm::AllocaInst*> scratch_rows_;
  int64_t scratch_bytes_ = 0;
  int prefetching_sweep_ = busiest_sweep();
};

}  // namespace

void emit_kernel(llvm::Module& module, const Kernel& kernel, const CpuSchedule& schedule,
                 const CpuTarget& target) {
  KernelEmitter(module, kernel, schedule, target).emit();
}

}  // namespace weft
