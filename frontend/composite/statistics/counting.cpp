// Binary search, distinct elements and histograms.
#include <bit>
#include <cmath>

#include "frontend/composite/composite.h"
#include "frontend/composite/statistics/generated/definitions.h"

namespace weft {
namespace {

Tensor as_tensor(const Operand& x, const Tensor& partner) {
  if (x.tensor() != nullptr) return x.tensor()->detach();
  return full({}, x.number(), partner.options().dtype(result_type({partner, x})));
}

// How many of each sorted row come before each value. One bit of that is settled in each round,
// with no branch.
Tensor count_before(const Tensor& rows, const Tensor& values, bool counts_equals) {
  const int64_t length = rows.size(-1);
  Tensor count = zeros(values.sizes(), values.options().dtype(kInt64));
  for (auto step = static_cast<int64_t>(std::bit_floor<uint64_t>(length)); step > 0; step /= 2) {
    const Tensor further = (count + step).clamp_max(length);
    const Tensor probe = pick(rows, -1, further - 1);
    count = where(counts_equals ? probe > values : probe >= values, count, further);
  }
  return count;
}

// The order of a matrix's rows, by a stable sort on each column from the last to the first.
Tensor order_of_rows(const Tensor& rows) {
  Tensor order = counting(rows.size(0), rows);
  for (int64_t column = rows.size(1); column-- > 0;) {
    const Tensor keys = rows.select(1, column);
    order = column + 1 == rows.size(1) ? keys.argsort()
                                       : pick(order, 0, pick(keys, 0, order).argsort());
  }
  return order;
}

// Weights whose bin is -1 or `count` are left out.
Tensor sum_into_bins(const Tensor& bins, const Tensor& weights, int64_t count) {
  const Variable totals = constant(weights.scalar_type(), count + 2, 0);
  const Variable places = read(bins.clamp(-1, count) + 1);
  return make_tensor(
      totals.scatter(Op::kScatterAdd, 0, places, read(weights.detach())).narrow(0, 1, count));
}

std::pair<double, double> range_of(const Tensor& x, double low, double high, bool is_given) {
  if (!is_given && x.numel() > 0)
    return {across_examples(x).min().item<double>(), across_examples(x).max().item<double>()};
  return {low, high};
}

// Within `vmap`, each example has a range of its own. One that is a point gets that margin.
Pair ranges_of(const Tensor& x, double margin) {
  const Tensor low = x.detach().min();
  const Tensor high = x.detach().max();
  return {where(low == high, low - margin, low), where(low == high, high + margin, high)};
}

void check_range(int64_t bins, double low, double high) {
  WEFT_CHECK(bins > 0 && std::isfinite(low) && std::isfinite(high) && low <= high,
             "cannot put {} bins between {} and {}", bins, low, high);
}

}  // namespace

Tensor StatisticsOps::searchsorted(const Tensor& sorted_sequence, const Operand& self,
                                   bool out_int32, bool right, std::optional<std::string_view> side,
                                   OptionalTensor sorter) {
  WEFT_CHECK(!side || side == "right" || (side == "left" && !right),
             R"(the side is "{}"; it must be "right", or "left" without right=True)", *side);
  Tensor rows = sorted_sequence.detach();
  const Tensor values = as_tensor(self, rows);
  WEFT_CHECK(rows.dim() == 1 || (rows.dim() > 1 && values.dim() == rows.dim() &&
                                 leading(rows, 1) == leading(values, 1)),
             "rows of shape {} do not go with values of shape {}", rows.sizes(), values.sizes());
  if (is_given(sorter)) {
    WEFT_CHECK(sorter->sizes() == rows.sizes(), "the sorter has shape {}, but the rows {}",
               sorter->sizes(), rows.sizes());
    rows = rows.gather(-1, *sorter);
  }
  return count_before(rows, rows.dim() == 1 ? values.flatten() : values, right || side == "right")
      .reshape(values.sizes())
      .to(out_int32 ? kInt32 : kInt64);
}

Tensor StatisticsOps::bucketize(const Operand& self, const Tensor& boundaries, bool out_int32,
                                bool right) {
  require_rank(boundaries, 1, "tensor of boundaries");
  return searchsorted(boundaries, self, out_int32, right);
}

Tensor StatisticsOps::isin(const Operand& elements, const Operand& test_elements,
                           bool /*assume_unique*/, bool invert) {
  check_some_tensor(elements, test_elements);
  const Tensor& partner = *(elements.tensor() != nullptr ? elements : test_elements).tensor();
  const Tensor x = as_tensor(elements, partner);
  const Tensor tests = as_tensor(test_elements, partner).flatten();
  WEFT_CHECK(x.scalar_type() != kBool && tests.scalar_type() != kBool, "not defined for bool");
  if (tests.numel() == 0) return full(x.sizes(), invert, x.options().dtype(kBool));
  // A NaN equals nothing, and would mislead the search.
  const Tensor known = tests.msort();
  const Tensor ordered = known.is_floating_point() ? where(known.isnan(), kInfinity, known) : known;
  const Tensor places = count_before(ordered, x.flatten(), false).clamp_max(known.numel() - 1);
  return ((pick(known, 0, places) == x.flatten()) != invert).view(x.sizes());
}

// Gives the distinct elements or slices, the place of each original among them, and their counts.
Triple StatisticsOps::unique_with_counts(const Tensor& self, std::optional<int64_t> dim,
                                         bool consecutive) {
  require_real(self);
  const Tensor slices =
      dim ? self.detach().movedim(wrap_existing_dim(*dim, self.dim()), 0) : self.detach().flatten();
  const int64_t count = slices.size(0);
  WEFT_CHECK(product(slices.sizes().slice(1)) > 0, "the slices of shape {} are empty",
             self.sizes());
  const Tensor rows = slices.reshape({count, product(slices.sizes().slice(1))});
  const Tensor order = consecutive ? counting(count, self) : order_of_rows(rows);
  const Tensor sorted = pick(rows, 0, order.unsqueeze(1));
  const Tensor begins = (sorted != sorted.roll(1, 0)).any(1) | (counting(count, self) == 0);
  const Tensor starts = begins.nonzero().flatten();
  const Tensor distinct =
      pick(sorted, 0, starts.unsqueeze(1)).view(with_size(slices.sizes(), 0, starts.numel()));
  const Tensor inverse =
      make_tensor(read(order).scatter(Op::kScatter, 0, read(order), read(begins.cumsum(0) - 1)));
  return {dim ? distinct.movedim(0, *dim) : distinct, dim ? inverse : inverse.view(self.sizes()),
          starts.diff(1, 0, {}, full({1}, count, starts.options()))};
}

Tensor StatisticsOps::bincount(const Tensor& self, OptionalTensor weights, int64_t minlength) {
  require_rank(self, 1);
  constexpr const char* kRule =
      "it counts integers, and neither they nor minlength can be negative";
  WEFT_CHECK(isIntegralType(self.scalar_type(), false) && minlength >= 0, "{}", kRule);
  if (self.numel() == 0) return zeros(minlength, self.options().dtype(kInt64));
  const std::vector<int64_t> range =
      stack({self.min(), self.max()}).to(kInt64).to_vector<int64_t>();
  WEFT_CHECK(range[0] >= 0, "{}", kRule);
  const int64_t largest = range[1];
  check_sizes(largest);
  Tensor shares = ones(self.sizes(), self.options().dtype(kInt64));
  if (is_given(weights)) {
    WEFT_CHECK(weights->sizes() == self.sizes(), "the weights have shape {}, but the input {}",
               weights->sizes(), self.sizes());
    shares = weights->scalar_type() == kFloat32 ? *weights : weights->to(kFloat64);
  }
  check_sizes(minlength);
  const Variable totals = constant(shares.scalar_type(), std::max(largest + 1, minlength), 0);
  return make_tensor(
      totals.scatter(Op::kScatterAdd, 0, read(self.to(kInt64)), read(shares.detach())));
}

Tensor StatisticsOps::histc(const Tensor& self, int64_t bins, const Scalar& min,
                            const Scalar& max) {
  require_floats(self);
  auto [low, high] =
      range_of(self, min.toDouble(), max.toDouble(), min.toDouble() != max.toDouble());
  if (low == high) low = high++ - 1;
  check_range(bins, low, high);
  const Tensor x = widen(self.detach().flatten());
  const auto places_between = [&](const auto& first, const auto& last) {
    const Tensor inside = ((x - first) * bins / (last - first)).to(kInt64).clamp_max(bins - 1);
    return where((x >= first) & (x <= last), inside, -1);
  };
  const Tensor places = is_example(x) && x.numel() > 0 && min.toDouble() == max.toDouble()
                            ? std::apply(places_between, ranges_of(x, 1))
                            : places_between(low, high);
  return sum_into_bins(places, ones_like(places), bins).to(self.scalar_type());
}

Tensor StatisticsOps::bin_edges(const Tensor& self, int64_t bins, std::optional<double> min,
                                std::optional<double> max) {
  require_floats(self);
  const auto [low, high] = range_of(self, min.value_or(0), max.value_or(1), min && max);
  check_range(bins, low, high);
  if (is_example(self) && self.numel() > 0 && !(min && max)) {
    const auto [first, last] = ranges_of(self, 0.5);
    return lerp(first, last, linspace(0, 1, bins + 1, self.options()));
  }
  const double margin = low == high ? 0.5 : 0;
  return linspace(low - margin, high + margin, bins + 1, self.options());
}

// The last bin has its right edge too.
Pair StatisticsOps::histogram(const Tensor& self, const Tensor& bins, OptionalTensor weight,
                              bool density) {
  require_floats(self);
  check_same_dtype(self, bins);
  WEFT_CHECK(bins.dim() == 1 && bins.numel() > 1, "shape {} is not a vector of edges",
             bins.sizes());
  WEFT_CHECK(!is_given(weight) || weight->sizes() == self.sizes(),
             "the weights have shape {}, but the input {}", weight->sizes(), self.sizes());
  const Tensor x = self.detach().flatten();
  const Tensor edges = bins.detach().clone();
  const Tensor places = count_before(edges, x, true) - 1 - (x == edges[-1]).to(kInt64);
  const Tensor shares = is_given(weight) ? weight->flatten() : ones_like(x);
  const Tensor sums = sum_into_bins(places, shares.to(kFloat64), bins.numel() - 1);
  return {(density ? sums / sums.sum() / edges.diff() : sums).to(self.scalar_type()), edges};
}

}  // namespace weft
