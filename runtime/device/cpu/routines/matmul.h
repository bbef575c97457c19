// However a product is cut up, each element is summed in an order that depends on its sizes and
// strides alone.
// Rows are counted through all of the batch.
#pragma once
#include "runtime/device/cpu/routines/matmul_blocks.h"
#include "runtime/device/cpu/routines/unpacking_routine.h"
#include "runtime/device/executor.h"

namespace weft::cpu {

/// A `MatmulDef` with its sizes and memory bound. Halves give a float32 product.
struct MatmulCall {
  const CompiledMatmul* code;
  Dims batch;
  int64_t m, n, k;
  Dims a_strides, b_strides;
  std::optional<Patches> patches;
  bool has_panels;
  const void* a = nullptr;
  const void* b = nullptr;
  void* c = nullptr;

  void bind_memory(const Addresses& addresses);
  double multiply_adds() const;
  bool has_patches_as(int operand) const { return patches && patches->operand == operand; }
};

class MatmulRoutine final : public UnpackingRoutine {
 public:
  explicit MatmulRoutine(const RoutineSetup& setup);
  int64_t scratch_bytes(const RunContext& context) const override;
  void run_with(const Epilogue& epilogue, const Addresses& addresses,
                const RunContext& context) const override;
  int64_t scratch_bytes_unpacking(const RunContext& context) const override;
  void run_unpacking(Prologue prologue, const Epilogue& epilogue, const Addresses& addresses,
                     const RunContext& context) const override;
  /// For a chain, which runs the product a part at a time. The result has no memory yet.
  MatmulCall bind(std::span<const int64_t> symbols) const;

 private:
  MatmulDef def_;
  CompiledMatmul code_;
};

/// The only calls in a chain are matmuls.
inline const MatmulRoutine& as_matmul(const LoadedStep& step) {
  return dynamic_cast<const MatmulRoutine&>(*step.routine);
}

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

}  // namespace weft::cpu
