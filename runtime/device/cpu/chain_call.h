#pragma once
#include "runtime/device/cpu/kernel_call.h"
#include "runtime/device/cpu/routines/matmul.h"

namespace weft::cpu {

/// One run of a `Chain`. Each thread takes a block of rows through every step, with that block of
/// each private buffer in its own scratch memory. The size of the blocks changes no result.
class ChainCall {
 public:
  ChainCall(std::span<const LoadedStep> steps, const Frame& frame);

  int64_t scratch_bytes() const { return threads_ * bytes_per_thread_; }
  void run() const;

 private:
  struct Stage {
    const ScheduledStep* step;
    std::variant<KernelCall, MatmulCall> call;
    int64_t chunks_per_row;  // A kernel's chunks, or a matmul's own rows.
    int64_t scratch_offset = 0;
  };
  struct PrivateBuffer {
    int id;
    int64_t row_bytes;
    int64_t offset = 0;
  };

  void choose_blocks(int64_t bytes_per_row);
  void lay_out_scratch();
  Interval rows_of(int64_t block) const;
  void run_blocks(Interval blocks, char* scratch) const;

  const Frame& frame_;
  int64_t rows_;
  absl::InlinedVector<Stage, 4> stages_;
  absl::InlinedVector<PrivateBuffer, 8> buffers_;
  // Blocks are cut within each `period_` of rows, at multiples of `step_`.
  int64_t period_;
  int64_t step_ = 1;
  int64_t blocks_per_period_ = 1;
  int64_t threads_ = 1;
  int64_t bytes_per_thread_ = 0;
};

}  // namespace weft::cpu
