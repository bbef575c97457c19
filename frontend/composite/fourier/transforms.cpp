// Every transform, in terms of the one routine: complex, forward, and along the last dim.
#include <bit>
#include <cmath>
#include <numbers>

#include "frontend/composite/composite.h"
#include "frontend/composite/fourier/generated/definitions.h"

namespace weft {
namespace {

using Norm = std::optional<std::string_view>;

// The routine takes time in proportion to each prime factor of the length. Bluestein's way costs
// about as much as one of this size.
constexpr int64_t kLargestQuickFactor = 31;

bool is_quick(int64_t length) {
  for (int64_t factor = 2; factor <= kLargestQuickFactor; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

Tensor forward(const Tensor& rows) {
  return make_tensor(call_routine(Op::kFft, {read(rows).parts()}, {})[0].as_complex());
}

// Bluestein's: with a chirp w, the transform is w times the convolution of w * x and conj(w).
Tensor forward_of_any_length(const Tensor& rows) {
  const int64_t length = rows.size(-1);
  if (is_quick(length)) return forward(rows);
  const auto padded = static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length - 1));
  const Tensor angles = (counting(length, rows).square() % (2 * length)).to(kFloat64) *
                        (-std::numbers::pi / static_cast<double>(length));
  const Tensor chirp = polar(ones_like(angles), angles).to(rows.scalar_type());
  const Tensor filter =
      cat({constant_pad_nd(chirp, {0, padded - 2 * length + 1}), chirp.slice(0, 1).flip(0)}).conj();
  const Tensor spectrum =
      forward(constant_pad_nd(rows * chirp, {0, padded - length})) * forward(filter);
  return forward(spectrum.conj()).conj().narrow(-1, 0, length) * chirp / padded;
}

// Which side of a transform, if any, is only half of a Hermitian signal. The other is then real.
enum class HalfSide : uint8_t { kNeither, kResult, kInput };

Tensor along(const Tensor& self, std::optional<int64_t> n, int64_t dim, Norm norm, bool is_inverse,
             HalfSide half) {
  const ScalarType dtype = float_type(self.scalar_type());
  WEFT_CHECK(!isReducedFloatingType(dtype) && (half != HalfSide::kResult || !self.is_complex()),
             "not defined for {}", dtype);
  Tensor rows = self.movedim(wrap_existing_dim(dim, self.dim()), -1).to(complex_type(dtype));
  const int64_t length =
      n.value_or(half == HalfSide::kInput ? 2 * (rows.size(-1) - 1) : rows.size(-1));
  WEFT_CHECK(length > 0, "cannot transform {} points", length);
  const int64_t given = half == HalfSide::kInput ? length / 2 + 1 : length;
  if (rows.size(-1) != given) rows = constant_pad_nd(rows, {0, given - rows.size(-1)});
  if (half == HalfSide::kInput)
    rows = cat({rows, rows.slice(-1, 1, length - given + 1).flip(-1).conj()}, -1);

  rows = is_inverse ? forward_of_any_length(rows.conj()).conj() : forward_of_any_length(rows);
  if (half == HalfSide::kResult) rows = rows.narrow(-1, 0, length / 2 + 1);
  if (half == HalfSide::kInput) rows = real(rows);
  const std::string_view scaled = norm.value_or("backward");
  WEFT_CHECK(scaled == "backward" || scaled == "forward" || scaled == "ortho",
             R"(the norm is "{}"; it must be "forward", "backward" or "ortho")", scaled);
  if (scaled == "ortho") rows = rows / std::sqrt(length);
  if (scaled == (is_inverse ? "backward" : "forward")) rows = rows / length;
  return rows.contiguous().movedim(-1, dim);
}

// Only the last of the dims is halved.
Tensor over(const Tensor& self, OptionalIntArrayRef s, OptionalIntArrayRef dims, Norm norm,
            bool is_inverse, HalfSide half) {
  Dims chosen = dims ? to_dims(*dims) : Dims();
  for (int64_t dim = s ? -std::ssize(*s) : -self.dim(); !dims && dim < 0; ++dim)
    chosen.push_back(dim);
  wrap_dims(chosen, self.dim());
  WEFT_CHECK(!s || s->size() == chosen.size(), "there are {} lengths for {} dims", s->size(),
             chosen.size());
  WEFT_CHECK(!chosen.empty() || half == HalfSide::kNeither, "it needs a dim to transform");
  Tensor x =
      chosen.empty() ? self.to(complex_type(float_type(self.scalar_type())), false, true) : self;
  for (size_t step = 0; step < chosen.size(); ++step) {
    const size_t k = half == HalfSide::kInput ? step : chosen.size() - 1 - step;
    const std::optional<int64_t> n = s && (*s)[k] != -1 ? std::optional((*s)[k]) : std::nullopt;
    x = along(x, n, chosen[k], norm, is_inverse,
              k + 1 == chosen.size() ? half : HalfSide::kNeither);
  }
  return x;
}

Tensor shifted(const Tensor& x, OptionalIntArrayRef dims, int64_t direction) {
  const Dims chosen = dims ? to_dims(*dims) : Layout::contiguous(Dims(x.dim(), 2)).memory_order();
  Dims shifts;
  for (const int64_t dim : chosen) shifts.push_back(direction * (x.size(dim) / 2));
  return x.roll(shifts, chosen);
}

Tensor frequencies(const Tensor& cycles, int64_t n, double d, const TensorOptions& options) {
  return (cycles.to(options.dtype()) / (static_cast<double>(n) * d))
      .requires_grad_(options.requires_grad());
}

}  // namespace

#define WEFT_TRANSFORMS(name, is_inverse, half)                                                \
  Tensor FourierOps::fft_##name(const Tensor& self, std::optional<int64_t> n, int64_t dim,     \
                                Norm norm) {                                                   \
    return along(self, n, dim, norm, is_inverse, HalfSide::half);                              \
  }                                                                                            \
  Tensor FourierOps::fft_##name##2(const Tensor& self, OptionalIntArrayRef s, IntArrayRef dim, \
                                   Norm norm) {                                                \
    return over(self, s, dim, norm, is_inverse, HalfSide::half);                               \
  }                                                                                            \
  Tensor FourierOps::fft_##name##n(const Tensor& self, OptionalIntArrayRef s,                  \
                                   OptionalIntArrayRef dim, Norm norm) {                       \
    return over(self, s, dim, norm, is_inverse, HalfSide::half);                               \
  }
WEFT_TRANSFORMS(fft, false, kNeither)
WEFT_TRANSFORMS(ifft, true, kNeither)
WEFT_TRANSFORMS(rfft, false, kResult)
WEFT_TRANSFORMS(irfft, true, kInput)
WEFT_TRANSFORMS(hfft, false, kInput)
WEFT_TRANSFORMS(ihfft, true, kResult)
#undef WEFT_TRANSFORMS

Tensor FourierOps::fft_fftshift(const Tensor& self, OptionalIntArrayRef dim) {
  return shifted(self, dim, 1);
}
Tensor FourierOps::fft_ifftshift(const Tensor& self, OptionalIntArrayRef dim) {
  return shifted(self, dim, -1);
}

Tensor FourierOps::fft_fftfreq(int64_t n, double d, const TensorOptions& options) {
  const Tensor k = arange(n, options.device());
  return frequencies(where(k < (n + 1) / 2, k, k - n), n, d, options);
}

Tensor FourierOps::fft_rfftfreq(int64_t n, double d, const TensorOptions& options) {
  return frequencies(arange(n / 2 + 1, options.device()), n, d, options);
}

}  // namespace weft
