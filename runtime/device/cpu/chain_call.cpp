#include "runtime/device/cpu/chain_call.h"

#include <algorithm>

#include "runtime/device/cpu/partition.h"
#include "runtime/device/task_queue.h"
#include "runtime/device/thread_pool.h"

namespace weft::cpu {
namespace {

// The rest of L2 is for what the steps read and write outside the chain.
constexpr int64_t kPartsOfL2 = 4;
// With fewer rows, a matmul would wait for its packed operand to come from further away.
constexpr int64_t kMinMatmulRows = 48;
// A thread takes neighbouring blocks together, as they share packed operands and prefetched rows.
constexpr int64_t kTurnsPerThread = 12;

}  // namespace

ChainCall::ChainCall(std::span<const LoadedStep> steps, const Frame& frame)
    : frame_(frame),
      rows_(frame.program.chains[steps[0].step->chain.value()].rows.evaluate(frame.symbols)),
      period_(rows_) {
  int64_t bytes_per_row = 0;
  for (const LoadedStep& code : steps) {
    if (code.grid != nullptr) {
      const KernelCall call(code, frame);
      stages_.push_back({code.step, call, call.chunks() / rows_});
    } else {
      const MatmulCall call = as_matmul(code).bind(frame.symbols);
      stages_.push_back({code.step, call, product(call.batch) * call.m / rows_});
    }
    for (const Pointer& pointer : code.step->pointers) {
      const BufferDef& buffer = frame.program.buffers[pointer.buffer];
      if (!pointer.written || !buffer.is_private) continue;
      buffers_.push_back({pointer.buffer, buffer.elements.evaluate(frame.symbols) / rows_ *
                                              byte_width(buffer.dtype)});
      if (buffer.allocation == pointer.buffer) bytes_per_row += buffers_.back().row_bytes;
    }
  }
  choose_blocks(bytes_per_row);
  lay_out_scratch();
}

void ChainCall::choose_blocks(int64_t bytes_per_row) {
  const int64_t l2_bytes = std::get<CpuTarget>(frame_.program.target).l2_bytes;
  int64_t height = std::max<int64_t>(l2_bytes / kPartsOfL2 / bytes_per_row, 1);
  for (const Stage& stage : stages_) {
    const auto* matmul = std::get_if<MatmulCall>(&stage.call);
    if (matmul == nullptr) continue;
    height = std::max(height, divide_up(kMinMatmulRows, stage.chunks_per_row));
    if (stage.chunks_per_row == 1) {
      period_ = matmul->m;
      step_ = matmul->code->tile.rows;
    }
  }
  height = std::min(height, divide_up(rows_, frame_.threads));
  blocks_per_period_ = divide_up(period_, round_up(height, step_));
  threads_ = std::min<int64_t>(frame_.threads, rows_ / period_ * blocks_per_period_);
}

void ChainCall::lay_out_scratch() {
  for (Stage& stage : stages_) {
    if (const auto* matmul = std::get_if<MatmulCall>(&stage.call)) {
      stage.scratch_offset = bytes_per_thread_;
      bytes_per_thread_ += RowMultiplier::scratch_bytes(*matmul);
    }
  }
  for (PrivateBuffer& buffer : buffers_) {
    const int allocation = frame_.program.buffers[buffer.id].allocation.value();
    if (allocation == buffer.id) {
      buffer.offset = bytes_per_thread_;
      bytes_per_thread_ += round_up(rows_of(0).end * buffer.row_bytes, kCacheLine);
    } else {
      buffer.offset = std::ranges::find(buffers_, allocation, &PrivateBuffer::id)->offset;
    }
  }
}

// No block is larger than the first.
Interval ChainCall::rows_of(int64_t block) const {
  const int64_t first = block / blocks_per_period_ * period_;
  const Interval within = part_of(period_, step_, blocks_per_period_, block % blocks_per_period_);
  return {first + within.begin, first + within.end};
}

void ChainCall::run() const {
  const int64_t blocks = rows_ / period_ * blocks_per_period_;
  const int64_t turns = std::min(blocks, threads_ * kTurnsPerThread);
  TaskQueue tasks(turns);
  parallel_for(static_cast<int>(threads_), [&](int thread) {
    while (const std::optional<int64_t> turn = tasks.take(thread)) {
      run_blocks(part_of(blocks, 1, turns, *turn),
                 static_cast<char*>(frame_.scratch) + thread * bytes_per_thread_);
    }
  });
}

void ChainCall::run_blocks(Interval blocks, char* scratch) const {
  absl::InlinedVector<RowMultiplier, 4> multipliers;
  for (const Stage& stage : stages_) multipliers.emplace_back(scratch + stage.scratch_offset);
  Addresses memory = frame_.buffers;
  for (int64_t block = blocks.begin; block < blocks.end; ++block) {
    const Interval rows = rows_of(block);
    // Steps index a private buffer as a whole, so it starts as far before the block as they expect.
    for (const PrivateBuffer& buffer : buffers_)
      memory[buffer.id] = scratch + (buffer.offset - rows.begin * buffer.row_bytes);
    for (size_t k = 0; k < stages_.size(); ++k) {
      const Stage& stage = stages_[k];
      const Addresses addresses = frame_.addresses(*stage.step, memory);
      const Interval chunks{rows.begin * stage.chunks_per_row, rows.end * stage.chunks_per_row};
      if (const auto* kernel = std::get_if<KernelCall>(&stage.call)) {
        kernel->run(addresses, chunks);
      } else {
        MatmulCall call = std::get<MatmulCall>(stage.call);
        call.bind_memory(addresses);
        multipliers[k].run(call, chunks);
      }
    }
  }
}

}  // namespace weft::cpu
