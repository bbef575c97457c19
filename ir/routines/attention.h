// Scaled dot-product attention, whose scores never reach memory. With any batch dims in front:
//
//     attention q[L, D], k[S, D], v[S, E], bias[L, S], scale[]
//
// gives y = softmax(q @ k^T * scale + bias) @ v, and its *statistics* [L, 2]: each row's largest
// score, and the reciprocal of its sum of exponentials. A bias of shape [0] is none. A row whose
// scores are all minus infinity attends to nothing.
//
//     attention_gradient q, k, v, bias, scale, statistics, dy[L, E], sum(y * dy)[L, 1]
//
// gives the gradients of q, k and v. It computes the scores again.
#pragma once
#include <cstdint>

namespace weft::attention {

enum Operand : uint8_t { kQueries, kKeys, kValues, kBias, kScale, kStatistics, kGrad, kDots };

/// A GPU stores the scores of this many queries at a time, and gives each query a block of threads.
inline constexpr int64_t kQueriesPerBlock = 256;
inline constexpr int kThreadsPerQuery = 128;

}  // namespace weft::attention
