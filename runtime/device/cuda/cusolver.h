// What weft calls of cuSOLVER, and of cuBLAS for triangular systems. Both are opened at run time.
// Matrices lie by columns, and every address is the device's.
#pragma once
#include "runtime/device/cuda/driver.h"

namespace weft::cuda {

// clang-format off
#define WEFT_SOLVER_SPACES void*, size_t, void*, size_t
#define WEFT_SOLVER_MULTIPLY_OUT(X, member, name)                                                    \
  X(member##_room, cusolverDn##name##_bufferSize, int, Handle, int, int, int, const void*, int,      \
    const void*, int*)                                                                               \
  X(member, cusolverDn##name, int, Handle, int, int, int, void*, int, const void*, void*, int, int*)

#define WEFT_SOLVER_FUNCTIONS(X)                                                                     \
  X(create, cusolverDnCreate, int, Handle*)                                                          \
  X(create_settings, cusolverDnCreateParams, int, Handle*)                                           \
  X(set_stream, cusolverDnSetStream, int, Handle, Handle)                                            \
  X(potrf_room, cusolverDnXpotrf_bufferSize, int, Handle, Handle, int, int64_t, int, const void*,    \
    int64_t, int, size_t*, size_t*)                                                                  \
  X(potrf, cusolverDnXpotrf, int, Handle, Handle, int, int64_t, int, void*, int64_t, int,            \
    WEFT_SOLVER_SPACES, int*)                                                                        \
  X(getrf_room, cusolverDnXgetrf_bufferSize, int, Handle, Handle, int64_t, int64_t, int,             \
    const void*, int64_t, int, size_t*, size_t*)                                                     \
  X(getrf, cusolverDnXgetrf, int, Handle, Handle, int64_t, int64_t, int, void*, int64_t, int64_t*,   \
    int, WEFT_SOLVER_SPACES, int*)                                                                   \
  X(getrs, cusolverDnXgetrs, int, Handle, Handle, int, int64_t, int64_t, int, const void*, int64_t,  \
    const int64_t*, int, void*, int64_t, int*)                                                       \
  X(geqrf_room, cusolverDnXgeqrf_bufferSize, int, Handle, Handle, int64_t, int64_t, int,             \
    const void*, int64_t, int, const void*, int, size_t*, size_t*)                                   \
  X(geqrf, cusolverDnXgeqrf, int, Handle, Handle, int64_t, int64_t, int, void*, int64_t, int, void*, \
    int, WEFT_SOLVER_SPACES, int*)                                                                   \
  X(syevd_room, cusolverDnXsyevd_bufferSize, int, Handle, Handle, int, int, int64_t, int,            \
    const void*, int64_t, int, const void*, int, size_t*, size_t*)                                   \
  X(syevd, cusolverDnXsyevd, int, Handle, Handle, int, int, int64_t, int, void*, int64_t, int,       \
    void*, int, WEFT_SOLVER_SPACES, int*)                                                            \
  X(gesvd_room, cusolverDnXgesvd_bufferSize, int, Handle, Handle, signed char, signed char, int64_t, \
    int64_t, int, const void*, int64_t, int, const void*, int, const void*, int64_t, int,            \
    const void*, int64_t, int, size_t*, size_t*)                                                     \
  X(gesvd, cusolverDnXgesvd, int, Handle, Handle, signed char, signed char, int64_t, int64_t, int,   \
    void*, int64_t, int, void*, int, void*, int64_t, int, void*, int64_t, int, WEFT_SOLVER_SPACES,   \
    int*)                                                                                            \
  WEFT_SOLVER_MULTIPLY_OUT(X, sorgqr, Sorgqr)                                                        \
  WEFT_SOLVER_MULTIPLY_OUT(X, dorgqr, Dorgqr)                                                        \
  WEFT_SOLVER_MULTIPLY_OUT(X, cungqr, Cungqr)                                                        \
  WEFT_SOLVER_MULTIPLY_OUT(X, zungqr, Zungqr)

#define WEFT_CUBLAS_SUBSTITUTE(X, member, name)                                                      \
  X(member, name, int, Handle, int, int, int, int, int, int, const void*, const void*, int, void*, int)

#define WEFT_CUBLAS_FUNCTIONS(X)                                                                     \
  X(create, cublasCreate_v2, int, Handle*)                                                           \
  X(set_stream, cublasSetStream_v2, int, Handle, Handle)                                             \
  WEFT_CUBLAS_SUBSTITUTE(X, strsm, cublasStrsm_v2)                                                   \
  WEFT_CUBLAS_SUBSTITUTE(X, dtrsm, cublasDtrsm_v2)                                                   \
  WEFT_CUBLAS_SUBSTITUTE(X, ctrsm, cublasCtrsm_v2)                                                   \
  WEFT_CUBLAS_SUBSTITUTE(X, ztrsm, cublasZtrsm_v2)

#define WEFT_SOLVER_CONSTANTS(X)                       \
  X(kBlasComplex64, CUDA_C_32F, 4)                     \
  X(kBlasComplex128, CUDA_C_64F, 5)                    \
  X(kLowerHalf, CUBLAS_FILL_MODE_LOWER, 0)             \
  X(kUpperHalf, CUBLAS_FILL_MODE_UPPER, 1)             \
  X(kFromTheLeft, CUBLAS_SIDE_LEFT, 0)                 \
  X(kOwnDiagonal, CUBLAS_DIAG_NON_UNIT, 0)             \
  X(kDiagonalOfOnes, CUBLAS_DIAG_UNIT, 1)              \
  X(kValuesOnly, CUSOLVER_EIG_MODE_NOVECTOR, 0)        \
  X(kWithVectors, CUSOLVER_EIG_MODE_VECTOR, 1)
// clang-format on
WEFT_SOLVER_CONSTANTS(WEFT_DEFINE_CONSTANT)

// Each is one device's, and is used within a `Turn`.
struct Cusolver {
  WEFT_SOLVER_FUNCTIONS(WEFT_DECLARE_FUNCTION)
  Handle handle = nullptr, settings = nullptr;
};
struct Cublas {
  WEFT_CUBLAS_FUNCTIONS(WEFT_DECLARE_FUNCTION)
  Handle handle = nullptr;
};

/// With its work going to that stream. They throw `Error` if the library is missing.
const Cusolver& cusolver(int index, Handle stream);
const Cublas& cublas(int index, Handle stream);
void check_solver(int status);

}  // namespace weft::cuda
