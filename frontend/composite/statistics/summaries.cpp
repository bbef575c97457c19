// Reductions and scans that are made of others.
#include "frontend/composite/composite.h"
#include "frontend/composite/statistics/generated/definitions.h"

namespace weft {
namespace {

// Hillis and Steele's scan: round r joins each element with the one 2^r before it.
void scan_by_doubling(Tensors& parts, int64_t dim, const auto& join) {
  for (int64_t gap = 1; gap < parts[0].size(dim); gap *= 2) {
    Tensors earlier;
    Tensors later;
    for (const Tensor& part : parts) {
      earlier.push_back(part.slice(dim, 0, -gap));
      later.push_back(part.slice(dim, gap));
    }
    const Tensors both = join(earlier, later);
    for (size_t k = 0; k < parts.size(); ++k)
      parts[k] = cat({parts[k].slice(dim, 0, gap), both[k]}, dim);
  }
}

// The last of equals wins, and a NaN over any number.
Pair running_extremes(const Tensor& self, int64_t dim, bool is_max) {
  require_real(self);
  const Tensor x = at_least_1d(self);
  Tensors best{x.detach(), counting_along(x, dim).expand(x.sizes())};
  scan_by_doubling(best, dim, [&](const Tensors& a, const Tensors& b) {
    const Tensor wins = b[0].isnan() | (is_max ? b[0] >= a[0] : b[0] <= a[0]);
    return Tensors{where(wins, b[0], a[0]), where(wins, b[1], a[1])};
  });
  return {pick(x, dim, best[1]).view(self.sizes()), best[1].contiguous().view(self.sizes())};
}

Tensor without_nans(const Tensor& x) {
  return is_inexact(x.scalar_type()) ? where(x.isnan(), 0, x) : x;
}

Tensor trapezia(const Tensor& y, const Operand& widths, int64_t dim) {
  WEFT_CHECK(y.scalar_type() != kBool, "not defined for bool");
  return (y.slice(dim, 0, -1) + y.slice(dim, 1)).mul(widths) / 2.0;
}

Tensor widths_between(const Tensor& x, const Tensor& y, int64_t dim) {
  WEFT_CHECK(x.scalar_type() != kBool, "not defined for bool");
  WEFT_CHECK(x.dim() != 1 || x.numel() == y.size(dim), "there are {} places for {} samples",
             x.numel(), y.size(dim));
  const Dims ones(y.dim(), 1);
  const Tensor lined_up =
      x.view(x.dim() == 1 ? with_size(ones, dim, x.numel())
                          : joined(Dims(std::max<int64_t>(y.dim() - x.dim(), 0), 1), x.sizes()));
  return lined_up.diff(1, dim);
}

}  // namespace

Pair StatisticsOps::aminmax(const Tensor& self, std::optional<int64_t> dim, bool keepdim) {
  const OptionalIntArrayRef dims = dim ? OptionalIntArrayRef(*dim) : std::nullopt;
  return {self.amin(dims, keepdim), self.amax(dims, keepdim)};
}

Tensor StatisticsOps::nansum(const Tensor& self, OptionalIntArrayRef dim, bool keepdim,
                             std::optional<ScalarType> dtype) {
  return without_nans(self).sum(dim, keepdim, dtype);
}

Tensor StatisticsOps::nanmean(const Tensor& self, OptionalIntArrayRef dim, bool keepdim,
                              std::optional<ScalarType> dtype) {
  WEFT_CHECK(is_inexact(self.scalar_type()), "not defined for {}", self.scalar_type());
  return nansum(self, dim, keepdim, dtype) / (~self.isnan()).sum(dim, keepdim);
}

Pair StatisticsOps::var_mean(const Tensor& self, bool unbiased) {
  return {self.var(unbiased), self.mean()};
}
Pair StatisticsOps::std_mean(const Tensor& self, bool unbiased) {
  return {self.std(unbiased), self.mean()};
}
Pair StatisticsOps::var_mean(const Tensor& self, OptionalIntArrayRef dim, bool unbiased,
                             bool keepdim) {
  return {self.var(dim, unbiased, keepdim), self.mean(dim, keepdim)};
}

Pair StatisticsOps::std_mean(const Tensor& self, OptionalIntArrayRef dim, bool unbiased,
                             bool keepdim) {
  return {self.std(dim, unbiased, keepdim), self.mean(dim, keepdim)};
}

Pair StatisticsOps::var_mean(const Tensor& self, OptionalIntArrayRef dim,
                             const std::optional<Scalar>& correction, bool keepdim) {
  return {self.var(dim, correction, keepdim), self.mean(dim, keepdim)};
}

Pair StatisticsOps::std_mean(const Tensor& self, OptionalIntArrayRef dim,
                             const std::optional<Scalar>& correction, bool keepdim) {
  return {self.std(dim, correction, keepdim), self.mean(dim, keepdim)};
}

Pair StatisticsOps::cummax(const Tensor& self, int64_t dim) {
  return running_extremes(self, dim, true);
}
Pair StatisticsOps::cummin(const Tensor& self, int64_t dim) {
  return running_extremes(self, dim, false);
}

Tensor StatisticsOps::logcumsumexp(const Tensor& self, int64_t dim) {
  WEFT_CHECK(is_inexact(self.scalar_type()), "not defined for {}", self.scalar_type());
  return in_floats(self, [&](const Tensor& x) {
    Tensors sums{at_least_1d(x).clone()};
    scan_by_doubling(sums, dim, [](const Tensors& a, const Tensors& b) {
      const Tensor is_nothing = a[0] == -kInfinity;
      return Tensors{where(is_nothing, b[0], logaddexp(where(is_nothing, 0, a[0]), b[0]))};
    });
    return sums[0].view(x.sizes());
  });
}

Tensor StatisticsOps::cov(const Tensor& self, int64_t correction, OptionalTensor fweights,
                          OptionalTensor aweights) {
  WEFT_CHECK(self.dim() <= 2 && self.scalar_type() != kBool,
             "it needs a matrix of numbers, but got {} of shape {}", self.scalar_type(),
             self.sizes());
  const Tensor x = atleast_2d(self).to(float_type(self.scalar_type()));
  Tensor weights = ones(x.size(1), x.options().dtype(kInt64));
  for (const std::optional<Tensor>& given : {fweights, aweights}) {
    if (!is_given(given)) continue;
    WEFT_CHECK(given->dim() <= 1 && given->numel() == x.size(1) &&
                   !(across_examples(*given) < 0).any().is_nonzero(),
               "there must be a weight, not negative, for each of {} observations", x.size(1));
    weights = weights * *given;
  }
  WEFT_CHECK(!is_given(fweights) || isIntegralType(fweights->scalar_type(), false),
             "fweights must be integers");
  WEFT_CHECK(!is_given(aweights) || aweights->is_floating_point(), "aweights must be floats");
  const Tensor total = weights.sum();
  const Tensor centred = x - (x * weights).sum(1, true) / total;
  const Tensor share = is_given(aweights) ? (weights * *aweights).sum() / total : ones_like(total);
  const Tensor weighted = centred * weights;
  return (centred.to(weighted.scalar_type()).mm(adjoint_of(weighted)) /
          (total - correction * share).clamp_min(0))
      .squeeze();
}

Tensor StatisticsOps::corrcoef(const Tensor& self) {
  const Tensor c = cov(self);
  if (c.dim() == 0) return c.div(c);  // 1, or NaN if nothing varies.
  const Tensor spread = real(c.diagonal()).sqrt();
  const Tensor ratio = c / spread.unsqueeze(1) / spread;
  return ratio.is_complex() ? view_as_complex(view_as_real(ratio).clamp(-1, 1))
                            : ratio.clamp(-1, 1);
}

Tensor StatisticsOps::trapezoid(const Tensor& y, const Tensor& x, int64_t dim) {
  return trapezia(y, widths_between(x, y, dim), dim).sum(dim);
}

Tensor StatisticsOps::trapezoid(const Tensor& y, const Scalar& dx, int64_t dim) {
  return trapezia(y, dx, dim).sum(dim);
}

Tensor StatisticsOps::cumulative_trapezoid(const Tensor& y, const Tensor& x, int64_t dim) {
  return trapezia(y, widths_between(x, y, dim), dim).cumsum(dim);
}

Tensor StatisticsOps::cumulative_trapezoid(const Tensor& y, const Scalar& dx, int64_t dim) {
  return trapezia(y, dx, dim).cumsum(dim);
}

Tensor StatisticsOps::renorm(const Tensor& self, const Scalar& p, int64_t dim,
                             const Scalar& maxnorm) {
  const double most = maxnorm.toDouble();
  WEFT_CHECK(
      p.toDouble() > 0 && most >= 0 && self.dim() > 1 && is_inexact(self.scalar_type()),
      "it needs a positive p, a bound that is not negative, and floats with two dims or more");
  return in_floats(self, [&](const Tensor& x) {
    const Tensor norms = linalg_vector_norm(x.movedim(dim, 0).flatten(1), p, 1);
    const Tensor scale = where(norms > most, most / (norms + 1e-7), 1);
    return x * scale.view(with_size(Dims(x.dim(), 1), dim, x.size(dim)));
  });
}

}  // namespace weft
