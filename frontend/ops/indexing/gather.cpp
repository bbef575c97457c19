// Ops that pick elements by a tensor of indices or by a mask.
#include "frontend/ops/broadcast.h"
#include "frontend/ops/indexing/generated/definitions.h"
#include "frontend/ops/indexing/positions.h"
#include "runtime/trace/known_values.h"
#include "weft/generated/creation.h"
#include "weft/generated/shape.h"

namespace weft {
namespace {

constexpr const char* kOutOfRange = "index {0} is out of range for a dim of size {1}";
constexpr Complaint kBadPosition{kOutOfRange};
constexpr Complaint kBadIndex{kOutOfRange, ErrorKind::kIndexError};

// The row-major positions of the true elements. Their count is a shape, so it is read now.
// Each goes to the place that a running count gives it, and the others to a spare place at the end.
Variable true_positions(const Tensor& x) {
  const Tensor mask = x.to(kBool);
  const auto count = mask.sum().item<int64_t>();
  // Each position goes to the next free place, where the last to arrive is the true one.
  const Variable flags = read(mask).reshape(x.numel()).cast(kInt64);
  return constant(kInt64, count + 1, 0)
      .scatter(Op::kScatter, 0, flags.scan(Op::kCumsum, 0) - flags, iota(x.numel()))
      .narrow(0, 0, count);
}

}  // namespace

Variable checked_positions(const Tensor& index, int64_t size, IndexRule rule) {
  WEFT_CHECK_AS(
      IndexError,
      index.scalar_type() == kInt64 || index.scalar_type() == kInt32 || index.numel() == 0,
      "the index is {}, not int64 or int32", index.scalar_type());
  WEFT_CHECK_AS(IndexError, size > 0 || index.numel() == 0, "cannot index a dim of size 0");
  Variable values = read(index).cast(kInt64);
  if (is_plainly_within(values.value, 0, size - 1)) return values;
  const Variable limit = values.scalar(size);
  const Variable is_bad =
      (rule == IndexRule::kFromEnd ? values < -limit : values < 0) | (limit <= values);
  const Variable good =
      values.checked(is_bad, rule == IndexRule::kGather ? kBadPosition : kBadIndex, size);
  return rule == IndexRule::kFromEnd ? choose(good < 0, good + limit, good) : good;
}

Variable spread_positions(const Variable& positions, IntArrayRef sizes, int64_t dim) {
  Layout window{to_dims(sizes), Dims(sizes.size(), 0)};
  window.sizes[dim] = positions.numel();
  window.strides[dim] = 1;
  check_sizes(window.sizes);
  return positions.view(window);
}

Layout covered_part(IntArrayRef sizes, IntArrayRef index_sizes, std::optional<int64_t> dim) {
  WEFT_CHECK(sizes.size() == index_sizes.size(),
             "an index of shape {} needs as many dims as shape {}", index_sizes, sizes);
  Layout part = Layout::contiguous(sizes);
  for (int64_t other = 0; other < part.rank(); ++other) {
    if (other == dim) continue;
    WEFT_CHECK(index_sizes[other] <= sizes[other],
               "an index of shape {} is larger than shape {} in dim {}", index_sizes, sizes, other);
    part.sizes[other] = index_sizes[other];
  }
  return part;
}

Tensor IndexingOps::gather(const Tensor& self, int64_t dim, const Tensor& index) {
  dim = wrap_dim(dim, self.dim());
  const Variable source = read(at_least_1d(self));
  if (index.numel() == 0) return make_tensor(source.view(Layout::contiguous(index.sizes())));
  const Variable positions =
      checked_positions(at_least_1d(index), source.sizes()[dim], IndexRule::kGather);
  return make_tensor(
      source.view(covered_part(source.sizes(), positions.sizes(), dim)).gather(dim, positions),
      Layout::contiguous(index.sizes()));
}

Tensor IndexingOps::index_select(const Tensor& self, int64_t dim, const Tensor& index) {
  dim = wrap_dim(dim, self.dim());
  WEFT_CHECK_AS(IndexError, index.dim() <= 1,
                "the index has shape {}, but must be a vector. Use flatten().", index.sizes());
  WEFT_CHECK(self.dim() > 0 || index.numel() == 1, "a 0-d tensor takes exactly one index");
  const Variable source = read(at_least_1d(self));
  const Variable positions = spread_positions(
      checked_positions(index, source.sizes()[dim], IndexRule::kSelect), source.sizes(), dim);
  return make_tensor(source.gather(dim, positions),
                     Layout::contiguous(self.dim() == 0 ? IntArrayRef() : positions.sizes()));
}

Tensor IndexingOps::take(const Tensor& self, const Tensor& index) {
  const Variable positions =
      checked_positions(index, self.numel(), IndexRule::kFromEnd).reshape(index.numel());
  return make_tensor(read(self).reshape(self.numel()).gather(0, positions),
                     Layout::contiguous(index.sizes()));
}

Tensor IndexingOps::take_along_dim(const Tensor& self, const Tensor& indices,
                                   std::optional<int64_t> dim) {
  if (!dim) return gather(reshape(self, -1), 0, reshape(indices, -1));
  WEFT_CHECK(self.dim() == indices.dim(), "an index of shape {} needs as many dims as shape {}",
             indices.sizes(), self.sizes());
  const int64_t along = wrap_existing_dim(*dim, self.dim());
  Dims sizes = to_dims(self.sizes());
  sizes[along] = indices.size(along);
  sizes = broadcast_sizes(sizes, indices.sizes());
  const Variable positions =
      checked_positions(indices, self.size(along), IndexRule::kFromEnd).expand(sizes);
  sizes[along] = self.size(along);
  return make_tensor(read(self).expand(sizes).gather(along, positions));
}

std::vector<Tensor> IndexingOps::nonzero_numpy(const Tensor& self) {
  return unbind(nonzero(at_least_1d(self)), 1);
}
std::vector<Tensor> IndexingOps::where(const Tensor& condition) { return nonzero_numpy(condition); }
Tensor IndexingOps::argwhere(const Tensor& self) { return nonzero(self); }

Tensor IndexingOps::nonzero(const Tensor& self) {
  Variable rest = true_positions(self);
  const int64_t count = rest.numel();
  if (self.dim() == 0 || count == 0) return zeros({count, self.dim()}, kInt64);
  rest = rest.reshape({count, 1});
  Variables columns(self.dim());
  for (int64_t dim = self.dim() - 1; dim > 0; --dim) {
    const Variable size = rest.scalar(self.size(dim));
    const Variable quotient = rest / size;
    columns[dim] = rest - quotient * size;
    rest = quotient;
  }
  columns[0] = rest;
  return make_tensor(concatenate(columns, 1), Layout::in_order({count, self.dim()}, {1, 0}));
}

Tensor IndexingOps::masked_select(const Tensor& self, const Tensor& mask) {
  WEFT_CHECK(mask.scalar_type() == kBool, "the mask is {}, not bool. Compare it with 0.",
             mask.scalar_type());
  const Dims sizes = broadcast_sizes(self.sizes(), mask.sizes());
  const Variable positions = true_positions(mask.expand(sizes));
  return make_tensor(read(self).expand(sizes).reshape(product(sizes)).gather(0, positions));
}

}  // namespace weft
