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
//   result types, floating-point operations, derivative, decomposition, CPU, CUDA
#define WEFT_ROUTINES(X)                                                                                                   \
  X(kMatmul, "matmul", 2, kNumbers, kNone, kProduct, kComputes | kReadsStrided | kTakesEpilogue,                           \
    matmul_types, matmul_flops, kMatmulDerivative, no_decomposition, matmul, matmul)                                       \
  X(kByteMatmul, "byte_matmul", 2, kIntegers, kNone, kSpecial, kTakesEpilogue,                                             \
    byte_matmul_types, byte_matmul_flops, kNoDerivative, decompose_byte_matmul, byte_matmul, missing)                      \
  X(kBlockMatmul, "block_matmul", 3, kIntegers, kNone, kSpecial, kTakesEpilogue,                                           \
    block_matmul_types, block_matmul_flops, kNoDerivative, decompose_block_matmul, block_matmul, missing)                  \
  X(kDepthwise, "depthwise", 2, kFloats, kConvDims, kSpecial, kTakesEpilogue,                                              \
    depthwise_types, depthwise_flops, kNoDerivative, decompose_depthwise, depthwise, missing)                              \
  X(kWinograd, "winograd", 3, kFloats, kConvDims, kSpecial, kTakesEpilogue,                                                \
    winograd_types, winograd_flops, kNoDerivative, decompose_winograd, winograd, missing)                                  \
  X(kWinogradWeight, "winograd_weight", 2, kFloats, kConvDims, kSpecial, 0,                                                \
    winograd_weight_types, winograd_weight_flops, kNoDerivative, decompose_winograd_weight, winograd_weight, missing)      \
  X(kLibraryConv, "library_conv", 2, kFloats, kConvDims, kSpecial, 0,                                                      \
    library_conv_types, library_conv_flops, kNoDerivative, decompose_library_conv, missing, library_conv)                  \
  X(kLibraryConvInput, "library_conv_input", 2, kFloats, kConvDims, kSpecial, 0,                                           \
    library_conv_types, library_conv_flops, kNoDerivative, decompose_library_conv, missing, library_conv)                  \
  X(kLibraryConvWeight, "library_conv_weight", 2, kFloats, kConvDims, kSpecial, 0,                                         \
    library_conv_types, library_conv_flops, kNoDerivative, decompose_library_conv, missing, library_conv)                  \
  X(kAttention, "attention", 5, kFloats, kOptions, kSpecial, kGivesTuple | kReadsStrided,                                  \
    attention_types, attention_flops, kNoDerivative, decompose_attention, attention, attention)                            \
  X(kAttentionGradient, "attention_gradient", 8, kFloats, kOptions, kSpecial, kGivesTuple | kReadsStrided,                 \
    attention_gradient_types, attention_flops, kNoDerivative, decompose_attention_gradient, attention_gradient, attention) \
  X(kSmallest, "smallest", 1, kAny, kNone, kStated, kComputes,                                                             \
    sort_types, no_flops, kNoDerivative, no_decomposition, sort, sort)                                                     \
  X(kLargest, "largest", 1, kAny, kNone, kStated, kComputes,                                                               \
    sort_types, no_flops, kNoDerivative, no_decomposition, sort, sort)                                                     \
  X(kSolve, "solve", 2, kFloats, kOptions, kSpecial, kGivesTuple,                                                          \
    solve_types, solve_flops, kSolveDerivative, no_decomposition, solve, solver)                                           \
  X(kSolveTriangular, "solve_triangular", 2, kFloats, kOptions, kSpecial, 0,                                               \
    solve_triangular_types, substitution_flops, kSolveTriangularDerivative, no_decomposition, solve_triangular, solver)    \
  X(kInverse, "inverse", 1, kFloats, kOptions, kSpecial, kGivesTuple,                                                      \
    square_factor_types, cubic_flops, kInverseDerivative, no_decomposition, inverse, solver)                               \
  X(kDet, "det", 1, kFloats, kOptions, kSpecial, 0,                                                                        \
    det_types, cubic_flops, kDetDerivative, no_decomposition, det, solver)                                                 \
  X(kSlogdet, "slogdet", 1, kFloats, kOptions, kSpecial, kGivesTuple,                                                      \
    slogdet_types, cubic_flops, kSlogdetDerivative, no_decomposition, slogdet, solver)                                     \
  X(kCofactors, "cofactors", 1, kFloats, kOptions, kSpecial, 0,                                                            \
    cofactors_types, cubic_flops, kCofactorsDerivative, no_decomposition, cofactors, on_host)                              \
  X(kCholesky, "cholesky", 1, kFloats, kOptions, kSpecial, kGivesTuple,                                                    \
    square_factor_types, cubic_flops, kCholeskyDerivative, no_decomposition, cholesky, solver)                             \
  X(kQr, "qr", 1, kFloats, kOptions, kSpecial, kGivesTuple,                                                                \
    qr_types, cubic_flops, kQrDerivative, no_decomposition, qr, solver)                                                    \
  X(kSvd, "svd", 1, kFloats, kOptions, kSpecial, kGivesTuple,                                                              \
    svd_types, cubic_flops, kSvdDerivative, no_decomposition, svd, solver)                                                 \
  X(kEigh, "eigh", 1, kFloats, kOptions, kSpecial, kGivesTuple,                                                            \
    eigh_types, cubic_flops, kEighDerivative, no_decomposition, eigh, solver)                                              \
  X(kLu, "lu", 1, kFloats, kOptions, kSpecial, kGivesTuple,                                                                \
    lu_types, cubic_flops, kNoDerivative, no_decomposition, lu, solver)                                                    \
  X(kEig, "eig", 1, kFloats, kOptions, kSpecial, kGivesTuple,                                                              \
    eig_types, cubic_flops, kNoDerivative, no_decomposition, eig, on_host)                                                 \
  X(kFft, "fft", 1, kFloats, kOptions, kSpecial, 0,                                                                        \
    fft_types, fft_flops, kFftDerivative, no_decomposition, fft, fft)
// clang-format on
