// Products of bytes. A block of b's panels stays in L2 while each strip of a's rows meets it.
#include "ir/routines/byte_matmul.h"

#include "runtime/device/cpu/partition.h"
#include "runtime/device/cpu/routines/tiled_routine.h"
#include "runtime/device/task_queue.h"
#include "runtime/device/thread_pool.h"

namespace weft::cpu {
namespace {

class ByteMatmul final : public TiledRoutine {
 public:
  explicit ByteMatmul(const RoutineSetup& setup)
      : call_(setup.call()),
        multiply_(entry_for<MultiplyBytesEntry>(setup, MicrokernelJob::kMultiplyBytes)),
        strip_rows_(setup.step.tile.rows),
        block_bytes_(std::get<CpuTarget>(setup.target).l2_bytes / 2) {}

  int64_t scratch_bytes(const RunContext& context) const override {
    return context.threads * scratch_per_thread(context);
  }

  void run_with(const Epilogue& epilogue, const Addresses& addresses,
                const RunContext& context) const override {
    const int64_t m = call_.results[0].shape[0].evaluate(context.symbols);
    const int64_t n = call_.results[0].shape[1].evaluate(context.symbols);
    const int64_t k = depth(context);
    const int threads =
        threads_for(static_cast<double>(m * n) * static_cast<double>(k), context.threads);
    // Threads share the rows if there are more of those, and else the columns.
    const int64_t row_blocks =
        m >= n / 2 ? std::min<int64_t>(threads, divide_up(m, strip_rows_)) : 1;
    const int64_t column_blocks =
        std::min(round_up(divide_up(n * k, block_bytes_), row_blocks > 1 ? 1 : threads),
                 divide_up(n, kEpilogueGrain));
    TaskQueue tasks(row_blocks * column_blocks);
    parallel_for(threads, [&](int thread) {
      char* scratch = static_cast<char*>(context.scratch) + thread * scratch_per_thread(context);
      while (const std::optional<int64_t> task = tasks.take(thread)) {
        const Interval rows = part_of(m, strip_rows_, row_blocks, *task / column_blocks);
        const Interval columns = part_of(n, kEpilogueGrain, column_blocks, *task % column_blocks);
        for (int64_t row = rows.begin; row < rows.end; row += strip_rows_) {
          const int64_t end = std::min(row + strip_rows_, rows.end);
          const ByteStrip strip{static_cast<const int8_t*>(addresses[0]) + row * k,
                                static_cast<const int8_t*>(addresses[1]) + columns.begin * k,
                                static_cast<int32_t*>(addresses[2]) + row * n + columns.begin,
                                n,
                                end - row,
                                (columns.end - columns.begin) / kBytePanelWidth,
                                k / kBytesPerLane,
                                scratch};
          multiply_(&strip);
          epilogue.run({row, end}, columns);
        }
      }
    });
  }

 private:
  int64_t depth(const RunContext& context) const {
    return call_.operands[0].sizes[1].evaluate(context.symbols);
  }
  int64_t scratch_per_thread(const RunContext& context) const {
    return 2 * strip_rows_ * round_up(depth(context), kCacheLine);
  }

  const Call& call_;
  MultiplyBytesEntry multiply_;
  int64_t strip_rows_, block_bytes_;
};

}  // namespace

std::unique_ptr<Routine> make_byte_matmul(const RoutineSetup& setup) {
  return std::make_unique<ByteMatmul>(setup);
}

}  // namespace weft::cpu
