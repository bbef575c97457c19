// Matmul by cuBLASLt.
#pragma once
#include <array>
#include <compare>

#include "runtime/device/cuda/driver.h"
#include "runtime/device/routine.h"

namespace weft::cuda {

/// `cublasLtMatmulHeuristicResult_t`, which starts with the algorithm.
struct BlasChoice {
  std::array<uint64_t, 12> words;
};

// clang-format off
#define WEFT_BLAS_FUNCTIONS(X)                                                                \
  X(create, cublasLtCreate, int, Handle*)                                                     \
  X(error_text, cublasLtGetStatusString, const char*, int)                                    \
  X(create_operation, cublasLtMatmulDescCreate, int, Handle*, int, int)                       \
  X(set_operation, cublasLtMatmulDescSetAttribute, int, Handle, int, const void*, size_t)     \
  X(destroy_operation, cublasLtMatmulDescDestroy, int, Handle)                                \
  X(create_layout, cublasLtMatrixLayoutCreate, int, Handle*, int, uint64_t, uint64_t, int64_t) \
  X(set_layout, cublasLtMatrixLayoutSetAttribute, int, Handle, int, const void*, size_t)      \
  X(destroy_layout, cublasLtMatrixLayoutDestroy, int, Handle)                                 \
  X(create_preference, cublasLtMatmulPreferenceCreate, int, Handle*)                          \
  X(set_preference, cublasLtMatmulPreferenceSetAttribute, int, Handle, int, const void*, size_t) \
  X(destroy_preference, cublasLtMatmulPreferenceDestroy, int, Handle)                         \
  X(choose, cublasLtMatmulAlgoGetHeuristic, int, Handle, Handle, Handle, Handle, Handle,      \
    Handle, Handle, int, BlasChoice*, int*)                                                   \
  X(matmul, cublasLtMatmul, int, Handle, Handle, const void*, const void*, Handle,            \
    const void*, Handle, const void*, const void*, Handle, void*, Handle, const BlasChoice*,  \
    void*, size_t, Handle)

#define WEFT_BLAS_CONSTANTS(X)                                                                \
  X(kBlasFloat32, CUDA_R_32F, 0)                                                              \
  X(kBlasFloat64, CUDA_R_64F, 1)                                                              \
  X(kBlasFloat16, CUDA_R_16F, 2)                                                              \
  X(kBlasBFloat16, CUDA_R_16BF, 14)                                                           \
  X(kSumInFloat32, CUBLAS_COMPUTE_32F, 68)                                                    \
  X(kRoundToTf32, CUBLAS_COMPUTE_32F_FAST_TF32, 77)                                           \
  X(kSumInFloat64, CUBLAS_COMPUTE_64F, 70)                                                    \
  X(kAsItLies, CUBLAS_OP_N, 0)                                                                \
  X(kTransposed, CUBLAS_OP_T, 1)                                                              \
  X(kFirstTranspose, CUBLASLT_MATMUL_DESC_TRANSA, 3)                                          \
  X(kSecondTranspose, CUBLASLT_MATMUL_DESC_TRANSB, 4)                                         \
  X(kEpilogue, CUBLASLT_MATMUL_DESC_EPILOGUE, 7)                                              \
  X(kBiasAddress, CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8)                                       \
  X(kAddsBias, CUBLASLT_EPILOGUE_BIAS, 4)                                                     \
  X(kBatchCount, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 5)                                       \
  X(kBatchStride, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 6)                             \
  X(kWorkspaceLimit, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1)                             \
  X(kFirstAlignment, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5)                           \
  X(kSecondAlignment, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6)                          \
  X(kAddendAlignment, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7)                          \
  X(kResultAlignment, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8)
// clang-format on
WEFT_BLAS_CONSTANTS(WEFT_DEFINE_CONSTANT)

/// What NVIDIA recommends for its larger GPUs.
inline constexpr int64_t kBlasWorkspaceBytes = int64_t{32} << 20;

/// A `BlasMatrix` with its strides bound.
struct BlasStrides {
  bool is_row_major;
  int64_t leading, batch;
  auto operator<=>(const BlasStrides&) const = default;
};

/// `copy_strided_operands` has seen to it that there are such.
BlasStrides bound_strides(const Call::Argument& matrices, std::span<const int64_t> symbols);

/// `c = a @ b`, plus a bias for each column if there is one. Halves give a float32 product. `c`
/// lies by rows.
struct BlasCall {
  ScalarType dtype;
  int64_t batch, m, n, k;
  BlasStrides a_strides, b_strides, c_strides;
  const void* a;
  const void* b;
  const void* bias = nullptr;
  void* c;
  bool adds_to_c = false;
};

/// Throws `Error` if the library is missing, so that no plan fails for that half way.
void require_blas();

/// The device's context must be current. The workspace is the start of the scratch memory.
void run_matmul(const BlasCall& call, int index, const RunContext& context);

}  // namespace weft::cuda
