// Order statistics: a stable sort, and then a pick. NaNs sort last.
#include <algorithm>
#include <array>

#include "frontend/composite/composite.h"
#include "frontend/composite/statistics/generated/definitions.h"

namespace weft {
namespace {

// The rows along one dim, sorted.
class Sorted {
 public:
  Sorted(const Tensor& self, int64_t dim, bool keepdim)
      : x_(at_least_1d(self)), dim_(wrap_dim(dim, self.dim())), keeps_(keepdim && self.dim() > 0) {
    WEFT_CHECK_AS(IndexError, length() > 0, "dim {} of shape {} is empty", dim_, self.sizes());
    std::tie(values, order) = x_.detach().sort(dim_);
  }

  int64_t dim() const { return dim_; }
  int64_t length() const { return x_.size(dim_); }
  Tensor numbers() const { return (~values.isnan()).sum(dim_, true); }

  // Given the place in each sorted row.
  Pair at(const Tensor& places) const {
    const Tensor indices = pick(order, dim_, places);
    const auto shaped = [&](const Tensor& y) { return keeps_ ? y : y.squeeze(dim_); };
    return {shaped(pick(x_, dim_, indices)), shaped(indices)};
  }

  Tensor values, order;

 private:
  Tensor x_;
  int64_t dim_;
  bool keeps_;
};

Pair medians(const Tensor& x, int64_t dim, bool keepdim, bool skips_nans) {
  WEFT_CHECK(x.scalar_type() != kBool, "not defined for bool");
  const Sorted rows(x, dim, keepdim);
  const Tensor numbers = rows.numbers();
  const Tensor middle = floor_divide((numbers - 1).clamp_min(0), 2);
  return rows.at(skips_nans ? middle : where(numbers < rows.length(), numbers, middle));
}

// Equal elements share the gradient.
Tensor median_of_all(const Tensor& x, bool skips_nans) {
  if (x.numel() == 0) return full({}, kNaN, x.options().dtype(kFloat64)).to(x.scalar_type());
  return with_rule(std::get<0>(medians(x.detach().flatten(), 0, false, skips_nans)), {x},
                   [](const Tensors& in, const Tensor& median, const Tensor& grad, size_t) {
                     const Tensor is_it = (in[0] == median) | (in[0].isnan() & median.isnan());
                     return where(is_it, grad / is_it.sum(), 0);
                   });
}

Tensor quantiles(const Tensor& self, const Operand& q, std::optional<int64_t> dim, bool keepdim,
                 std::string_view how, bool skips_nans) {
  static constexpr Complaint kNoShare{"q must be between 0 and 1"};
  constexpr std::array<std::string_view, 5> kWays{"linear", "lower", "higher", "midpoint",
                                                  "nearest"};
  WEFT_CHECK(std::ranges::count(kWays, how) == 1, "the interpolation {} is none of {}", how,
             fmt::join(kWays, ", "));
  WEFT_CHECK(self.numel() > 0 && (self.scalar_type() == kFloat32 || self.scalar_type() == kFloat64),
             "it needs some elements of float32 or float64");
  Tensor shares = q.tensor() != nullptr ? *q.tensor() : full({}, q.number(), self.options());
  check_same_dtype(self, shares);
  WEFT_CHECK(shares.dim() <= 1, "q has shape {}, but must be a number or a vector", shares.sizes());
  shares = checked(shares, ~((shares >= 0) & (shares <= 1)), kNoShare);

  const Tensor sorted =
      std::get<0>((dim ? at_least_1d(self).movedim(*dim, -1) : self.flatten()).sort());
  const Tensor numbers = (~sorted.isnan()).sum(-1, true);
  const int64_t last = sorted.size(-1) - 1;
  const Tensor ranks = skips_nans ? (shares * (numbers - 1).to(shares.scalar_type())).clamp_min(0)
                                  : where(numbers > last, at_least_1d(shares) * last, last);
  const auto at = [&](const Tensor& places) {
    return pick(sorted, -1, places.detach().to(kInt64).clamp(0, last));
  };
  Tensor values = at(how == "nearest" ? ranks.round() : ranks);
  if (how == "higher") values = at(ranks.ceil());
  if (how == "midpoint") values = values.lerp(at(ranks.ceil()), 0.5);
  if (how == "linear") values = values.lerp(at(ranks.ceil()), ranks - ranks.detach().floor());

  Dims sizes = to_dims(leading(values, 1));
  if (keepdim)
    sizes = dim && self.dim() > 0 ? with_size(self.sizes(), *dim, 1) : Dims(self.dim(), 1);
  return values.movedim(-1, 0).reshape(joined(shares.sizes(), sizes));
}

}  // namespace

Tensor StatisticsOps::msort(const Tensor& self) { return std::get<0>(self.sort(0)); }
Tensor StatisticsOps::median(const Tensor& self) { return median_of_all(self, false); }
Tensor StatisticsOps::nanmedian(const Tensor& self) { return median_of_all(self, true); }

Pair StatisticsOps::median(const Tensor& self, int64_t dim, bool keepdim) {
  return medians(self, dim, keepdim, false);
}

Pair StatisticsOps::nanmedian(const Tensor& self, int64_t dim, bool keepdim) {
  return medians(self, dim, keepdim, true);
}

Pair StatisticsOps::kthvalue(const Tensor& self, int64_t k, int64_t dim, bool keepdim) {
  WEFT_CHECK(self.scalar_type() != kBool, "not defined for bool");
  const Sorted rows(self, dim, keepdim);
  WEFT_CHECK(k >= 1 && k <= rows.length(), "k is {}, but must be from 1 to {}", k, rows.length());
  return rows.at(full(Dims(rows.values.dim(), 1), k - 1, rows.order.options()));
}

// The end of the first of the longest runs.
Pair StatisticsOps::mode(const Tensor& self, int64_t dim, bool keepdim) {
  const Sorted rows(self, dim, keepdim);
  const Tensor places = counting_along(rows.values, rows.dim());
  const Tensor begins = rows.values != rows.values.roll(1, rows.dim());
  const Tensor starts = std::get<0>(cummax(where(begins, places, 0), rows.dim()));
  return rows.at((places - starts).argmax(rows.dim(), true));
}

Tensor StatisticsOps::quantile(const Tensor& self, const Operand& q, std::optional<int64_t> dim,
                               bool keepdim, std::string_view interpolation) {
  return quantiles(self, q, dim, keepdim, interpolation, false);
}

Tensor StatisticsOps::nanquantile(const Tensor& self, const Operand& q, std::optional<int64_t> dim,
                                  bool keepdim, std::string_view interpolation) {
  return quantiles(self, q, dim, keepdim, interpolation, true);
}

}  // namespace weft
