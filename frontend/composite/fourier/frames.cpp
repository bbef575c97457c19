// The short-time Fourier transform, and its windows.
#include <numbers>

#include "frontend/composite/composite.h"
#include "frontend/composite/fourier/generated/definitions.h"

namespace weft {
namespace {

// `shape` gets places from 0 to 1. A periodic window leaves out the last.
Tensor window_of(int64_t length, bool periodic, const TensorOptions& options, const auto& shape) {
  WEFT_CHECK(length >= 0 && isFloatingType(options.dtype()), "cannot make a window of {} {}",
             length, options.dtype());
  const Tensor steps = arange(length, device(options.device()).dtype(kFloat64));
  const Tensor values =
      length <= 1 ? ones_like(steps) : shape(steps / (periodic ? length : length - 1));
  return values.to(options.dtype()).requires_grad_(options.requires_grad());
}

Tensor cycle(const Tensor& places) { return (places * (2 * std::numbers::pi)).cos(); }

struct Framing {
  Framing(const Tensor& x, int64_t n_fft, std::optional<int64_t> hop_length,
          std::optional<int64_t> win_length, OptionalTensor given)
      : hop(hop_length.value_or(n_fft / 4)) {
    const int64_t width = win_length.value_or(n_fft);
    WEFT_CHECK(hop > 0 && width > 0 && width <= n_fft,
               "frames of {} cannot have a hop of {} and a window of {}", n_fft, hop, width);
    window = is_given(given) ? *given : ones(width, x.options().dtype(real_type(x.scalar_type())));
    WEFT_CHECK(window.sizes() == IntArrayRef(width), "the window has shape {}, not [{}]",
               window.sizes(), width);
    window = constant_pad_nd(window, {(n_fft - width) / 2, (n_fft - width + 1) / 2});
  }

  int64_t hop;
  Tensor window;
};

std::string_view norm_of(bool normalized) { return normalized ? "ortho" : "backward"; }

}  // namespace

Tensor FourierOps::stft(const Tensor& self, int64_t n_fft, std::optional<int64_t> hop_length,
                        std::optional<int64_t> win_length, OptionalTensor window, bool center,
                        std::string_view pad_mode, bool normalized, std::optional<bool> onesided,
                        std::optional<bool> return_complex) {
  WEFT_CHECK((self.dim() == 1 || self.dim() == 2) && is_inexact(self.scalar_type()),
             "it needs one signal of floats, or a batch, but got {} of shape {}",
             self.scalar_type(), self.sizes());
  const Framing framing(self, n_fft, hop_length, win_length, window);
  const Tensor x =
      center ? pad(self.unsqueeze(0), {n_fft / 2, n_fft / 2}, pad_mode).squeeze(0) : self;
  const Tensor frames = x.unfold(-1, n_fft, framing.hop) * framing.window;
  WEFT_CHECK(return_complex || frames.is_complex(),
             "a real signal needs return_complex=True or False");
  const auto transform = onesided.value_or(!frames.is_complex()) ? fft_rfft : fft_fft;
  const Tensor spectra = transform(frames, {}, -1, norm_of(normalized)).mT();
  return return_complex.value_or(true) ? spectra : view_as_real(spectra);
}

// The frames are added where they overlap, and divided by as many squared windows.
Tensor FourierOps::istft(const Tensor& self, int64_t n_fft, std::optional<int64_t> hop_length,
                         std::optional<int64_t> win_length, OptionalTensor window, bool center,
                         bool normalized, std::optional<bool> onesided,
                         std::optional<int64_t> length, bool return_complex) {
  WEFT_CHECK((self.dim() == 2 || self.dim() == 3) && self.is_complex() && self.numel() > 0,
             "it needs complex spectra, but got {} of shape {}", self.scalar_type(), self.sizes());
  const Framing framing(self, n_fft, hop_length, win_length, window);
  const bool is_half = onesided.value_or(self.size(-2) != n_fft);
  WEFT_CHECK(self.size(-2) == (is_half ? n_fft / 2 + 1 : n_fft) && !(is_half && return_complex),
             "{} frequencies do not suit frames of {}", self.size(-2), n_fft);
  const auto transform = return_complex ? fft_ifft : fft_irfft;
  const Tensor frames = transform(self.mT(), n_fft, -1, norm_of(normalized)) * framing.window;

  const int64_t total = n_fft + framing.hop * (self.size(-1) - 1);
  const Tensor places = counting(total, self).unfold(0, n_fft, framing.hop).flatten();
  const int64_t start = center ? n_fft / 2 : 0;
  const int64_t end = length ? start + *length : total - start;
  const auto overlapped = [&](const Tensor& x) {
    return zeros(joined(leading(x, 2), total), x.options())
        .index_add(-1, places, x.flatten(-2))
        .slice(-1, start, end);
  };
  const Tensor cover = overlapped(framing.window.square().expand({self.size(-1), n_fft}));
  WEFT_CHECK((across_examples(cover).abs() >= 1e-11).all().is_nonzero(),
             "the windows leave gaps, so there is no inverse");
  return constant_pad_nd(overlapped(frames) / cover, {0, std::max<int64_t>(end - total, 0)});
}

Tensor FourierOps::hamming_window(int64_t window_length, bool periodic, double alpha, double beta,
                                  const TensorOptions& options) {
  return window_of(window_length, periodic, options,
                   [&](const Tensor& x) { return alpha - beta * cycle(x); });
}

Tensor FourierOps::hann_window(int64_t window_length, bool periodic, const TensorOptions& options) {
  return hamming_window(window_length, periodic, 0.5, 0.5, options);
}

Tensor FourierOps::blackman_window(int64_t window_length, bool periodic,
                                   const TensorOptions& options) {
  return window_of(window_length, periodic, options,
                   [](const Tensor& x) { return 0.42 - 0.5 * cycle(x) + 0.08 * cycle(2 * x); });
}

Tensor FourierOps::bartlett_window(int64_t window_length, bool periodic,
                                   const TensorOptions& options) {
  return window_of(window_length, periodic, options,
                   [](const Tensor& x) { return 1 - (2 * x - 1).abs(); });
}

Tensor FourierOps::kaiser_window(int64_t window_length, bool periodic, double beta,
                                 const TensorOptions& options) {
  return window_of(window_length, periodic, options, [&](const Tensor& x) {
    return (beta * (1 - (2 * x - 1).square()).abs().sqrt()).i0() / full({}, beta, x.options()).i0();
  });
}

}  // namespace weft
