// Built for the host's instructions, with contraction and OpenMP.
#include "machine.h"

#include <weft/weft.h>

#include <array>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace bench {
namespace {

#ifdef __AVX512F__
using Vector = __m512;
void stream(Vector* place, Vector value) {
  _mm512_stream_ps(reinterpret_cast<float*>(place), value);
}
#elif defined(__AVX__)
using Vector = __m256;
void stream(Vector* place, Vector value) {
  _mm256_stream_ps(reinterpret_cast<float*>(place), value);
}
#else
using Vector = float __attribute__((vector_size(16)));
void stream(Vector* place, Vector value) { *place = value; }
#endif

constexpr int64_t kLanes = sizeof(Vector) / sizeof(float);
// Enough independent sums to hide the latency of a multiply-add on any core.
constexpr int kChains = 12;

// The compiler can neither know the operands nor drop the results.
volatile float unknown = 0.5;
thread_local volatile float kept;

}  // namespace

// Tensors give memory that is aligned, and in huge pages.
Step copy_of(int64_t bytes, Stores stores) {
  const int64_t count = bytes / 2 / static_cast<int64_t>(sizeof(Vector));
  return [=, source = weft::ones(count * kLanes), target = weft::zeros(count * kLanes)] {
    const auto* from = static_cast<const Vector*>(source.const_data_ptr());
    auto* to = static_cast<Vector*>(target.data_ptr());
#pragma omp parallel for num_threads(weft::get_num_threads())
    for (int64_t k = 0; k < count; ++k) {
      if (stores == Stores::kStreaming) {
        stream(to + k, from[k]);
      } else {
        to[k] = from[k];
      }
    }
  };
}

// Each thread follows one run of memory, or a few, whichever is faster.
double read_bandwidth() {
  constexpr int64_t kBytes = int64_t{1} << 30;
  constexpr int64_t kCount = kBytes / sizeof(Vector);
  constexpr int64_t kSums = 4;
  const weft::Tensor source = weft::ones(kCount * kLanes);
  const auto* from = static_cast<const Vector*>(source.const_data_ptr());
  const auto reading = [=](int64_t step, int64_t distance) {
    return [=] {
#pragma omp parallel num_threads(weft::get_num_threads())
      {
        Vector a{};
        Vector b{};
        Vector c{};
        Vector d{};
#pragma omp for
        for (int64_t k = 0; k < kCount / kSums; ++k) {
          const Vector* first = from + k * step;
          a += first[0];
          b += first[distance];
          c += first[2 * distance];
          d += first[3 * distance];
        }
        kept = (a + b + c + d)[0];
      }
    };
  };
  return kBytes /
         std::ranges::min(seconds_in_turns({reading(kSums, 1), reading(1, kCount / kSums)}));
}

Step multiply_adds(int64_t flops) {
  return [flops] {
    const int threads = weft::get_num_threads();
#pragma omp parallel num_threads(threads)
    {
      const Vector factor = Vector{} + unknown;
      struct Chain {
        Vector sum;
      };
      std::array<Chain, kChains> chains{};
      for (Chain& chain : chains) chain.sum += unknown;
      for (int64_t left = flops / (2 * kLanes * kChains * threads); left > 0; --left) {
#pragma GCC unroll 12
        for (Chain& chain : chains) chain.sum = chain.sum * factor + factor;
      }
#pragma GCC unroll 12
      for (const Chain& chain : chains) kept = chain.sum[0];
    }
  };
}

}  // namespace bench
