// From a program's step to a call: first its code, once for a plan; then its arguments, for each
// run.
#pragma once
#include <span>

#include "runtime/executor.h"
#include "runtime/kernel_cache.h"
#include "runtime/matmul.h"

namespace weft {

struct CompiledStep {
  const Step* step = nullptr;
  ScalarType dtype = kFloat32;  ///< Of its first buffer.
  CompiledMatmul matmul;

  std::shared_ptr<TieredKernel> kernel;
  std::vector<Cut> cuts;
  Size iterations;
  int cost = 0;  ///< Instructions per iteration, which is the unit of all work.
};

/// The result refers to `step`.
CompiledStep compile_step(const Program& program, const Step& step);

/// A kernel's work as a row of equal *shares*: the grains of its cut loops, in row-major order.
class KernelCall {
 public:
  KernelCall(const CompiledStep& code, const Frame& frame);

  int64_t shares() const { return product(counts_); }
  double work() const { return work_; }

  void run(const Addresses& addresses, Interval shares) const;
  /// Runs `columns` of the last cut loop, for each of `rows` of the others.
  void run(const Addresses& addresses, Interval rows, Interval columns) const;

 private:
  using Ranges = absl::InlinedVector<Interval, 4>;
  void run_leading(const Addresses& addresses, Interval shares, size_t loops, Ranges& ranges) const;

  const CompiledStep& code_;
  decltype(CompiledKernel::run) function_;
  const int64_t* symbols_;
  absl::InlinedVector<Literal, 32> scalars_;
  Dims extents_, counts_;  // Of each cut loop, in iterations and in grains.
  double work_;
};

/// With no memory yet.
MatmulCall matmul_call(const CompiledStep& code, std::span<const int64_t> symbols);
void bind_memory(MatmulCall& call, const Addresses& addresses);

/// Into how many tasks so much work is best cut.
int task_count(double work, int threads);

}  // namespace weft
