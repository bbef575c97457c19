// On a GPU, the routines of linear algebra have one generated function, which does the work around
// the library's calls. It has a thread for each element of a batch of *target* matrices.
#pragma once
#include <algorithm>
#include <array>
#include <cstdint>

#include "ir/op_table.h"

namespace weft {

// clang-format off
#define WEFT_MATRIX_TASKS(X)                                                                  \
  X(kCopy) X(kLower) X(kUpper) /* The source, or a triangle of it. */                         \
  X(kIdentity)                                                                                \
  X(kKeepFinite)               /* 0 for any other element, whose matrix is then flagged. */   \
  X(kClear)                    /* Of such flags. */                                           \
  X(kSpoil)                    /* Flagged matrices get NaNs for values, and an info of 1. */  \
  X(kNarrow)                   /* Pivots, from int64 to int32. */                             \
  X(kDeterminant) X(kPhase) X(kLogarithm) /* From LU factors and their pivots. */
// clang-format on

#define WEFT_ENUMERATOR(name) name,
enum class MatrixTask : uint8_t { WEFT_MATRIX_TASKS(WEFT_ENUMERATOR) };
#undef WEFT_ENUMERATOR

inline constexpr int kMatrixThreads = 256;

constexpr bool has_matrix_tasks(Op op) {
  constexpr std::array kOps{Op::kSolve,   Op::kSolveTriangular,
                            Op::kInverse, Op::kDet,
                            Op::kSlogdet, Op::kCholesky,
                            Op::kQr,      Op::kSvd,
                            Op::kEigh,    Op::kLu};
  return std::ranges::find(kOps, op) != kOps.end();
}

}  // namespace weft
