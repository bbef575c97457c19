// `x[...]` and `x[...] = value`. Numbers and slices are applied first, as views; the tensors that
// remain then index the result.
#include <algorithm>

#include "frontend/ops/indexing/advanced_index.h"
#include "frontend/ops/run_op.h"
#include "frontend/ops/shape/generated/definitions.h"
#include "frontend/ops/shape/restride.h"
#include "frontend/ops/write.h"
#include "weft/generated/creation.h"
#include "weft/generated/indexing.h"
#include "weft/indexing.h"

namespace weft {
namespace {

using indexing::EllipsisIndexType;
using indexing::Slice;
using indexing::TensorIndex;

int64_t dims_consumed(const TensorIndex& index) {
  if (const auto* tensor = index.get_if<Tensor>()) return is_mask(*tensor) ? tensor->dim() : 1;
  return index.get_if<int64_t>() != nullptr || index.get_if<Slice>() != nullptr ? 1 : 0;
}

struct Subscript {
  Tensor view;
  std::vector<Tensor> tensors;  // As `AdvancedIndex` takes them.

  Subscript(const Tensor& source, ArrayRef<TensorIndex> indices) : view(source) {
    int64_t spare = source.dim();
    for (const TensorIndex& index : indices) spare -= dims_consumed(index);
    WEFT_CHECK_AS(IndexError, spare >= 0, "there are too many indices for shape {}",
                  source.sizes());
    for (const TensorIndex& index : indices) {
      if (index.get_if<EllipsisIndexType>() != nullptr) {
        dim_ += std::exchange(spare, 0);
      } else if (const auto* position = index.get_if<int64_t>()) {
        take("select", ShapeOps::select(view, dim_, *position));
      } else if (const auto* slice = index.get_if<Slice>()) {
        add_slice(*slice, indices.size() > 1);
      } else if (const auto* keep = index.get_if<bool>()) {
        add_flag(*keep);
      } else if (const auto* tensor = index.get_if<Tensor>()) {
        add_tensor(*tensor);
      } else {
        take("unsqueeze", ShapeOps::unsqueeze(view, dim_++));
      }
    }
  }

 private:
  void take(const char* op, Tensor part) {
    view = std::move(part);
    if (const HistoryRef& history = impl_of(view).history) history->name = op;
  }

  // A `:` among other indices makes no view, so the gradients of `x[:, 0]` and `x[:, 1]` meet in x.
  void add_slice(const Slice& slice, bool may_skip) {
    const int64_t dim = dim_++;
    if (may_skip && slice.start() == 0 && slice.step() == 1 && slice.stop() >= view.size(dim))
      return;
    take("slice", ShapeOps::slice(view, dim, slice.start(), slice.stop(), slice.step()));
  }

  void add_flag(bool keep) {
    view = view.unsqueeze(dim_);
    add_tensor(zeros(keep ? 1 : 0, kInt64));
  }

  // A 0-d tensor acts as its number, which decides what memory the result shares, so it is read.
  void add_tensor(const Tensor& index) {
    if (index.dim() == 0 && is_mask(index)) {
      add_flag(index.item<bool>());
    } else if (index.dim() == 0 && isIntegralType(index.scalar_type(), false) &&
               !is_example(index)) {
      view = view.select(dim_, index.item<int64_t>());
    } else {
      tensors.resize(tensors.size() + (dim_ - covered_));
      tensors.push_back(index);
      covered_ = dim_ += dims_consumed(index);
    }
  }

  int64_t dim_ = 0;
  int64_t covered_ = 0;
};

// As in NumPy, a value may have more dims than its place, if they have size 1.
Tensor without_leading_ones(Tensor value) {
  while (value.dim() > 0 && value.size(0) == 1) value = value[0];
  return value;
}

Tensor select_from_sparse(Tensor x, ArrayRef<TensorIndex> indices) {
  for (const TensorIndex& index : indices) {
    const auto* position = index.get_if<int64_t>();
    WEFT_CHECK(position != nullptr, "only integers can index a sparse tensor. Use index_select().");
    x = x.select(0, *position);
  }
  return x;
}

}  // namespace

TensorIndex::TensorIndex(const char* ellipsis) : TensorIndex(Ellipsis) {
  WEFT_CHECK_AS(ValueError, std::string_view(ellipsis) == "...",
                R"(index: the only text that is an index is "...", not "{}")", ellipsis);
}

Tensor Tensor::index(ArrayRef<TensorIndex> indices) const {
  return run_op<Tensor>("index", {*this}, [&] {
    if (layout() != kStrided) return select_from_sparse(*this, indices);
    const Subscript subscript(*this, indices);
    // A mask of the whole shape needs no coordinates.
    if (subscript.tensors.size() == 1 && dim() > 1 && subscript.tensors[0].defined() &&
        subscript.tensors[0].scalar_type() == kBool && subscript.tensors[0].device() == device() &&
        subscript.tensors[0].sizes() == subscript.view.sizes()) {
      return subscript.view.masked_select(subscript.tensors[0]);
    }
    if (!subscript.tensors.empty())
      return AdvancedIndex(subscript.view, subscript.tensors).gather();
    return subscript.view.is_same(*this) ? restride(*this, std::identity()) : subscript.view;
  });
}

Tensor Tensor::operator[](const Tensor& positions) const { return index(TensorIndex(positions)); }

Tensor& Tensor::index_put_(ArrayRef<TensorIndex> indices, const Operand& value) const {
  return run_op<Tensor&>("index_put_", {*this}, [&]() -> Tensor& {
    const Subscript subscript(*this, indices);
    const Tensor& target = subscript.view;
    if (!subscript.tensors.empty()) {
      const Tensor values = value.tensor() != nullptr ? without_leading_ones(*value.tensor())
                                                      : new_full({}, value.number());
      write(target, put_at(target, subscript.tensors, values, false));
    } else if (value.tensor() == nullptr) {
      target.fill_(value);
    } else {
      target.copy_(value.tensor()->dim() > target.dim() ? without_leading_ones(*value.tensor())
                                                        : *value.tensor());
    }
    return chain(*this);
  });
}

Tensor& Tensor::index_put_(std::initializer_list<TensorIndex> indices, const Operand& value) const {
  return index_put_(ArrayRef(indices.begin(), indices.size()), value);
}

}  // namespace weft
