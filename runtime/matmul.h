#pragma once
#include "codegen/cpu_compiler.h"
#include "runtime/layout.h"

namespace weft {

/// A `MatmulDef` with its sizes and memory bound.
struct MatmulCall {
  ScalarType dtype;
  Dims batch;
  int64_t m, n, k;
  Dims a_strides, b_strides;
  const void* a;
  const void* b;
  void* c;
};

/// The scratch memory that `run_matmul` needs, for any sizes.
int64_t matmul_scratch_bytes(int threads);

/// Blocks the product for the caches and deals the blocks to threads. Each element is summed in an
/// order that depends on `k` alone.
void run_matmul(const CompiledMatmul& code, const MatmulCall& call, void* scratch, int threads);

}  // namespace weft
