#include "codegen/cuda/prelude.h"

#include "ir/philox.h"
#include "support/check.h"

namespace weft::cuda {
namespace {

constexpr const char* kBasics = R"(using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using i32 = int;
using u32 = unsigned;
using i64 = long long;
using u64 = unsigned long long;
using f16 = unsigned short;  // Halves are only moved and converted.
using bf16 = unsigned short;
using f32 = float;
using f64 = double;

#define DEVICE __device__ inline
#define EACH(...) _Pragma("unroll") for (int l = 0; l < kLanes; ++l) { __VA_ARGS__; }

template <class T, int kCount>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Pack {
  T lanes[kCount];
  DEVICE T& operator[](int l) { return lanes[l]; }
};

template <class T> DEVICE u64 bits_of(T x) { u64 bits = 0; memcpy(&bits, &x, sizeof x); return bits; }
template <class T> DEVICE T from_bits(u64 bits) { T x; memcpy(&x, &bits, sizeof x); return x; }
template <class T> DEVICE T at_most(T x, T limit) { return x < limit ? x : limit; }
)";

// These give what ir/scalar_semantics.cpp and ir/library_functions.cpp define.
constexpr const char* kScalars = R"(
#ifdef __CUDACC__
DEVICE f32 from_f16(f16 x) { f32 y; asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x)); return y; }
DEVICE f16 to_f16(f32 x) { f16 y; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y) : "f"(x)); return y; }
#endif
DEVICE bf16 to_bf16(f32 x) {
  const u32 bits = bits_of(x);
  return x != x ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}
template <class Wide, class T> DEVICE Wide to_integer(T x) {
  const T limit = T(1ULL << (8 * sizeof(Wide) - 1));
  return Wide(x >= -limit && x < limit ? x : -limit);
}

struct Add {
  template <class T> DEVICE T operator()(T a, T b) const { return T(u64(a) + u64(b)); }
  DEVICE f32 operator()(f32 a, f32 b) const { return a + b; }
  DEVICE f64 operator()(f64 a, f64 b) const { return a + b; }
};
struct Mul {
  template <class T> DEVICE T operator()(T a, T b) const { return T(u64(a) * u64(b)); }
  DEVICE f32 operator()(f32 a, f32 b) const { return a * b; }
  DEVICE f64 operator()(f64 a, f64 b) const { return a * b; }
};
struct Maximum {
  template <class T> DEVICE T operator()(T a, T b) const { return a > b || a != a ? a : b; }
};
struct Minimum {
  template <class T> DEVICE T operator()(T a, T b) const { return a < b || a != a ? a : b; }
};

template <class T> DEVICE T quotient(T a, T b) { return b == 0 || i64(b) == -1 ? Mul()(a, b) : T(a / b); }
template <class T> DEVICE T rest(T a, T b) { return b == 0 || i64(b) == -1 ? T(0) : T(a % b); }
DEVICE i64 power(i64 base, i64 exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  u64 result = 1, square = base;
  for (u64 bits = exponent; bits != 0; bits >>= 1, square *= square) {
    if (bits & 1) result *= square;
  }
  return result;
}

DEVICE u64 philox(u64 seed, u64 draw, u64 position) {
  u32 c0 = position, c1 = position >> 32, c2 = draw, c3 = draw >> 32, k0 = seed, k1 = seed >> 32;
#pragma unroll
  for (int round = 0; round < kPhiloxRounds; ++round, k0 += kPhiloxStep0, k1 += kPhiloxStep1) {
    const u64 first = u64(kPhiloxFactor0) * c0, second = u64(kPhiloxFactor1) * c2;
    c0 = u32(second >> 32) ^ c1 ^ k0;
    c1 = second;
    c2 = u32(first >> 32) ^ c3 ^ k1;
    c3 = first;
  }
  return u64(c1) << 32 | c0;
}

template <class T> __device__ T poisson(T given_rate, T seed) {
  const f64 rate = given_rate;
  u64 draws = 0;
  const auto uniform = [&] { return (f64(philox(bits_of(f64(seed)), 0, draws++) >> 12) + 0.5) * 0x1p-52; };
  if (rate - rate != 0) return rate;
  if (rate < 10) {
    int arrivals = 0;
    const f64 limit = exp(-rate);
    for (f64 product = uniform(); product > limit; product *= uniform()) ++arrivals;
    return arrivals;
  }
  const f64 b = 0.931 + 2.53 * sqrt(rate), a = -0.059 + 0.02483 * b;
  while (true) {
    const f64 u = uniform() - 0.5, v = uniform(), margin = 0.5 - fabs(u);
    const f64 count = floor((2 * a / margin + b) * u + rate + 0.43);
    if (margin >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2)) return count;
    if (count < 0 || (margin < 0.013 && v > margin)) continue;
    const f64 height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b);
    if (log(height) <= count * log(rate) - rate - lgamma(count + 1)) return count;
  }
}
)";

// Every thread of a block must make the same calls to the group functions.
constexpr const char* kThreads = R"(
template <class T> DEVICE T from_lane(T x, int lane) {
  if (sizeof(T) == 8) return from_bits<T>(__shfl_sync(~0U, bits_of(x), lane));
  return from_bits<T>(__shfl_sync(~0U, u32(bits_of(x)), lane));
}
template <int kThreads> DEVICE u64* exchange() {
  __shared__ u64 slots[kThreads];
  return slots;
}

// Gives each member the fold of all. A group's members are kStride threads apart.
template <int kThreads, int kMembers, int kStride, class T, class F> DEVICE T group_fold(T x, F f) {
  constexpr int kSpan = kMembers * kStride, kStep = kStride < 32 ? 32 : kStride;
  const int own = threadIdx.x;
#pragma unroll
  for (int apart = kStride; apart < 32 && apart < kSpan; apart *= 2) x = f(x, from_lane(x, own % 32 ^ apart));
  if (kSpan <= kStep) return x;
  u64* slots = exchange<kThreads>();
  slots[own] = bits_of(x);
  __syncthreads();
  const int first = own - own % kSpan + own % kStep;
  x = from_bits<T>(slots[first]);
  for (int k = kStep; k < kSpan; k += kStep) x = f(x, from_bits<T>(slots[first + k]));
  __syncthreads();
  return x;
}

// Gives each member the fold of `carry` and all up to its own, and moves `carry` past the group.
// The members are neighbours.
template <int kThreads, int kMembers, class T, class F> DEVICE T group_scan(T& carry, T x, F f) {
  if (kMembers == 1) return carry = f(carry, x);
  const int own = threadIdx.x, lane = own % 32, member = own % kMembers;
#pragma unroll
  for (int apart = 1; apart < 32 && apart < kMembers; apart *= 2) {
    const T earlier = from_lane(x, (lane - apart) & 31);
    if (member % 32 >= apart) x = f(earlier, x);
  }
  if (kMembers <= 32) {
    x = f(carry, x);
    carry = from_lane(x, lane | (kMembers - 1));
    return x;
  }
  u64* slots = exchange<kThreads>();
  slots[own] = bits_of(x);
  __syncthreads();
  for (int first = 0; first < kMembers; first += 32) {
    if (first == member - lane) x = f(carry, x);
    carry = f(carry, from_bits<T>(slots[own - member + first + 31]));
  }
  __syncthreads();
  return x;
}

// A narrow element is swapped as part of the word that holds it.
template <class Word, class T, class F> DEVICE void swap_until_combined(T* place, T x, F f) {
  Word* word = (Word*)(u64(place) / sizeof(Word) * sizeof(Word));
  const int shift = 8 * (u64(place) % sizeof(Word));
  const u64 mask = ~0ULL >> (64 - 8 * sizeof(T)) << shift;
  for (Word seen = *word, expected = ~seen; seen != expected;) {
    expected = seen;
    const u64 combined = bits_of(f(from_bits<T>(seen >> shift), x)) << shift;
    seen = atomicCAS(word, expected, Word((seen & ~mask) | combined));
  }
}
template <class T, class F> DEVICE void combine(T* place, T x, F f) {
  if (sizeof(T) == 8) return swap_until_combined<u64>(place, x, f);
  swap_until_combined<u32>(place, x, f);
}
DEVICE void combine(f32* place, f32 x, Add) { atomicAdd(place, x); }
DEVICE void combine(f64* place, f64 x, Add) { atomicAdd(place, x); }
DEVICE void combine(i32* place, i32 x, Add) { atomicAdd(place, x); }
DEVICE void combine(i64* place, i64 x, Add) { atomicAdd((u64*)place, u64(x)); }
DEVICE void combine(i64* place, i64 x, Maximum) { atomicMax(place, x); }
)";

}  // namespace

const std::string& prelude() {
  static const auto& text = *new std::string(
      fmt::format("{}\nconstexpr int kPhiloxRounds = {};\n"
                  "constexpr u32 kPhiloxFactor0 = {:#x}, kPhiloxFactor1 = {:#x};\n"
                  "constexpr u32 kPhiloxStep0 = {:#x}, kPhiloxStep1 = {:#x};\n{}{}\n",
                  kBasics, philox::kRounds, philox::kMultipliers[0], philox::kMultipliers[1],
                  philox::kKeySteps[0], philox::kKeySteps[1], kScalars, kThreads));
  return text;
}

}  // namespace weft::cuda
