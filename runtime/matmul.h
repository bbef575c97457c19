// However a product is cut up, each element is summed in an order that depends on its sizes and
// strides alone.
// Rows are counted through all of the batch.
#pragma once
#include <absl/functional/function_ref.h>

#include "codegen/cpu_compiler.h"
#include "runtime/patches.h"

namespace weft {

/// A `MatmulDef` with its sizes and memory bound. Halves give a float32 product.
struct MatmulCall {
  const CompiledMatmul* code;
  Dims batch;
  int64_t m, n, k;
  Dims a_strides, b_strides;
  std::optional<Patches> patches;
  const void* a = nullptr;
  const void* b = nullptr;
  void* c = nullptr;

  double multiply_adds() const;
  bool has_patches_as(int operand) const { return patches && patches->operand == operand; }
};

/// Work on each finished rectangle of c, and its instructions per element.
struct Epilogue {
  absl::FunctionRef<void(Interval rows, Interval columns)> run;
  int cost = 0;
};

/// The scratch memory that `run_matmul` needs, for any sizes.
int64_t matmul_scratch_bytes(int threads);

/// Blocks the product for the caches and deals the blocks to threads.
void run_matmul(const MatmulCall& call, const Epilogue& epilogue, void* scratch, int threads);

/// Computes rows of a product on the calling thread. It keeps b packed from one call to the next.
class RowMultiplier {
 public:
  static int64_t scratch_bytes(const MatmulCall& call);
  explicit RowMultiplier(void* scratch) : scratch_(scratch) {}

  /// Calls may differ only in their memory.
  void run(const MatmulCall& call, Interval rows);

 private:
  void* scratch_;
  int64_t packed_entry_ = -1;
};

/// Part `number` of `count` even parts of [0, length), cut at multiples of `step`.
inline Interval part_of(int64_t length, int64_t step, int64_t count, int64_t number) {
  const int64_t steps = divide_up(length, step);
  const auto boundary = [&](int64_t k) {
    return std::min(length, (steps / count * k + std::min(k, steps % count)) * step);
  };
  return {boundary(number), boundary(number + 1)};
}

}  // namespace weft
