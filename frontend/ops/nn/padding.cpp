#include <algorithm>
#include <cmath>

#include "frontend/ops/autocast.h"
#include "frontend/ops/nn/generated/definitions.h"
#include "frontend/ops/nn/sliding.h"
#include "weft/generated/shape.h"

namespace weft {
namespace {

// Sums and products of a few such numbers cannot overflow.
constexpr int64_t kMaxSlideNumber = INT32_MAX;

// PyTorch lists the two sides of each dim, from the last dim backwards.
struct Sides {
  Sides(const Tensor& x, IntArrayRef pad) {
    WEFT_CHECK(pad.size() % 2 == 0 && std::ssize(pad) <= 2 * x.dim(),
               "the padding {} must have two numbers for each of some dims of shape {}", pad,
               x.sizes());
    for (size_t k = pad.size(); k > 0; k -= 2) {
      const Dims both = per_dim("padding", pad.slice(k - 2, 2), 2, -kMaxSlideNumber);
      before.push_back(both[0]);
      after.push_back(both[1]);
    }
  }
  Dims before, after;
};

// Makes `count` elements to put at the start or the end of a dim.
using Border = Tensor (*)(const Tensor& x, int64_t dim, int64_t count, bool at_end);

Tensor reflected(const Tensor& x, int64_t dim, int64_t count, bool at_end) {
  WEFT_CHECK(count < x.size(dim), "cannot reflect {} elements in a dim of size {}", count,
             x.size(dim));
  return x.narrow(dim, at_end ? x.size(dim) - 1 - count : 1, count).flip(dim);
}

Tensor replicated(const Tensor& x, int64_t dim, int64_t count, bool at_end) {
  Dims sizes = to_dims(x.sizes());
  sizes[dim] = count;
  return x.narrow(dim, at_end ? x.size(dim) - 1 : 0, 1).expand(sizes);
}

Tensor wrapped(const Tensor& x, int64_t dim, int64_t count, bool at_end) {
  WEFT_CHECK(count <= x.size(dim), "cannot wrap {} elements round a dim of size {}", count,
             x.size(dim));
  return x.narrow(dim, at_end ? 0 : x.size(dim) - count, count);
}

Tensor cropped(const Tensor& x, int64_t dim, int64_t before, int64_t after) {
  const int64_t length = x.size(dim) + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
  WEFT_CHECK(length > 0, "padding by {} and {} leaves nothing of dim {}", before, after, dim);
  return x.narrow(dim, std::max<int64_t>(-before, 0), length);
}

Tensor pad_dim(Tensor x, int64_t dim, int64_t before, int64_t after, Border border) {
  if (border == wrapped) x = cropped(x, dim, before, after);
  std::vector<Tensor> pieces{x};
  if (before > 0) pieces.insert(pieces.begin(), border(x, dim, before, false));
  if (after > 0) pieces.push_back(border(x, dim, after, true));
  return border == wrapped ? cat(pieces, dim) : cropped(cat(pieces, dim), dim, before, after);
}

}  // namespace

Dims per_dim(const char* name, IntArrayRef given, int64_t rank, int64_t least) {
  WEFT_CHECK(given.size() == 1 || std::ssize(given) == rank,
             "the {} is {}, but must be one number or {}", name, given, rank);
  for (const int64_t number : given) {
    WEFT_CHECK(number >= least && number <= kMaxSlideNumber,
               "the {} is {}, but must be from {} to {}", name, given, least, kMaxSlideNumber);
  }
  return given.size() == 1 ? Dims(rank, given[0]) : to_dims(given);
}

bool check_images(const Tensor& x, int64_t rank) {
  WEFT_CHECK(x.dim() == rank + 1 || x.dim() == rank + 2,
             "the input has shape {}, but must have channels and {} more dims, after any batch",
             x.sizes(), rank);
  return x.dim() == rank + 2;
}

Variable pad_with(const Variable& x, IntArrayRef before, IntArrayRef after, const Scalar& value) {
  const int64_t first = x.rank() - std::ssize(before);
  Layout kept = x.layout();
  Dims sizes = to_dims(x.sizes());
  for (int64_t k = 0; k < std::ssize(before); ++k) {
    const int64_t length =
        sizes[first + k] + std::min<int64_t>(before[k], 0) + std::min<int64_t>(after[k], 0);
    WEFT_CHECK(length >= 0, "padding by {} and {} takes more than dim {} of shape {} has",
               before[k], after[k], first + k, x.sizes());
    kept = kept.narrowed(first + k, std::max<int64_t>(-before[k], 0), length);
    sizes[first + k] += before[k] + after[k];
  }
  check_sizes(sizes);
  if (sizes == kept.sizes) return x.view(kept);
  Layout place = Layout::contiguous(sizes);
  for (int64_t k = 0; k < std::ssize(before); ++k)
    place = place.narrowed(first + k, std::max<int64_t>(before[k], 0), kept.sizes[first + k]);
  // The compiler can write a constant border by itself. These two are the usual ones.
  const double number = value.toComplexDouble().real();
  const bool is_usual =
      !value.isComplex() && (number == -INFINITY || (number == 0 && !std::signbit(number)));
  return (is_usual ? constant(x.dtype(), sizes, number) : run_time_scalar(x.dtype(), sizes, value))
      .updated(place, x.view(kept));
}

Tensor NnOps::constant_pad_nd(const Tensor& self, IntArrayRef pad, const Scalar& value) {
  const Sides sides(self, pad);
  const Variable padded =
      pad_with(read(self), sides.before, sides.after, check_fits(value, self.scalar_type()));
  return make_tensor(padded.copy(), copy_layout(padded.layout(), self.suggest_memory_format()));
}

Tensor NnOps::pad(const Tensor& self, IntArrayRef pad, std::string_view mode,
                  std::optional<double> value) {
  if (mode == "constant") return constant_pad_nd(self, pad, value.value_or(0));
  WEFT_CHECK(mode == "reflect" || mode == "replicate" || mode == "circular",
             R"(the mode is "{}"; it must be "constant", "reflect", "replicate" or "circular")",
             mode);
  WEFT_CHECK(value.value_or(0) == 0, R"(only the mode "constant" takes a value)");
  const Sides sides(self, pad);
  const int64_t rank = std::ssize(sides.before);
  // PyTorch lists all these ways but one as ops of their own.
  if (autocast_applies() && (mode == "replicate" || (mode == "reflect" && rank < 3))) {
    const Autocast cast(Autocast::kFloat32, Autocast::kNone, {self});
    return NnOps::pad(cast(self), pad, mode, value);
  }
  const bool has_batch = check_images(self, rank);
  WEFT_CHECK(mode == "circular" || product(self.sizes().slice(has_batch ? 1 : 0)) > 0,
             "only the batch of shape {} may be empty", self.sizes());
  Border border = mode == "reflect" ? reflected : replicated;
  if (mode == "circular") border = wrapped;
  const auto padded = [&](Tensor x) {
    for (int64_t k = 0; k < rank; ++k)
      x = pad_dim(x, self.dim() - rank + k, sides.before[k], sides.after[k], border);
    return read(x);
  };
  Variable result = padded(self);
  // An element's gradient is a sum over its copies, which for a half is rounded once.
  if (result.history && isReducedFloatingType(result.dtype()))
    result = result.with_gradient_of(padded(widen(self)).cast(result.dtype()));
  return make_tensor(result.copy(), copy_layout(result.layout(), self.suggest_memory_format()));
}

}  // namespace weft
