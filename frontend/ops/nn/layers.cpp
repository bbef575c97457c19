// Linear layers, embeddings and attention.
#include <cmath>

#include "frontend/ops/indexing/positions.h"
#include "frontend/ops/nn/generated/definitions.h"
#include "weft/autograd.h"
#include "weft/generated/creation.h"
#include "weft/generated/indexing.h"
#include "weft/generated/linalg.h"
#include "weft/generated/reductions.h"
#include "weft/generated/shape.h"

namespace weft {
namespace {

// Each head of the keys or values serves a run of the queries' heads.
Tensor for_each_head(const Tensor& shared, const Tensor& query) {
  WEFT_CHECK(shared.dim() > 2 && query.dim() > 2 && shared.size(-3) > 0 &&
                 query.size(-3) % shared.size(-3) == 0,
             "the heads of shape {} do not divide those of the query, {}", shared.sizes(),
             query.sizes());
  Dims sizes = to_dims(shared.sizes());
  sizes.insert(sizes.end() - 2, query.size(-3) / shared.size(-3));
  return shared.unsqueeze(-3).expand(sizes).flatten(-4, -3);
}

// A row in which every key is masked attends to nothing.
Tensor masked_softmax(const Tensor& scores, const Tensor& mask) {
  Tensor masked = mask.scalar_type() == kBool ? where(mask, scores, -INFINITY)
                                              : scores + mask.to(scores.scalar_type());
  WEFT_CHECK(masked.sizes() == scores.sizes(), "a mask of shape {} does not fit scores of shape {}",
             mask.sizes(), scores.sizes());
  if (scores.numel() == 0) return masked;
  const Tensor is_blind = masked.detach().amax(-1, true) == -INFINITY;
  return where(is_blind, 0, where(is_blind, 0, masked).softmax(-1));
}

}  // namespace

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
  const Tensor product = matmul(widen(self), widen(t(weight)));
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
      rows.requires_grad() && scale_grad_by_freq ? index_select(widen(weight), 0, flat) : rows;
  if (rows.requires_grad() && padding_idx >= 0)
    tracked = where(flat.unsqueeze(1) == padding_idx, tracked.detach(), tracked);
  if (rows.requires_grad() && scale_grad_by_freq) {
    const Tensor counts = zeros(weight.size(0), weight.options().dtype(kInt64))
                              .index_add(0, flat, ones_like(flat, kInt64));
    tracked = (tracked / index_select(counts, 0, flat).unsqueeze(1)).to(weight.scalar_type());
  }
  return make_tensor(read(rows).with_gradient_of(read(tracked)), Layout::contiguous(sizes));
}

Tensor& NnOps::embedding_renorm_(const Tensor& self, const Tensor& indices, double max_norm,
                                 double norm_type) {
  WEFT_CHECK(self.dim() == 2, "the weight has shape {}, but must be a matrix", self.sizes());
  const NoGradGuard no_grad;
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

Tensor NnOps::scaled_dot_product_attention(const Tensor& query, const Tensor& key,
                                           const Tensor& value,
                                           const std::optional<Tensor>& attn_mask, double dropout_p,
                                           bool is_causal, std::optional<double> scale,
                                           bool enable_gqa) {
  require_floats(query);
  check_same_dtype(query, key);
  check_same_dtype(query, value);
  WEFT_CHECK(query.dim() > 1 && key.dim() > 1 && value.dim() > 1,
             "shapes {}, {} and {} must each end in a length and a width", query.sizes(),
             key.sizes(), value.sizes());
  WEFT_CHECK(!is_given(attn_mask) || !is_causal, "takes a mask or is_causal, but not both");
  const auto operand = [&](const Tensor& x) {
    return widen(enable_gqa ? for_each_head(x, query) : x);
  };
  Tensor scores = matmul(widen(query), operand(key).mT()) *
                  scale.value_or(1 / std::sqrt(std::max<int64_t>(query.size(-1), 1)));
  if (is_causal) {
    const Variable x = read(scores);
    scores = make_tensor(
        choose(coordinate(x.sizes(), x.rank() - 1) <= coordinate(x.sizes(), x.rank() - 2), x,
               x.constant(-INFINITY)));
  }
  if (is_given(attn_mask)) {
    const ScalarType dtype = attn_mask->scalar_type();
    WEFT_CHECK(dtype == kBool || dtype == kFloat32 || dtype == query.scalar_type(),
               "the mask is {}, but must be bool or {}", dtype, query.scalar_type());
  }
  const Tensor weights =
      is_given(attn_mask) ? masked_softmax(scores, *attn_mask) : softmax(scores, -1);
  return matmul(dropout(weights, dropout_p, true), operand(value)).to(query.scalar_type());
}

}  // namespace weft
