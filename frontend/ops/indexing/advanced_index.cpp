#include "frontend/ops/indexing/advanced_index.h"

#include <algorithm>
#include <numeric>

#include "frontend/ops/broadcast.h"
#include "frontend/ops/indexing/generated/definitions.h"
#include "frontend/ops/indexing/positions.h"

namespace weft {
namespace {

void check_mask_fits(const Tensor& mask, const Tensor& source, int64_t dim) {
  WEFT_CHECK_AS(
      IndexError,
      dim + mask.dim() <= source.dim() && mask.sizes() == source.sizes().slice(dim, mask.dim()),
      "a mask of shape {} does not match shape {} from dim {}", mask.sizes(), source.sizes(), dim);
}

// One entry for each dim of the source.
std::vector<Tensor> expand_masks(const Tensor& source, TensorList indices) {
  std::vector<Tensor> expanded;
  for (const Tensor& index : indices) {
    if (!is_mask(index)) {
      expanded.push_back(index);
      continue;
    }
    check_mask_fits(index, source, std::ssize(expanded));
    for (const Tensor& column : index.nonzero().unbind(1)) expanded.push_back(column);
  }
  WEFT_CHECK_AS(IndexError, std::ssize(expanded) <= source.dim(),
                "{} indices are too many for shape {}", expanded.size(), source.sizes());
  expanded.resize(source.dim());
  return expanded;
}

Dims broadcast_indices(TensorList indices) {
  Dims sizes;
  try {
    for (const Tensor& index : indices) sizes = broadcast_sizes(sizes, index.sizes());
  } catch (const Error& error) {
    throw IndexError(fmt::format("the indices' {}", error.what()));
  }
  return sizes;
}

Dims spliced(Dims sizes, int64_t first, int64_t count, IntArrayRef replacement) {
  sizes.insert(sizes.erase(sizes.begin() + first, sizes.begin() + first + count),
               replacement.begin(), replacement.end());
  return sizes;
}

// One value under one mask needs no positions, so nothing has to be read.
std::optional<Variable> try_masked_fill(const Tensor& source, TensorList indices,
                                        const Tensor& value) {
  const auto* mask = std::ranges::find_if(indices, &Tensor::defined);
  if (value.numel() != 1 || value.dim() > 1 ||
      std::ranges::count_if(indices, &Tensor::defined) != 1 || !is_mask(*mask))
    return std::nullopt;
  const int64_t dim = mask - indices.begin();
  check_mask_fits(*mask, source, dim);
  const Dims lined_up = spliced(Dims(source.dim(), 1), dim, mask->dim(), mask->sizes());
  return read(source.masked_fill(mask->to(kBool).reshape(lined_up), value.reshape({})));
}

}  // namespace

AdvancedIndex::AdvancedIndex(const Tensor& source, TensorList indices)
    : source_(source), order_(source.dim()) {
  const std::vector<Tensor> all = expand_masks(source, indices);
  std::ranges::copy_if(all, std::back_inserter(indices_), &Tensor::defined);
  WEFT_CHECK_AS(IndexError, !indices_.empty(), "needs at least one index");
  const int64_t count = std::ssize(indices_);
  std::iota(order_.begin(), order_.end(), 0);
  first_ = std::ranges::find_if(all, &Tensor::defined) - all.begin();
  if (!std::ranges::all_of(TensorList(all).slice(first_, count), &Tensor::defined)) {
    std::ranges::stable_partition(order_, [&](int64_t dim) { return all[dim].defined(); });
    first_ = 0;
  }

  const Dims shape = broadcast_indices(indices_);
  const Dims sizes = layout_of(source).permuted(order_).sizes;
  result_sizes_ = spliced(sizes, first_, count, shape);
  check_sizes(result_sizes_);
  merged_sizes_ = spliced(sizes, first_, count, product(IntArrayRef(sizes).slice(first_, count)));
  for (int64_t k = 0; k < count; ++k) {
    const int64_t size = sizes[first_ + k];
    const Tensor index = product(shape) == 0 ? indices_[k].expand(shape) : indices_[k];
    const Variable own = checked_positions(index, size, IndexRule::kFromEnd).expand(shape);
    positions_ = k == 0 ? own : positions_ * own.scalar(size) + own;
  }
  positions_ = spread_positions(positions_, merged_sizes_, first_);
}

Variable AdvancedIndex::merged_source() const {
  const Variable source = read(source_);
  return source.view(source.layout().permuted(order_)).reshape(merged_sizes_);
}

// PyTorch treats the source and the indices as operands of an element-wise op.
Layout AdvancedIndex::result_strides() const {
  const int64_t count = std::ssize(indices_);
  const int64_t rank = std::ssize(result_sizes_) - (source_.dim() - count);
  std::vector<Layout> operands{{result_sizes_, spliced(layout_of(source_).permuted(order_).strides,
                                                       first_, count, Dims(rank, 0))}};
  const IntArrayRef shape = IntArrayRef(result_sizes_).slice(first_, rank);
  const Dims lined_up = spliced(Dims(result_sizes_.size(), 1), first_, rank, shape);
  for (const Tensor& index : indices_)
    operands.push_back(layout_of(index.expand(shape).reshape(lined_up)));
  std::vector<const Layout*> pointers;
  pointers.reserve(operands.size());
  for (const Layout& operand : operands) pointers.push_back(&operand);
  return result_layout(result_sizes_, pointers);
}

Tensor AdvancedIndex::gather() const {
  return make_tensor(merged_source().gather(first_, positions_).reshape(result_sizes_),
                     result_strides());
}

Variable AdvancedIndex::scatter(const Tensor& values, bool accumulate) const {
  check_same_dtype(source_, values);
  WEFT_CHECK(broadcast_sizes(result_sizes_, values.sizes()) == result_sizes_,
             "values of shape {} do not broadcast to the indexed shape {}", values.sizes(),
             IntArrayRef(result_sizes_));
  const Variable elements = read(values).expand(result_sizes_).reshape(positions_.sizes());
  return merged_source()
      .scatter(accumulate ? Op::kScatterAdd : Op::kScatter, first_, positions_, elements)
      .view(Layout::in_order(source_.sizes(), order_));
}

Variable put_at(const Tensor& source, TensorList indices, const Tensor& values, bool accumulate) {
  if (auto filled = accumulate ? std::nullopt : try_masked_fill(source, indices, values))
    return *std::move(filled);
  return AdvancedIndex(source, indices).scatter(values, accumulate);
}

Tensor IndexingOps::index_put(const Tensor& self, TensorList indices, const Tensor& values,
                              bool accumulate) {
  return make_tensor(put_at(self, indices, values, accumulate), copy_layout(layout_of(self)));
}

}  // namespace weft
