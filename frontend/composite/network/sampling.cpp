// Reading images between their elements: a weighted sum of a few taps along each dim.
#include <algorithm>

#include "frontend/composite/composite.h"
#include "frontend/composite/network/generated/definitions.h"

namespace weft {
namespace {

struct Tap {
  Tensor place, weight;  // The place is a whole number, but a float.
};

// Keys' cubic kernel.
Tensor cubic(const Tensor& distance, double a) {
  const Tensor& d = distance;
  return where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1,
               where(d < 2, ((d - 5) * d + 8) * d * a - 4 * a, 0));
}

std::vector<Tap> taps_around(const Tensor& place, bool is_cubic) {
  constexpr double kSharpness = -0.75;
  const Tensor below = place.detach().floor();
  const Tensor rest = place - below;
  if (!is_cubic) return {{below, 1 - rest}, {below + 1, rest}};
  return {{below - 1, cubic(rest + 1, kSharpness)},
          {below, cubic(rest, kSharpness)},
          {below + 1, cubic(1 - rest, kSharpness)},
          {below + 2, cubic(2 - rest, kSharpness)}};
}

// A kernel that is stretched to cover all that falls into each result, as one matrix.
Tensor smoothing_matrix(const Tensor& centres, int64_t size, double step, bool is_cubic) {
  const Tensor distance =
      (arange(size, centres.options()).unsqueeze(1) + 0.5 - centres).abs() / std::max(step, 1.0);
  const Tensor weights = is_cubic ? cubic(distance, -0.5) : (1 - distance).clamp_min(0);
  return weights / weights.sum(0);
}

// One dim of `grid_sample`'s images.
struct GridAxis {
  Tensor place_of(const Tensor& coordinate) const {
    return is_aligned ? (coordinate + 1) / 2 * (size - 1) : ((coordinate + 1) * size - 1) / 2;
  }

  // At the border itself, the gradient is 0.
  Tensor padded(Tensor place) const {
    if (padding == "zeros") return place;
    const double low = is_aligned ? 0 : -0.5;
    const int64_t span = is_aligned ? size - 1 : size;
    if (padding == "reflection" && span > 0) {
      const Tensor folded = (place - low).abs().fmod(2 * span);
      place = where(folded < span, folded, 2 * span - folded) + low;
    }
    return where(place <= 0, 0, where(place >= size - 1, size - 1, place));
  }

  std::vector<Tap> taps(const Tensor& coordinate, std::string_view mode) const {
    const Tensor place = place_of(coordinate);
    if (mode == "nearest") return {{padded(place).detach().round(), place.sign() * 0 + 1}};
    if (mode == "bilinear") return taps_around(padded(place), false);
    std::vector<Tap> all = taps_around(place, true);
    for (Tap& tap : all) tap.place = padded(tap.place);
    return all;
  }

  int64_t size;
  bool is_aligned;
  std::string_view padding;
};

}  // namespace

// `scale` is the size of the result over that of the input, if that is to count in place of the
// sizes.
Tensor NetworkOps::resample(const Tensor& self, int64_t dim, int64_t size,
                            std::optional<double> scale, std::string_view mode, bool align_corners,
                            bool antialias) {
  dim = wrap_existing_dim(dim, self.dim());
  const int64_t given = self.size(dim);
  WEFT_CHECK(size > 0 && given > 0, "cannot resample {} elements to {}", given, size);
  const bool is_nearest = mode == "nearest" || mode == "nearest-exact";
  WEFT_CHECK_AS(ValueError, is_nearest || mode == "linear" || mode == "cubic",
                "there is no mode {}", mode);
  double step = scale ? 1 / *scale : static_cast<double>(given) / static_cast<double>(size);
  if (align_corners)
    step = size > 1 ? static_cast<double>(given - 1) / static_cast<double>(size - 1) : 0;
  const Tensor numbers = arange(
      size,
      self.options().dtype(self.scalar_type() == kFloat64 && !is_nearest ? kFloat64 : kFloat32));
  const auto along = [&](const Tensor& x) {
    return x.view(with_size(Dims(self.dim(), 1), dim, size));
  };
  const auto at = [&](const Tensor& x, const Tensor& places) {
    return pick(x, dim, along(places.to(kInt64).clamp(0, given - 1)));
  };
  if (is_nearest) {
    if (size % given == 0 &&
        (!scale || *scale == static_cast<double>(size) / static_cast<double>(given)))
      return self.repeat_interleave(size / given, dim);
    return at(self, (mode == "nearest" ? numbers : numbers + 0.5) * step);
  }
  require_floats(self);
  const Tensor centres = (numbers + 0.5) * step;
  return in_floats(self, [&](const Tensor& x) {
    if (antialias)
      return x.movedim(dim, -1)
          .matmul(smoothing_matrix(centres, given, step, mode == "cubic"))
          .movedim(-1, dim);
    const Tensor places = align_corners ? numbers * step : centres - 0.5;
    Tensor sum;
    for (const Tap& tap :
         taps_around(mode == "cubic" ? places : places.clamp_min(0), mode == "cubic")) {
      const Tensor part = at(x, tap.place) * along(tap.weight);
      sum = sum.defined() ? sum + part : part;
    }
    return sum;
  });
}

Tensor NetworkOps::grid_sample(const Tensor& self, const Tensor& grid, std::string_view mode,
                               std::string_view padding_mode, std::optional<bool> align_corners) {
  const int64_t rank = self.dim() - 2;
  require_floats(self);
  check_same_dtype(self, grid);
  WEFT_CHECK((rank == 2 || rank == 3) && grid.dim() == self.dim() && grid.size(0) == self.size(0) &&
                 grid.size(-1) == rank && product(self.sizes().slice(2)) > 0,
             "a grid of shape {} does not suit images of shape {}", grid.sizes(), self.sizes());
  WEFT_CHECK_AS(ValueError,
                mode == "bilinear" || mode == "nearest" || (mode == "bicubic" && rank == 2),
                "there is no mode {} for {} dims", mode, rank);
  WEFT_CHECK_AS(ValueError,
                padding_mode == "zeros" || padding_mode == "border" || padding_mode == "reflection",
                "there is no padding_mode {}", padding_mode);
  struct Corner {
    Tensor place, weight, is_inside;
  };
  const Tensor points = widen(grid).flatten(1, -2).unsqueeze(1);
  std::vector<Corner> corners{{zeros({}, grid.options().dtype(kInt64)), ones({}, points.options()),
                               ones({}, grid.options().dtype(kBool))}};
  for (int64_t k = 0; k < rank; ++k) {
    const GridAxis axis{self.size(2 + k), align_corners.value_or(false), padding_mode};
    std::vector<Corner> more;
    for (const Tap& tap : axis.taps(points.select(-1, rank - 1 - k), mode)) {
      const Tensor is_inside = (tap.place >= 0) & (tap.place < axis.size);
      const Tensor place = where(is_inside, tap.place, 0).to(kInt64);
      for (const Corner& c : corners)
        more.push_back(
            {c.place * axis.size + place, c.weight * tap.weight, c.is_inside & is_inside});
    }
    corners = std::move(more);
  }
  const Tensor planes = widen(self).flatten(2);
  Tensor sum;
  for (const Corner& corner : corners) {
    const Tensor part = where(corner.is_inside, pick(planes, 2, corner.place) * corner.weight, 0);
    sum = sum.defined() ? sum + part : part;
  }
  return sum.unflatten(2, grid.sizes().slice(1, rank)).to(self.scalar_type());
}

Tensor NetworkOps::affine_grid(const Tensor& theta, IntArrayRef size,
                               std::optional<bool> align_corners) {
  const int64_t rank = std::ssize(size) - 2;
  require_floats(theta);
  WEFT_CHECK_AS(ValueError,
                (rank == 2 || rank == 3) &&
                    theta.sizes() == IntArrayRef({size[0], rank, rank + 1}) && product(size) > 0,
                "matrices of shape {} do not suit images of shape {}", theta.sizes(), size);
  Tensors axes;
  for (const int64_t count : size.slice(2)) {
    const double end =
        count == 1 || !align_corners.value_or(false) ? 1 - 1 / static_cast<double>(count) : 1;
    axes.push_back(linspace(-end, end, count, theta.options()));
  }
  Tensors coordinates = meshgrid(axes, "ij");
  std::ranges::reverse(coordinates);
  coordinates.push_back(ones_like(coordinates[0]));
  return stack(coordinates, -1).flatten(0, -2).matmul(theta.mT()).unflatten(1, size.slice(2));
}

}  // namespace weft
