// Pooling: a reduction over a view of the windows.
#include <cmath>

#include "frontend/ops/nn/generated/definitions.h"
#include "frontend/ops/nn/sliding.h"
#include "weft/generated/creation.h"
#include "weft/generated/indexing.h"

namespace weft {
namespace {

void check_poolable(const Tensor& x, int64_t rank) {
  const bool has_batch = check_images(x, rank);
  WEFT_CHECK(product(x.sizes().slice(has_batch ? 1 : 0)) > 0,
             "only the batch of shape {} may be empty", x.sizes());
  WEFT_CHECK(x.scalar_type() != kBool && !x.is_complex(), "not defined for {}", x.scalar_type());
}

Tensor like_input(const Tensor& x, const Variable& pooled) {
  return make_tensor(pooled, copy_layout(pooled.layout(), x.suggest_memory_format()));
}

class Pooling {
 public:
  Pooling(const Tensor& x, int64_t rank, IntArrayRef kernel_size, IntArrayRef stride,
          IntArrayRef padding, IntArrayRef dilation, bool ceil_mode)
      : taps_(per_dim("kernel size", kernel_size, rank, 1)),
        strides_(stride.empty() ? taps_ : per_dim("stride", stride, rank, 1)),
        dilations_(per_dim("dilation", dilation, rank, 1)),
        before_(per_dim("padding", padding, rank, 0)) {
    check_poolable(x, rank);
    sizes_ = to_dims(x.sizes().slice(x.dim() - rank));
    for (int64_t k = 0; k < rank; ++k) {
      WEFT_CHECK(before_[k] <= taps_[k] / 2, "the padding {} is more than half the kernel size {}",
                 padding, kernel_size);
      const int64_t span = (taps_[k] - 1) * dilations_[k] + 1;
      const int64_t room = sizes_[k] + 2 * before_[k] - span + (ceil_mode ? strides_[k] - 1 : 0);
      WEFT_CHECK(room >= 0, "the kernel spans {} elements, which is too many for shape {}", span,
                 x.sizes());
      // A window must start before the padding at the end.
      int64_t last = room / strides_[k];
      if (ceil_mode && last * strides_[k] >= sizes_[k] + before_[k]) --last;
      counts_.push_back(last + 1);
      after_.push_back(std::max<int64_t>(last * strides_[k] + span - sizes_[k] - before_[k], 0));
    }
  }

  Variable maxima(const Variable& x) const { return fold(Op::kAmax, windows(x, lowest(x))); }

  // As PyTorch does, it picks the first maximum, or the last NaN.
  Variable positions_of(const Variable& x, const Variable& maxima) const {
    const Variable values = windows(x, lowest(x));
    const int64_t area = product(sizes_);
    const Variable places =
        windows(iota(sizes_).cast(area < INT32_MAX ? kInt32 : kInt64), area).expand(values.sizes());
    Dims kept = to_dims(maxima.sizes());
    kept.resize(values.rank(), 1);
    Variable rank =
        choose(values == maxima.reshape(kept).expand(values.sizes()), places, places.scalar(area));
    if (isFloatingType(x.dtype())) rank = choose(is_nan(values), !places, rank);
    const Variable best = fold(Op::kAmin, rank);
    return choose(best < 0, !best, best).cast(kInt64);
  }

  Variable sums(const Variable& x) const { return fold(Op::kSum, windows(x, 0)); }

  // How many elements each window has. What lies past the padding never counts.
  Variable areas(ScalarType dtype, bool with_padding) const {
    Variable area = constant(kInt64, counts_, 1);
    for (int64_t k = 0; k < rank(); ++k) {
      const Variable start =
          coordinate(counts_, k) * area.scalar(strides_[k]) - area.scalar(before_[k]);
      const int64_t margin = with_padding ? before_[k] : 0;
      area = area *
             ((start + area.scalar(taps_[k])).map(Op::kMinimum, area.scalar(sizes_[k] + margin)) -
              start.map(Op::kMaximum, area.scalar(-margin)));
    }
    return area.cast(dtype);
  }

 private:
  int64_t rank() const { return std::ssize(taps_); }
  static Scalar lowest(const Variable& x) {
    return isFloatingType(x.dtype())
               ? Scalar(-INFINITY)
               : convert(identity_of(Op::kAmax, x.dtype()), x.dtype(), kInt64).as<int64_t>();
  }

  // [..., counts..., taps...]
  Variable windows(const Variable& x, const Scalar& border) const {
    const Variable padded = pad_with(x, before_, after_, border);
    Layout layout = padded.layout();
    for (int64_t k = 0, dim = x.rank() - rank(); k < rank(); ++k, ++dim) {
      layout.sizes.push_back(taps_[k]);
      layout.strides.push_back(layout.strides[dim] * dilations_[k]);
      layout.sizes[dim] = counts_[k];
      layout.strides[dim] *= counts_[k] > 1 ? strides_[k] : 1;
    }
    check_sizes(layout.sizes);
    return padded.view(layout);
  }

  Variable fold(Op op, const Variable& windows) const {
    const int64_t kept = windows.rank() - rank();
    return windows.reduce(op, all_dims(windows.rank()) & ~all_dims(kept))
        .reshape(windows.sizes().slice(0, kept));
  }

  Dims taps_, strides_, dilations_, before_;
  Dims sizes_, counts_, after_;
};

// The gradient goes to the one position that is reported.
std::tuple<Tensor, Tensor> max_pool(const Tensor& self, int64_t rank, const Pooling& pooling,
                                    bool with_positions) {
  const Variable x = read(self);
  const Variable values = x.detached().cast(widened(x.dtype()));
  const Variable maxima = pooling.maxima(values);
  Variable result = maxima.cast(x.dtype());
  const bool is_tracked = x.history && is_differentiating();
  if (!is_tracked && !with_positions) return {like_input(self, result), {}};
  const Variable positions = pooling.positions_of(values, maxima);
  if (is_tracked) {
    const int64_t leading = x.rank() - rank;
    const auto by_planes = [&](const Variable& v) {
      Dims sizes = to_dims(v.sizes().slice(0, leading));
      sizes.push_back(product(v.sizes().slice(leading)));
      return v.reshape(sizes);
    };
    result = result.with_gradient_of(
        by_planes(x).gather(leading, by_planes(positions)).reshape(result.sizes()));
  }
  return {like_input(self, result), like_input(self, positions)};
}

Tensor average_pool(const Tensor& self, const Pooling& pooling, bool with_padding,
                    std::optional<int64_t> divisor) {
  WEFT_CHECK(divisor != 0, "the divisor cannot be 0");
  const Variable sums = pooling.sums(read(widen(self)));
  const Variable areas = divisor ? sums.scalar(*divisor)
                                 : pooling.areas(sums.dtype(), with_padding).expand(sums.sizes());
  return like_input(self, (sums / areas).reusable().cast(self.scalar_type()));
}

// Window `k` of `count` is from floor(k * size / count) to ceil((k + 1) * size / count).
Tensor adaptive_means(const Tensor& x, int64_t dim, int64_t count) {
  const int64_t size = x.size(dim);
  WEFT_CHECK(count <= kMaxElements / size, "the output size {} is too large", count);
  const TensorOptions integers = x.options().dtype(kInt64);
  const Tensor numbers = arange(count, integers).unsqueeze(1);
  const int64_t parts = std::max<int64_t>(count, 1);
  const Tensor starts = floor_divide(numbers * size, parts);
  const Tensor ends = floor_divide((numbers + 1) * size + (parts - 1), parts);
  const Tensor places = starts + arange(std::min(size, size / parts + 2), integers);
  const Tensor picked = x.movedim(dim, -1)
                            .index_select(-1, places.clamp_max(size - 1).flatten())
                            .unflatten(-1, places.sizes());
  return (where(places < ends, picked, 0).sum(-1) / (ends - starts).squeeze(1)).movedim(-1, dim);
}

Tensor adaptive_average_pool(const Tensor& self, int64_t rank, IntArrayRef output_size) {
  require_floats(self);
  check_images(self, rank);
  const IntArrayRef sizes = self.sizes().slice(self.dim() - rank);
  WEFT_CHECK(product(sizes) > 0, "the images of shape {} are empty", self.sizes());
  const Dims counts = per_dim("output size", output_size, rank, 0);
  Dims taps;
  for (int64_t k = 0; k < rank; ++k) {
    if (counts[k] > 0 && sizes[k] % counts[k] == 0) taps.push_back(sizes[k] / counts[k]);
  }
  if (std::ssize(taps) == rank && self.numel() > 0)
    return average_pool(self, Pooling(self, rank, taps, taps, 0, 1, false), true, product(taps));
  Tensor x = widen(self);
  for (int64_t k = 0; k < rank; ++k) x = adaptive_means(x, self.dim() - rank + k, counts[k]);
  return like_input(self, read(x).cast(self.scalar_type()));
}

}  // namespace

#define WEFT_POOLS(rank)                                                                           \
  Tensor NnOps::max_pool##rank##d(const Tensor& self, IntArrayRef kernel_size, IntArrayRef stride, \
                                  IntArrayRef padding, IntArrayRef dilation, bool ceil_mode) {     \
    return std::get<0>(                                                                            \
        max_pool(self, rank,                                                                       \
                 Pooling(self, rank, kernel_size, stride, padding, dilation, ceil_mode), false));  \
  }                                                                                                \
  std::tuple<Tensor, Tensor> NnOps::max_pool##rank##d_with_indices(                                \
      const Tensor& self, IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding,        \
      IntArrayRef dilation, bool ceil_mode) {                                                      \
    return max_pool(self, rank,                                                                    \
                    Pooling(self, rank, kernel_size, stride, padding, dilation, ceil_mode), true); \
  }                                                                                                \
  Tensor NnOps::adaptive_avg_pool##rank##d(const Tensor& self, IntArrayRef output_size) {          \
    return adaptive_average_pool(self, rank, output_size);                                         \
  }
WEFT_POOLS(1)
WEFT_POOLS(2)
WEFT_POOLS(3)
#undef WEFT_POOLS

Tensor NnOps::avg_pool1d(const Tensor& self, IntArrayRef kernel_size, IntArrayRef stride,
                         IntArrayRef padding, bool ceil_mode, bool count_include_pad) {
  return average_pool(self, Pooling(self, 1, kernel_size, stride, padding, 1, ceil_mode),
                      count_include_pad, {});
}

Tensor NnOps::avg_pool2d(const Tensor& self, IntArrayRef kernel_size, IntArrayRef stride,
                         IntArrayRef padding, bool ceil_mode, bool count_include_pad,
                         std::optional<int64_t> divisor_override) {
  return average_pool(self, Pooling(self, 2, kernel_size, stride, padding, 1, ceil_mode),
                      count_include_pad, divisor_override);
}

Tensor NnOps::avg_pool3d(const Tensor& self, IntArrayRef kernel_size, IntArrayRef stride,
                         IntArrayRef padding, bool ceil_mode, bool count_include_pad,
                         std::optional<int64_t> divisor_override) {
  return average_pool(self, Pooling(self, 3, kernel_size, stride, padding, 1, ceil_mode),
                      count_include_pad, divisor_override);
}

}  // namespace weft
