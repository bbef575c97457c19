// The rarer layers, and attention with several heads.
#include <cmath>

#include "frontend/composite/composite.h"
#include "frontend/composite/network/generated/definitions.h"
#include "frontend/ops/nn/losses.h"

namespace weft {
namespace {

// As something to add to the scores. True stands for a place that must not be attended to.
Tensor as_bias(const Tensor& mask, ScalarType dtype) {
  WEFT_CHECK(mask.scalar_type() == kBool || mask.is_floating_point(),
             "a mask is {}, not bool or floats", mask.scalar_type());
  return mask.scalar_type() == kBool ? where(mask, -kInfinity, 0.0).to(dtype) : mask.to(dtype);
}

// [batch, heads, queries, keys], in which dims may have size 1. Undefined if there is no mask.
Tensor joint_bias(const Dims& sizes, ScalarType dtype, OptionalTensor padding,
                  OptionalTensor mask) {
  Tensor bias;
  if (is_given(mask)) {
    const Dims stacked{sizes[0] * sizes[1], sizes[2], sizes[3]};
    WEFT_CHECK(mask->sizes() == stacked || mask->sizes() == IntArrayRef(stacked).slice(1),
               "attn_mask has shape {}, but must have {} or just its last two", mask->sizes(),
               IntArrayRef(stacked));
    bias = as_bias(mask->dim() == 3 ? mask->reshape(sizes) : *mask, dtype);
  }
  if (!is_given(padding)) return bias;
  WEFT_CHECK(padding->numel() == sizes[0] * sizes[3] && padding->size(-1) == sizes[3],
             "key_padding_mask has shape {}, but there are {} keys in each of {}", padding->sizes(),
             sizes[3], sizes[0]);
  const Tensor own = as_bias(padding->reshape({sizes[0], 1, 1, sizes[3]}), dtype);
  return bias.defined() ? bias + own : own;
}

}  // namespace

Tensor NetworkOps::bilinear(const Tensor& input1, const Tensor& input2, const Tensor& weight,
                            OptionalTensor bias) {
  require_rank(weight, 3, "weight");
  WEFT_CHECK(input1.dim() > 0 && input2.dim() > 0 && leading(input1, 1) == leading(input2, 1) &&
                 input2.size(-1) == weight.size(2),
             "inputs of shapes {} and {} do not suit a weight of shape {}", input1.sizes(),
             input2.sizes(), weight.sizes());
  const Tensor half = tensordot(widen(input1), widen(weight), -1, 1);
  const Tensor sums = (half * widen(input2).unsqueeze(-2)).sum(-1);
  return (is_given(bias) ? sums + *bias : sums).to(input1.scalar_type());
}

Tensor NetworkOps::cosine_similarity(const Tensor& x1, const Tensor& x2, int64_t dim, double eps) {
  float_result(x1, x2);
  return in_floats(x1, x2, [&](const Tensor& a, const Tensor& b) {
    return (normalize(a, 2, dim, eps) * normalize(b, 2, dim, eps)).sum(dim);
  });
}

Tensor NetworkOps::pairwise_distance(const Tensor& x1, const Tensor& x2, double p, double eps,
                                     bool keepdim) {
  return (x1 - x2 + eps).norm(p, -1, keepdim);
}

// It is batch normalisation in which each channel of each sample is a channel of its own.
Tensor NetworkOps::instance_norm(const Tensor& self, OptionalTensor weight, OptionalTensor bias,
                                 OptionalTensor running_mean, OptionalTensor running_var,
                                 bool use_input_stats, double momentum, double eps,
                                 bool /*cudnn_enabled*/) {
  WEFT_CHECK_AS(ValueError,
                self.dim() >= 2 && (!use_input_stats || product(self.sizes().slice(2)) != 1),
                "shape {} does not have several values in each channel", self.sizes());
  if (self.numel() == 0) return self.clone();
  const auto for_each_sample = [&](OptionalTensor x) {
    return is_given(x) ? x->repeat(self.size(0)) : Tensor();
  };
  const Tensor means = for_each_sample(running_mean);
  const Tensor variances = for_each_sample(running_var);
  const Tensor result =
      batch_norm(self.reshape({1, self.size(0) * self.size(1), -1}), for_each_sample(weight),
                 for_each_sample(bias), means, variances, use_input_stats, momentum, eps, false);
  for (const auto& [kept, each] :
       {std::pair(running_mean, means), std::pair(running_var, variances)}) {
    if (use_input_stats && is_given(kept))
      kept->detach().copy_(each.view({self.size(0), -1}).mean(0));
  }
  return result.view(self.sizes());
}

Tensor NetworkOps::local_response_norm(const Tensor& self, int64_t size, double alpha, double beta,
                                       double k) {
  WEFT_CHECK_AS(ValueError, self.dim() >= 3 && size > 0, "cannot take {} channels of shape {}",
                size, self.sizes());
  if (self.numel() == 0) return self;
  return in_floats(self, [&](const Tensor& x) {
    const Tensor padded = constant_pad_nd(x.square().movedim(1, -1), {size / 2, (size - 1) / 2});
    return x / (padded.unfold(-1, size, 1).mean(-1).movedim(-1, 1) * alpha + k).pow(beta);
  });
}

// `bags` says which of `count` each row goes into. One past the last is for rows to leave out.
Tensor NetworkOps::sum_bags(const Tensor& rows, const Tensor& bags, int64_t count,
                            std::string_view mode) {
  require_rank(rows, 2);
  WEFT_CHECK_AS(ValueError, mode == "sum" || mode == "mean" || mode == "max",
                "the mode {} is none of sum, mean and max", mode);
  const Tensor start = zeros({count + 1, rows.size(1)}, rows.options());
  const Tensor all =
      mode == "sum" ? start.index_add(0, bags, rows)
                    : start.index_reduce(0, bags, rows, mode == "max" ? "amax" : "mean", false);
  return all.narrow(0, 0, count).clone();
}

// The operands have been projected, and are [batch, length, features]. It gives the joined heads
// and then, if they are needed, the weights.
Tensors NetworkOps::attend(const Tensor& query, const Tensor& key, const Tensor& value,
                           int64_t num_heads, OptionalTensor bias_k, OptionalTensor bias_v,
                           bool add_zero_attn, double dropout_p, OptionalTensor key_padding_mask,
                           OptionalTensor attn_mask, bool need_weights, bool average_attn_weights) {
  require_rank(query, 3, "query");
  WEFT_CHECK(num_heads > 0 && query.size(2) % num_heads == 0, "{} heads do not divide {} features",
             num_heads, query.size(2));
  const auto by_heads = [&](const Tensor& x) {
    return x.unflatten(2, {num_heads, x.size(2) / num_heads}).transpose(1, 2);
  };
  const auto extended = [&](const Tensor& x, OptionalTensor more) {
    const Tensor longer = is_given(more) ? cat({x, more->expand({x.size(0), 1, -1})}, 1) : x;
    return by_heads(add_zero_attn ? constant_pad_nd(longer, {0, 0, 0, 1}) : longer);
  };
  const Tensor q = by_heads(query);
  const Tensor k = extended(key, bias_k);
  const Tensor v = extended(value, bias_v);
  Tensor bias = joint_bias({query.size(0), num_heads, query.size(1), key.size(1)},
                           query.scalar_type(), key_padding_mask, attn_mask);
  if (bias.defined() && k.size(2) > key.size(1))
    bias = constant_pad_nd(bias, {0, k.size(2) - key.size(1)});
  if (!need_weights)
    return {scaled_dot_product_attention(q, k, v, bias, dropout_p).transpose(1, 2).flatten(2)};
  const Tensor scores = (q / std::sqrt(q.size(3))).matmul(k.mT());
  const Tensor weights =
      dropout((bias.defined() ? scores + bias : scores).softmax(-1), dropout_p, true);
  return {weights.matmul(v).transpose(1, 2).flatten(2),
          average_attn_weights ? weights.mean(1) : weights};
}

}  // namespace weft
