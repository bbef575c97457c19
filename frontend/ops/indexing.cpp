// Ops that pick elements by a tensor of indices, or join tensors.
#include "frontend/ops/arguments.h"
#include "frontend/ops/variables.h"
#include "frontend/tensor_impl.h"
#include "ir/check.h"
#include "weft/functions.h"

namespace weft {
namespace {

Tensor at_least_1d(const Tensor& x) { return x.dim() == 0 ? x.unsqueeze(0) : x; }

Variable checked_index(const char* op, const char* complaint, const Tensor& index, int64_t limit) {
  WEFT_CHECK(index.scalar_type() == kInt64,
             "{}: the index is {}, not int64. Convert it with to(kInt64).", op,
             index.scalar_type());
  WEFT_CHECK(limit > 0 || index.numel() == 0, "{}: cannot index a dim of size 0", op);
  const Variable values = read(index);
  const Variable is_bad = elementwise(
      Op::kOr,
      {elementwise(Op::kLt, {values, constant(kInt64, index.sizes(), 0)}),
       elementwise(Op::kLe, {run_time_scalar(kInt64, index.sizes(), Literal::of(limit)), values})});
  return checked(values, is_bad, complaint, limit);
}

Tensor pick(const Tensor& source, int64_t dim, const Variable& index, IntArrayRef result_sizes) {
  return make_tensor(record_op({.op = Op::kGather,
                                .dtype = source.scalar_type(),
                                .sizes = index.sizes(),
                                .axes = axis_bit(dim)},
                               {read(source), index}),
                     Layout::contiguous(result_sizes));
}

// PyTorch lets a tensor of shape [0] stand in for an empty piece of any shape.
bool is_placeholder(const Tensor& piece) { return piece.dim() == 1 && piece.numel() == 0; }

Tensor join(const char* op, TensorList tensors, int64_t dim) {
  const Tensor* model = tensors.begin();
  ScalarType dtype = kBool;
  for (const Tensor& piece : tensors) {
    WEFT_CHECK(piece.dim() > 0, "{}: tensor {} is 0-d. Use stack().", op, &piece - tensors.begin());
    dtype = promote(dtype, piece.scalar_type());
    if (is_placeholder(*model)) model = &piece;
  }
  dim = is_placeholder(*model) ? 0 : wrap_dim(op, dim, model->dim());
  Dims sizes = to_dims(model->sizes());
  sizes[dim] = 0;
  Variables pieces;
  for (const Tensor& piece : tensors) {
    if (is_placeholder(piece) && model->dim() > 1) continue;
    Dims expected = sizes;
    if (piece.dim() == model->dim()) expected[dim] = piece.size(dim);
    WEFT_CHECK(piece.sizes() == expected,
               "{}: tensor {} has shape {}, which differs from {} in more than dim {}", op,
               &piece - tensors.begin(), piece.sizes(), model->sizes(), dim);
    sizes[dim] += piece.size(dim);
    check_sizes(op, sizes);
    pieces.push_back(cast(read(piece), dtype));
  }
  return make_tensor(record_op(
      {.op = Op::kCat, .dtype = dtype, .sizes = sizes, .axes = axis_bit(dim)}, std::move(pieces)));
}

}  // namespace

Tensor Tensor::gather(int64_t dim, const Tensor& index) const {
  dim = wrap_dim("gather", dim, this->dim());
  Tensor source = at_least_1d(*this);
  const Tensor picks = at_least_1d(index);
  WEFT_CHECK(picks.dim() == source.dim(),
             "gather: an index of shape {} needs as many dims as shape {}", index.sizes(), sizes());
  for (int64_t other = 0; other < source.dim(); ++other) {
    if (other == dim || picks.size(other) == source.size(other)) continue;
    WEFT_CHECK(picks.size(other) < source.size(other),
               "gather: an index of shape {} is larger than shape {} in dim {}", index.sizes(),
               sizes(), other);
    source = source.narrow(other, 0, picks.size(other));
  }
  return pick(source, dim,
              checked_index("gather", "gather: index {0} is out of range for a dim of size {1}",
                            picks, source.size(dim)),
              index.sizes());
}

Tensor Tensor::index_select(int64_t dim, const Tensor& index) const {
  dim = wrap_dim("index_select", dim, this->dim());
  WEFT_CHECK(index.dim() <= 1,
             "index_select: the index has shape {}, but must be a vector. Use flatten().",
             index.sizes());
  WEFT_CHECK(this->dim() > 0 || index.numel() == 1,
             "index_select: a 0-d tensor takes exactly one index");
  const Tensor source = at_least_1d(*this);
  Layout repeated{to_dims(source.sizes()), Dims(source.dim(), 0)};
  repeated.sizes[dim] = index.numel();
  repeated.strides[dim] = 1;
  check_sizes("index_select", repeated.sizes);
  const Variable picks =
      checked_index("index_select", "index_select: index {0} is out of range for a dim of size {1}",
                    index, source.size(dim));
  return pick(source, dim, weft::view(picks, repeated),
              this->dim() == 0 ? IntArrayRef() : repeated.sizes);
}

Tensor cat(TensorList tensors, int64_t dim) {
  WEFT_CHECK(!tensors.empty(), "cat: needs at least one tensor");
  return join("cat", tensors, dim);
}

Tensor stack(TensorList tensors, int64_t dim) {
  WEFT_CHECK(!tensors.empty(), "stack: needs at least one tensor");
  dim = wrap_dim("stack", dim, tensors[0].dim() + 1);
  std::vector<Tensor> pieces;
  for (const Tensor& tensor : tensors) {
    WEFT_CHECK(tensor.sizes() == tensors[0].sizes(),
               "stack: tensor {} has shape {}, but the first has {}", pieces.size(), tensor.sizes(),
               tensors[0].sizes());
    pieces.push_back(tensor.unsqueeze(dim));
  }
  return join("stack", pieces, dim);
}

}  // namespace weft
