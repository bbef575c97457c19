// Rearranging and pooling the elements of images.
#include "frontend/composite/composite.h"
#include "frontend/composite/network/generated/definitions.h"
#include "frontend/ops/nn/sliding.h"

namespace weft {
namespace {

// [rows of the window, columns of the window, windows down, windows across], as a view of images.
struct Blocks {
  Blocks(IntArrayRef image, IntArrayRef kernel_size, IntArrayRef dilation, IntArrayRef padding,
         IntArrayRef stride)
      : taps(per_dim("kernel size", kernel_size, 2, 1)),
        gaps(per_dim("dilation", dilation, 2, 1)),
        margins(per_dim("padding", padding, 2, 0)),
        steps(per_dim("stride", stride, 2, 1)),
        padded{image[0] + 2 * margins[0], image[1] + 2 * margins[1]} {}

  Tensor of(const Tensor& padded_images) const {
    Tensor x = padded_images;
    for (size_t k = 0; k < 2; ++k)
      x = x.unfold(-2, (taps[k] - 1) * gaps[k] + 1, steps[k]).slice(-1, 0, {}, gaps[k]);
    return x.movedim({-2, -1}, {-4, -3});
  }

  Dims taps, gaps, margins, steps, padded;
};

Tensor power_pool(const Tensor& x, double power, int64_t rank, IntArrayRef kernel_size,
                  OptionalIntArrayRef stride, bool ceil_mode) {
  const IntArrayRef steps = stride.value_or(kernel_size);
  const Tensor powers = x.pow(power);
  const Tensor means = rank == 1 ? avg_pool1d(powers, kernel_size, steps, 0, ceil_mode)
                                 : (rank == 2 ? avg_pool2d : avg_pool3d)(powers, kernel_size, steps,
                                                                         0, ceil_mode, true, {});
  return (means.sign() * means.abs().relu() * product(per_dim("kernel size", kernel_size, rank, 1)))
      .pow(1 / power);
}

// One dim at a time, from the last, so that the first of equal maxima wins.
Pair adaptive_maxima(const Tensor& self, int64_t rank, IntArrayRef output_size) {
  require_floats(self);
  check_images(self, rank);
  const IntArrayRef image = self.sizes().slice(self.dim() - rank);
  WEFT_CHECK(product(image) > 0, "the images of shape {} are empty", self.sizes());
  const Dims counts = per_dim("output size", output_size, rank, 0);
  Tensor values = self.detach();
  Tensor places = counting(product(image), self).view(image).expand(self.sizes());
  for (int64_t k = rank; k-- > 0;) {
    const int64_t parts = std::max<int64_t>(counts[k], 1);
    const Tensor numbers = counting(counts[k], self).unsqueeze(1);
    const Tensor lasts = floor_divide((numbers + 1) * image[k] - 1, parts);
    const Tensor windows = minimum(floor_divide(numbers * image[k], parts) +
                                       counting(std::min(image[k], image[k] / parts + 2), self),
                                   lasts);
    const auto spread = [&](const Tensor& x) {
      return pick(x.movedim(k - rank, -1), -1, windows.flatten()).unflatten(-1, windows.sizes());
    };
    const Tensor best = spread(values).argmax(-1, true);
    for (Tensor* x : {&values, &places})
      *x = pick(spread(*x), -1, best).squeeze(-1).movedim(-1, k - rank);
  }
  return {pick(self.flatten(-rank), -1, places.flatten(-rank)).view(places.sizes()),
          places.contiguous()};
}

Tensor like_images(const Tensor& result, const Tensor& x) {
  return result.clone(x.suggest_memory_format());
}

}  // namespace

Tensor NetworkOps::pixel_shuffle(const Tensor& self, int64_t upscale_factor) {
  const int64_t n = upscale_factor;
  WEFT_CHECK(self.dim() >= 3 && n > 0 && self.size(-3) % n == 0 && self.size(-3) / n % n == 0,
             "the channels of shape {} do not make blocks of {} by {}", self.sizes(), n, n);
  const Tensor blocks =
      self.unflatten(-3, {self.size(-3) / n / n, n, n}).movedim({-4, -3}, {-3, -1});
  return like_images(blocks.flatten(-2).flatten(-3, -2), self);
}

Tensor NetworkOps::pixel_unshuffle(const Tensor& self, int64_t downscale_factor) {
  const int64_t n = downscale_factor;
  WEFT_CHECK(self.dim() >= 3 && n > 0 && self.size(-2) % n == 0 && self.size(-1) % n == 0,
             "the images of shape {} do not divide into blocks of {} by {}", self.sizes(), n, n);
  const Tensor blocks =
      self.unflatten(-2, {self.size(-2) / n, n}).unflatten(-1, {self.size(-1) / n, n});
  return like_images(blocks.movedim({-3, -1}, {-4, -3}).flatten(-5, -3), self);
}

Tensor NetworkOps::channel_shuffle(const Tensor& self, int64_t groups) {
  WEFT_CHECK(self.dim() > 2 && groups > 0 && self.size(1) % groups == 0,
             "{} groups do not divide the channels of shape {}", groups, self.sizes());
  return like_images(
      self.unflatten(1, {groups, self.size(1) / groups}).transpose(1, 2).flatten(1, 2), self);
}

Tensor NetworkOps::im2col(const Tensor& self, IntArrayRef kernel_size, IntArrayRef dilation,
                          IntArrayRef padding, IntArrayRef stride) {
  check_images(self, 2);
  const Blocks blocks(self.sizes().slice(self.dim() - 2), kernel_size, dilation, padding, stride);
  const Dims& m = blocks.margins;
  return blocks.of(constant_pad_nd(self, {m[1], m[1], m[0], m[0]}))
      .flatten(-2)
      .flatten(-4, -2)
      .clone(MemoryFormat::Contiguous);
}

Tensor NetworkOps::col2im(const Tensor& self, IntArrayRef output_size, IntArrayRef kernel_size,
                          IntArrayRef dilation, IntArrayRef padding, IntArrayRef stride) {
  check_images(self, 1);
  const Blocks blocks(per_dim("output size", output_size, 2, 1), kernel_size, dilation, padding,
                      stride);
  const Tensor places =
      blocks.of(counting(product(blocks.padded), self).view(blocks.padded)).flatten();
  const int64_t taps = product(blocks.taps);
  WEFT_CHECK(self.size(-2) % taps == 0 && self.size(-1) * taps == places.numel(),
             "shape {} is not {} blocks of {} elements", self.sizes(), places.numel() / taps, taps);
  const Tensor rows = self.unflatten(-2, {self.size(-2) / taps, taps}).flatten(-2);
  const Tensor sums = zeros(with_size(rows.sizes(), -1, product(blocks.padded)), self.options())
                          .index_add(-1, places, rows);
  const Dims& m = blocks.margins;
  return constant_pad_nd(sums.unflatten(-1, blocks.padded), {-m[1], -m[1], -m[0], -m[0]});
}

#define WEFT_POOLS(rank)                                                                     \
  Tensor NetworkOps::lp_pool##rank##d(const Tensor& self, double norm_type,                  \
                                      IntArrayRef kernel_size, OptionalIntArrayRef stride,   \
                                      bool ceil_mode) {                                      \
    return power_pool(self, norm_type, rank, kernel_size, stride, ceil_mode);                \
  }                                                                                          \
  Pair NetworkOps::adaptive_max_pool##rank##d(const Tensor& self, IntArrayRef output_size) { \
    return adaptive_maxima(self, rank, output_size);                                         \
  }
WEFT_POOLS(1)
WEFT_POOLS(2)
WEFT_POOLS(3)
#undef WEFT_POOLS

Tensor NetworkOps::max_unpool(const Tensor& self, const Tensor& indices, int64_t rank,
                              IntArrayRef kernel_size, OptionalIntArrayRef stride,
                              IntArrayRef padding, OptionalIntArrayRef output_size) {
  check_images(self, rank);
  WEFT_CHECK(indices.sizes() == self.sizes(), "the indices have shape {}, but the input {}",
             indices.sizes(), self.sizes());
  Dims image = per_dim("kernel size", kernel_size, rank, 1);
  const Dims steps = per_dim("stride", stride.value_or(kernel_size), rank, 1);
  const Dims margins = per_dim("padding", padding, rank, 0);
  for (int64_t k = 0; k < rank; ++k)
    image[k] += (self.size(k - rank) - 1) * steps[k] - 2 * margins[k];
  if (output_size) {
    WEFT_CHECK_AS(ValueError, std::ssize(*output_size) >= rank,
                  "the output size {} has too few dims", *output_size);
    image = to_dims(output_size->slice(output_size->size() - rank));
  }
  const Tensor planes = zeros(joined(leading(self, rank), image), self.options()).flatten(-rank);
  return planes.scatter(-1, indices.flatten(-rank), self.flatten(-rank)).unflatten(-1, image);
}

}  // namespace weft
