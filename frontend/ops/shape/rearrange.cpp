// Ops that copy elements into a new arrangement.
#include <algorithm>

#include "frontend/ops/shape/generated/definitions.h"
#include "weft/generated/creation.h"
#include "weft/generated/indexing.h"

namespace weft {
namespace {

constexpr Complaint kNegativeCount{"cannot repeat an element {0} times"};
constexpr Complaint kWrongTotal{"the repeats add up to {0}, not to the output_size of {1}"};

// PyTorch lets a tensor of shape [0] stand in for an empty piece of any shape.
bool is_placeholder(const Tensor& piece) { return piece.dim() == 1 && piece.numel() == 0; }

Tensor join_each(TensorList tensors, int64_t dim,
                 absl::FunctionRef<Tensor(const Tensor&)> prepare) {
  std::vector<Tensor> pieces;
  for (const Tensor& tensor : tensors) pieces.push_back(prepare(tensor));
  return cat(pieces, dim);
}

Tensor triangle(const Tensor& x, int64_t diagonal, bool is_lower) {
  WEFT_CHECK(x.dim() >= 2, "shape {} is not a matrix or a batch of them", x.sizes());
  const Variable above = coordinate(x.sizes(), x.dim() - 1) - coordinate(x.sizes(), x.dim() - 2);
  const Variable limit = above.scalar(diagonal);
  const Variable elements = read(x);
  return make_tensor(
      choose(is_lower ? above <= limit : limit <= above, elements, elements.constant(0))
          .reusable());
}

// For each place in the result, the position that it repeats: the count of runs that end by then.
Tensor repeated_positions(const Tensor& repeats, std::optional<int64_t> output_size) {
  Variable counts = read(repeats).cast(kInt64);
  counts = counts.checked(counts < 0, kNegativeCount);
  Variable total = counts.reduce(Op::kSum, axis_bit(0));
  const int64_t length = output_size ? *output_size : make_tensor(total).item<int64_t>();
  check_sizes(length);
  const Variable expected = total.checked(total != total.scalar(length), kWrongTotal, length);
  const Variable ends =
      counts.scan(Op::kCumsum, 0).map(Op::kMinimum, expected.expand(counts.sizes()));
  const Variable marks =
      constant(kInt64, length + 1, 0).scatter(Op::kScatterAdd, 0, ends, ends.constant(1));
  return make_tensor(marks.narrow(0, 0, length).scan(Op::kCumsum, 0));
}

}  // namespace

Tensor ShapeOps::cat(TensorList tensors, int64_t dim) {
  WEFT_CHECK_AS(ValueError, !tensors.empty(), "needs at least one tensor");
  const Tensor* model = tensors.begin();
  ScalarType dtype = model->scalar_type();
  MemoryFormat format = model->suggest_memory_format();
  for (const Tensor& piece : tensors) {
    WEFT_CHECK(piece.dim() > 0, "tensor {} is 0-d. Use stack().", &piece - tensors.begin());
    dtype = promote_types(dtype, piece.scalar_type());
    if (piece.suggest_memory_format() != format) format = MemoryFormat::Contiguous;
    if (is_placeholder(*model)) model = &piece;
  }
  dim = is_placeholder(*model) ? 0 : wrap_dim(dim, model->dim());
  Dims sizes = to_dims(model->sizes());
  sizes[dim] = 0;
  Variables pieces;
  for (const Tensor& piece : tensors) {
    if (is_placeholder(piece) && model->dim() > 1) continue;
    Dims expected = sizes;
    if (piece.dim() == model->dim()) expected[dim] = piece.size(dim);
    WEFT_CHECK(piece.sizes() == expected,
               "tensor {} has shape {}, which differs from {} in more than dim {}",
               &piece - tensors.begin(), piece.sizes(), model->sizes(), dim);
    sizes[dim] += piece.size(dim);
    check_sizes(sizes);
    pieces.push_back(read(piece).cast(dtype));
  }
  return make_tensor(concatenate(pieces, dim), copy_layout(Layout::contiguous(sizes), format));
}

// Before the last dim, PyTorch joins along the next one and then splits it, which shows in the
// strides.
Tensor ShapeOps::stack(TensorList tensors, int64_t dim) {
  WEFT_CHECK(!tensors.empty(), "needs at least one tensor");
  const IntArrayRef sizes = tensors[0].sizes();
  dim = wrap_dim(dim, std::ssize(sizes) + 1);
  const bool is_last = dim == std::ssize(sizes);
  const Tensor joined = join_each(tensors, dim, [&](const Tensor& piece) {
    WEFT_CHECK(piece.sizes() == sizes, "tensor {} has shape {}, but the first has {}",
               &piece - tensors.begin(), piece.sizes(), sizes);
    return is_last ? piece.unsqueeze(dim) : piece;
  });
  return is_last ? joined : unflatten(joined, dim, {std::ssize(tensors), sizes[dim]});
}

Tensor ShapeOps::hstack(TensorList tensors) {
  return join_each(tensors, !tensors.empty() && tensors[0].dim() > 1 ? 1 : 0, at_least_1d);
}

Tensor ShapeOps::vstack(TensorList tensors) {
  return join_each(tensors, 0, [](const Tensor& piece) {
    return piece.dim() < 2 ? piece.reshape({1, piece.numel()}) : piece;
  });
}

// Each dim gets one before it with a stride of 0, and the two are then merged.
Tensor ShapeOps::repeat(const Tensor& self, IntArrayRef repeats) {
  const int64_t added = std::ssize(repeats) - self.dim();
  WEFT_CHECK(added >= 0, "{} has fewer dims than shape {}", repeats, self.sizes());
  const Layout own = Layout::contiguous(self.sizes());
  Layout window;
  for (int64_t dim = 0; dim < std::ssize(repeats); ++dim) {
    window.sizes.insert(window.sizes.end(),
                        {repeats[dim], dim < added ? 1 : own.sizes[dim - added]});
    window.strides.insert(window.strides.end(), {0, dim < added ? 0 : own.strides[dim - added]});
  }
  check_sizes(window.sizes);
  Dims sizes;
  for (int64_t dim = 0; dim < window.rank(); dim += 2)
    sizes.push_back(window.sizes[dim] * window.sizes[dim + 1]);
  return make_tensor(read(self).view(window).copy(), Layout::contiguous(sizes));
}

Tensor ShapeOps::tile(const Tensor& self, IntArrayRef dims) {
  Dims repeats(std::max<int64_t>(self.dim() - std::ssize(dims), 0), 1);
  repeats.insert(repeats.end(), dims.begin(), dims.end());
  return repeat(self, repeats);
}

Tensor ShapeOps::repeat_interleave(const Tensor& self, const Operand& repeats,
                                   std::optional<int64_t> dim, std::optional<int64_t> output_size) {
  const Tensor source = dim ? self : flatten(self);
  const int64_t along = wrap_existing_dim(dim.value_or(0), source.dim());
  if (const Tensor* counts = repeats.tensor()) {
    WEFT_CHECK(isIntegralType(counts->scalar_type(), false) && counts->dim() <= 1 &&
                   (counts->numel() == 1 || counts->numel() == source.size(along)),
               "repeats is {} of shape {}, but must be one integer, or one for each of {} entries",
               counts->scalar_type(), counts->sizes(), source.size(along));
    return index_select(source, along,
                        repeated_positions(counts->expand(source.size(along)), output_size));
  }
  WEFT_CHECK(repeats.number().isIntegral(false) && repeats.number().toLong() >= 0,
             "cannot repeat an element {} times", repeats.number());
  Dims sizes = to_dims(source.sizes());
  sizes.insert(sizes.begin() + along + 1, repeats.number().toLong());
  Tensor result = flatten(
      clone(source.unsqueeze(along + 1).expand(sizes), MemoryFormat::Contiguous), along, along + 1);
  WEFT_CHECK(!output_size || output_size == result.size(along),
             "the result has {} entries, not the output_size of {}", result.size(along),
             *output_size);
  return result;
}

Tensor ShapeOps::repeat_interleave(const Tensor& repeats, std::optional<int64_t> output_size) {
  WEFT_CHECK(repeats.dim() == 1, "repeats has shape {}, but must be a vector", repeats.sizes());
  return repeat_interleave(arange(repeats.numel(), repeats.scalar_type()), repeats, 0, output_size);
}

Tensor ShapeOps::flip(const Tensor& self, IntArrayRef dims) {
  const Axes axes = wrap_dims(dims, self.dim());
  Layout window = Layout::contiguous(self.sizes());
  for (int64_t dim = 0; dim < self.dim() && self.numel() > 0; ++dim) {
    if (!has_axis(axes, dim)) continue;
    window.offset += (window.sizes[dim] - 1) * window.strides[dim];
    window.strides[dim] *= -1;
  }
  return make_tensor(read(self).view(window).copy(), copy_layout(layout_of(self)));
}

Tensor ShapeOps::roll(const Tensor& self, IntArrayRef shifts, IntArrayRef dims) {
  if (dims.empty() && shifts.size() == 1)
    return view(roll(reshape(self, -1), shifts, 0), self.sizes());
  WEFT_CHECK(!shifts.empty() && shifts.size() == dims.size(),
             "needs a shift for each dim, but got {} for {}", shifts, dims);
  if (self.numel() == 0) return clone(self);
  Tensor result = self;
  for (size_t k = 0; k < dims.size(); ++k) {
    const int64_t size = self.size(dims[k]);
    const int64_t start = (size - shifts[k] % size) % size;
    result = cat({result.slice(dims[k], start), result.slice(dims[k], 0, start)}, dims[k]);
  }
  return result;
}

Tensor ShapeOps::diag(const Tensor& self, int64_t diagonal) {
  WEFT_CHECK(self.dim() == 1 || self.dim() == 2, "shape {} is neither a vector nor a matrix",
             self.sizes());
  return self.dim() == 1 ? diag_embed(self, diagonal) : self.diagonal(diagonal).clone();
}

Tensor ShapeOps::diag_embed(const Tensor& self, int64_t offset, int64_t dim1, int64_t dim2) {
  const int64_t side = self.size(-1) + std::abs(std::clamp(offset, -kMaxElements, kMaxElements));
  const auto [first, second] =
      std::minmax({wrap_dim(dim1, self.dim() + 1), wrap_dim(dim2, self.dim() + 1)});
  WEFT_CHECK(first != second, "dims {} and {} must differ", dim1, dim2);
  Dims sizes = to_dims(self.sizes().slice(0, self.dim() - 1));
  sizes.insert(sizes.begin() + first, side);
  sizes.insert(sizes.begin() + second, side);
  const Tensor blank = self.new_zeros(sizes);
  return make_tensor(
      read(blank).updated(layout_of(diagonal(blank, offset, dim1, dim2)), read(self)));
}

Tensor ShapeOps::tril(const Tensor& self, int64_t diagonal) {
  return triangle(self, diagonal, true);
}
Tensor ShapeOps::triu(const Tensor& self, int64_t diagonal) {
  return triangle(self, diagonal, false);
}

}  // namespace weft
