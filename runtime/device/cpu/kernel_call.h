#pragma once
#include <span>

#include "ir/program/cpu_abi.h"
#include "runtime/device/executor.h"

namespace weft::cpu {

/// One run of a kernel, with its arguments bound. Its work is the chunks of its `Grid`.
class KernelCall {
 public:
  KernelCall(const LoadedStep& code, const Frame& frame);

  int64_t chunks() const { return product(counts_); }
  double work() const { return work_; }

  void run(const Addresses& addresses, Interval chunks) const;
  /// Runs `columns` of the last axis, for each of `rows` of the others.
  void run(const Addresses& addresses, Interval rows, Interval columns) const;

 private:
  using Ranges = absl::InlinedVector<Interval, 4>;
  void run_leading(const Addresses& addresses, Interval chunks, size_t loops, Ranges& ranges) const;

  const Grid& grid_;
  KernelEntry function_;
  const int64_t* symbols_;
  absl::InlinedVector<Literal, 32> scalars_;
  Dims extents_, counts_;  // Of each axis, in iterations and in chunks.
  double work_;
};

/// Into how many tasks so much work is best cut.
int task_count(double work, int threads);

}  // namespace weft::cpu
