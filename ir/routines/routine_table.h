// Every routine, one row each. A routine is an op that is not a generated loop nest: it reads whole
// buffers, and each device has code of its own for it.
//
// The first line of a row is as in ir/op_table.h. The second names the routine's rules, which are
// defined in this folder (see routine.h), and then its implementations, which are defined in
// runtime/device/cpu/routines/ and runtime/device/cuda/routines/ (see runtime/device/routine.h).
// Each layer declares the names that it needs from this table, so nothing else lists them.
#pragma once

// clang-format off
// identifier, name, operands, domain, attribute, shape, flags,
//   result types, floating-point operations, derivative, CPU, CUDA
#define WEFT_ROUTINES(X)                                                                           \
  X(kMatmul, "matmul", 2, kNumbers, kNone, kProduct, kComputes | kReadsStrided,                    \
    matmul_types, matmul_flops, kMatmulDerivative, matmul, matmul)                                 \
  X(kSmallest, "smallest", 1, kAny, kNone, kStated, kComputes,                                     \
    sort_types, no_flops, kNoDerivative, sort, sort)                                               \
  X(kLargest, "largest", 1, kAny, kNone, kStated, kComputes,                                       \
    sort_types, no_flops, kNoDerivative, sort, sort)                                               \
  X(kSolve, "solve", 2, kFloats, kOptions, kSpecial, kGivesTuple,                                  \
    solve_types, solve_flops, kSolveDerivative, solve, missing)                                    \
  X(kSolveTriangular, "solve_triangular", 2, kFloats, kOptions, kSpecial, 0,                       \
    solve_triangular_types, substitution_flops, kSolveTriangularDerivative, solve_triangular, missing) \
  X(kInverse, "inverse", 1, kFloats, kOptions, kSpecial, kGivesTuple,                              \
    square_factor_types, cubic_flops, kInverseDerivative, inverse, missing)                        \
  X(kDet, "det", 1, kFloats, kOptions, kSpecial, 0,                                                \
    det_types, cubic_flops, kDetDerivative, det, missing)                                          \
  X(kSlogdet, "slogdet", 1, kFloats, kOptions, kSpecial, kGivesTuple,                              \
    slogdet_types, cubic_flops, kSlogdetDerivative, slogdet, missing)                              \
  X(kCofactors, "cofactors", 1, kFloats, kOptions, kSpecial, 0,                                    \
    cofactors_types, cubic_flops, kCofactorsDerivative, cofactors, missing)                        \
  X(kCholesky, "cholesky", 1, kFloats, kOptions, kSpecial, kGivesTuple,                            \
    square_factor_types, cubic_flops, kCholeskyDerivative, cholesky, missing)                      \
  X(kQr, "qr", 1, kFloats, kOptions, kSpecial, kGivesTuple,                                        \
    qr_types, cubic_flops, kQrDerivative, qr, missing)                                             \
  X(kSvd, "svd", 1, kFloats, kOptions, kSpecial, kGivesTuple,                                      \
    svd_types, cubic_flops, kSvdDerivative, svd, missing)                                          \
  X(kEigh, "eigh", 1, kFloats, kOptions, kSpecial, kGivesTuple,                                    \
    eigh_types, cubic_flops, kEighDerivative, eigh, missing)                                       \
  X(kLu, "lu", 1, kFloats, kOptions, kSpecial, kGivesTuple,                                        \
    lu_types, cubic_flops, kNoDerivative, lu, missing)                                             \
  X(kEig, "eig", 1, kFloats, kOptions, kSpecial, kGivesTuple,                                      \
    eig_types, cubic_flops, kNoDerivative, eig, missing)                                           \
  X(kFft, "fft", 1, kFloats, kOptions, kSpecial, 0,                                                \
    fft_types, fft_flops, kFftDerivative, fft, missing)
// clang-format on
