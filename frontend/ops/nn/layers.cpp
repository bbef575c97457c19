// Linear layers and embeddings.
#include "frontend/autograd/tangents.h"
#include "frontend/ops/indexing/positions.h"
#include "frontend/ops/nn/generated/definitions.h"
#include "weft/generated/creation.h"
#include "weft/generated/indexing.h"
#include "weft/generated/linalg.h"
#include "weft/generated/reductions.h"
#include "weft/generated/shape.h"

namespace weft {

Tensor NnOps::linear(const Tensor& self, const Tensor& weight, const std::optional<Tensor>& bias) {
  WEFT_CHECK(weight.dim() == 1 || weight.dim() == 2,
             "the weight has shape {}, but must be [outputs, inputs]", weight.sizes());
  WEFT_CHECK(
      self.dim() > 0 && self.size(-1) == weight.size(-1),
      "an input of shape {} does not suit a weight of shape {}: the last sizes must be equal",
      self.sizes(), weight.sizes());
  if (!is_given(bias)) return matmul(self, t(weight));
  check_same_dtype(self, weight);
  check_same_dtype(self, *bias);
  // A matmul widens halves as it packs them, but only if no view comes after the cast.
  const bool flattens = self.dim() > 2 && isReducedFloatingType(self.scalar_type());
  Tensor product = matmul(widen(flattens ? self.flatten(0, -2) : self), widen(t(weight)));
  if (flattens) product = product.unflatten(0, self.sizes().slice(0, self.dim() - 1));
  return (product + bias->expand(product.sizes())).to(self.scalar_type());
}

Tensor NnOps::embedding(const Tensor& weight, const Tensor& indices, int64_t padding_idx,
                        bool scale_grad_by_freq) {
  WEFT_CHECK(weight.dim() == 2, "the weight has shape {}, but must be a matrix", weight.sizes());
  const Tensor flat = indices.reshape(indices.numel());
  Dims sizes = to_dims(indices.sizes());
  sizes.push_back(weight.size(1));
  check_sizes(sizes);
  const Tensor rows = index_select(weight, 0, flat);
  // A frequent row's count may be too large for a half, and each share of its gradient too small.
  Tensor tracked =
      has_derivative(rows) && scale_grad_by_freq ? index_select(widen(weight), 0, flat) : rows;
  if (has_derivative(rows) && padding_idx >= 0)
    tracked = where(flat.unsqueeze(1) == padding_idx, tracked.detach(), tracked);
  if (has_derivative(rows) && scale_grad_by_freq) {
    const Tensor counts = zeros(weight.size(0), weight.options().dtype(kInt64))
                              .index_add(0, flat, ones_like(flat, kInt64));
    tracked = (tracked / index_select(counts, 0, flat).unsqueeze(1)).to(weight.scalar_type());
  }
  return make_tensor(read(rows).with_gradient_of(read(tracked)), Layout::contiguous(sizes));
}

Tensor& NnOps::embedding_renorm_(const Tensor& self, const Tensor& indices, double max_norm,
                                 double norm_type) {
  WEFT_CHECK(self.dim() == 2, "the weight has shape {}, but must be a matrix", self.sizes());
  const NoDerivatives untracked;
  const Tensor flat = indices.reshape(indices.numel());
  const Tensor rows = index_select(self, 0, flat);
  const Tensor norms = norm(rows, Scalar(norm_type), 1, true);
  return self.index_copy_(0, flat,
                          where(norms > max_norm, rows * (max_norm / (norms + 1e-7)), rows));
}

Tensor NnOps::one_hot(const Tensor& self, int64_t num_classes) {
  WEFT_CHECK(self.scalar_type() == kInt64, "the classes are {}, not int64", self.scalar_type());
  WEFT_CHECK(num_classes > 0 || (num_classes == -1 && self.numel() > 0),
             "num_classes is {}; it must be positive, or -1 to count those of a non-empty tensor",
             num_classes);
  Dims sizes = to_dims(self.sizes());
  sizes.push_back(1);
  const int64_t count = num_classes > 0
                            ? num_classes
                            : std::clamp<int64_t>(self.max().item<int64_t>(), 0, kMaxElements) + 1;
  const Variable classes = checked_positions(self, count, IndexRule::kGather).reshape(sizes);
  sizes.back() = count;
  check_sizes(sizes);
  return make_tensor((classes.expand(sizes) == coordinate(sizes, self.dim())).cast(kInt64));
}

}  // namespace weft
