#pragma once
#include "runtime/device/cpu/partition.h"
#include "runtime/device/cpu/routines/tiled_routine.h"
#include "runtime/device/task_queue.h"
#include "runtime/device/thread_pool.h"

namespace weft::cpu {

/// Writes some panels of a product's second operand where they would be if `first` were the first
/// of all.
using Prologue = absl::FunctionRef<void(Interval panels, void* first)>;

/// A product whose second operand need not be in memory.
class UnpackingRoutine : public TiledRoutine {
 public:
  virtual int64_t scratch_bytes_unpacking(const RunContext& context) const = 0;
  virtual void run_unpacking(Prologue prologue, const Epilogue& epilogue,
                             const Addresses& addresses, const RunContext& context) const = 0;
};

/// Deals out blocks of a product, whose columns a thread unpacks at their whole depth.
class UnpackedBlocks {
 public:
  /// A block is as wide as fits `room` bytes, and at least an epilogue's grain.
  UnpackedBlocks(int64_t rows, int64_t columns, int64_t column_bytes, int64_t room)
      : rows_(rows),
        columns_(columns),
        column_bytes_(column_bytes),
        width_(std::max<int64_t>(room / (column_bytes * kEpilogueGrain), 1) * kEpilogueGrain) {}

  int64_t bytes() const { return width_ * column_bytes_; }

  /// Threads that share a block each unpack it. That pays if there are rows enough to hide it, and
  /// so few blocks that one more than another thread has would matter.
  void for_each(int threads, int64_t row_step,
                absl::FunctionRef<void(int thread, Interval rows, Interval columns)> run) const {
    constexpr int64_t kMinRowsPerThread = 128;
    constexpr int64_t kEnoughGrainsPerThread = 16;
    const int64_t grains = divide_up(columns_, kEpilogueGrain);
    const bool shares = grains % threads != 0 && grains < kEnoughGrainsPerThread * threads &&
                        rows_ >= kMinRowsPerThread * threads;
    const int64_t down = shares ? threads : 1;
    const int64_t across = std::min(round_up(divide_up(columns_, width_), threads / down), grains);
    TaskQueue tasks(down * across);
    parallel_for(threads, [&](int thread) {
      while (const std::optional<int64_t> task = tasks.take(thread)) {
        run(thread, part_of(rows_, row_step, down, *task / across),
            part_of(columns_, kEpilogueGrain, across, *task % across));
      }
    });
  }

 private:
  int64_t rows_, columns_, column_bytes_, width_;
};

}  // namespace weft::cpu
