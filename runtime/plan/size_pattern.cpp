#include "runtime/plan/size_pattern.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>

namespace weft {
namespace {

// One size's value in each example, wide enough that products of two cannot overflow.
using Wide = __int128;
using Series = std::vector<Wide>;
// How many of the smallest sizes are tried in pairs. It keeps fitting linear in their number.
constexpr size_t kMaxPairedSizes = 12;
// A fit with a larger coefficient is taken for a coincidence, which also keeps passes from
// overflowing.
constexpr Wide kMaxCoefficient = Wide{1} << 32;

struct Known {
  Series series;
  Size size;
};

// `scale * basis + shift`, if integers make it equal to `target` in every example.
std::optional<Size> fit_line(const Series& target, const Known& basis, bool allow_shift) {
  const Series& x = basis.series;
  const auto [low, high] = std::ranges::minmax_element(x);
  if (*low == *high) return std::nullopt;
  const Wide scale = (target[high - x.begin()] - target[low - x.begin()]) / (*high - *low);
  if (scale == 0 || scale > kMaxCoefficient || scale < -kMaxCoefficient) return std::nullopt;
  if (*high > INT64_MAX) return std::nullopt;
  const Wide shift = target[0] - scale * x[0];
  if (shift != 0 && (!allow_shift || shift > kMaxCoefficient || shift < -kMaxCoefficient)) {
    return std::nullopt;
  }
  for (size_t k = 0; k < x.size(); ++k) {
    if (target[k] != scale * x[k] + shift) return std::nullopt;
  }
  return basis.size * static_cast<int64_t>(scale) + static_cast<int64_t>(shift);
}

template <typename Combine>
std::optional<Size> fit_pair(const Series& target, std::span<const Known> known, Combine combine) {
  known = known.first(std::min(known.size(), kMaxPairedSizes));
  for (size_t a = 0; a < known.size(); ++a) {
    for (size_t b = 0; b <= a; ++b) {
      Series series(target.size());
      std::ranges::transform(known[a].series, known[b].series, series.begin(), combine);
      if (series.back() > INT64_MAX) continue;
      const Known pair{std::move(series), combine(known[a].size, known[b].size)};
      if (auto size = fit_line(target, pair, false)) return size;
    }
  }
  return std::nullopt;
}

// Two examples lie on a line whatever they are, so the forms with fewer free numbers go first.
std::optional<Size> fit(const Series& target, std::span<const Known> known) {
  const auto fit_one = [&](bool allow_shift) -> std::optional<Size> {
    for (const Known& basis : known.first(std::min(known.size(), kMaxPairedSizes))) {
      if (auto size = fit_line(target, basis, allow_shift)) return size;
    }
    return std::nullopt;
  };
  if (auto size = fit_one(false)) return size;
  if (auto size = fit_pair(target, known, std::multiplies())) return size;
  if (auto size = fit_pair(target, known, std::plus())) return size;
  return fit_one(true);
}

}  // namespace

SizePattern::SizePattern(std::span<const std::vector<int64_t>> examples)
    : sizes_(to_shape(examples.back())) {
  // The places of each changing series, smallest series first.
  std::map<std::pair<Wide, Series>, std::vector<size_t>> changing;
  for (size_t place = 0; place < sizes_.size() && examples.size() > 1; ++place) {
    Series series;
    for (const std::vector<int64_t>& example : examples) series.push_back(example[place]);
    const auto [low, high] = std::ranges::minmax(series);
    if (low != high) changing[{high, std::move(series)}].push_back(place);
  }
  std::vector<Known> known;
  for (const auto& [key, places] : changing) {
    std::optional<Size> size = fit(key.second, known);
    if (!size) {
      symbols_->hints.push_back(examples.back()[places[0]]);
      size = Size(Polynomial::symbol(static_cast<int>(symbol_places_.size())), symbols_);
      symbol_places_.push_back(places[0]);
    }
    for (const size_t place : places) sizes_[place] = *size;
    known.push_back({key.second, *size});
  }
}

bool SizePattern::match(const std::vector<int64_t>& sizes, std::vector<int64_t>& values) const {
  values.clear();
  for (const size_t place : symbol_places_) values.push_back(sizes[place]);
  for (size_t place = 0; place < sizes.size(); ++place) {
    if (sizes_[place].evaluate(values) != sizes[place]) return false;
  }
  return symbols_->admit(values);
}

}  // namespace weft
