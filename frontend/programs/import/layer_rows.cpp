// ATen's kernels for layers. Many give statistics for a backward pass too, which cost nothing here
// unless something reads them.
#include <cmath>

#include "frontend/nn/sequence_rules.h"
#include "frontend/programs/import/aten_table.h"

namespace weft::aten {
namespace {

using Weight = const Maybe<Tensor>&;
using Scale = Maybe<double>;

// The mean, and 1 over the standard deviation.
Tensors statistics(const Tensor& x, IntArrayRef dims, double eps, Weight weight) {
  const auto [variance, mean] = var_mean(widen(x), dims, false, true);
  const ScalarType dtype = weight.value_or(x).scalar_type();
  return {mean.to(dtype), (variance + eps).rsqrt().to(dtype)};
}

Triple native_layer_norm(const Tensor& x, const Ints& shape, Weight weight, Weight bias,
                         double eps) {
  const Tensor y = layer_norm(x, shape, weight, bias, eps);
  Ints dims;
  for (int64_t dim = -std::ssize(shape); dim < 0; ++dim) dims.push_back(dim);
  const Tensors saved = statistics(x, dims, eps, weight);
  return {y, saved[0], saved[1]};
}

Triple native_group_norm(const Tensor& x, Weight weight, Weight bias, int64_t batch,
                         int64_t channels, int64_t area, int64_t groups, double eps) {
  const Tensor y = group_norm(x, groups, weight, bias, eps);
  const Tensors saved =
      statistics(x.reshape({batch, groups, channels / groups, area}), {2, 3}, eps, weight);
  return {y, saved[0].flatten(1), saved[1].flatten(1)};
}

Triple native_batch_norm(const Tensor& x, Weight weight, Weight bias, Weight mean, Weight var,
                         bool training, double momentum, double eps) {
  const Tensor y = batch_norm(x, weight, bias, mean, var, training, momentum, eps, false);
  if (!training) return {y, weight.value_or(x).new_empty(0), weight.value_or(x).new_empty(0)};
  Ints dims{0};
  for (int64_t dim = 2; dim < x.dim(); ++dim) dims.push_back(dim);
  const Tensors saved = statistics(x, dims, eps, weight);
  return {y, saved[0].flatten(), saved[1].flatten()};
}

Pair native_dropout(const Tensor& x, double p, Maybe<bool> train) {
  if (!train.value_or(true)) return {x.clone(), ones_like(x, kBool)};
  const Tensor is_kept = rand_like(x, kFloat32) >= p;
  return {x * is_kept * (p == 1 ? 0 : 1 / (1 - p)), is_kept};
}

// The second result is each row's log-sum-exp.
Pair flash_attention(const Tensor& query, const Tensor& key, const Tensor& value, double dropout,
                     bool is_causal, Weight mask, Scale scale) {
  WEFT_CHECK(dropout == 0, "this kernel of attention has no dropout");
  const Tensor y = attention(query, key, value, mask, is_causal, scale);
  const Tensor keys =
      key.size(1) == query.size(1) ? key : key.repeat_interleave(query.size(1) / key.size(1), 1);
  Tensor scores =
      widen(query).matmul(widen(keys).mT()) * scale.value_or(1 / std::sqrt(query.size(-1)));
  if (mask) scores = scores + *mask;
  if (is_causal)
    scores = where(counting_along(scores, 3) > counting_along(scores, 2), -kInfinity, scores);
  return {y, scores.logsumexp(-1)};
}

// The other results are each index's bag, each bag's size, and for a maximum the rows that won.
Tensors embedding_bag(const Tensor& weight, const Tensor& indices, const Tensor& offsets,
                      bool by_frequency, size_t mode, Ignored /*sparse*/, Weight sample_weights,
                      bool include_last, Maybe<int64_t> padding) {
  constexpr size_t kMax = 2;
  if (padding == -1) padding.reset();
  const Tensor y =
      nn::look_up_bags(indices, weight, padding, {}, 2, by_frequency, false, offsets, include_last,
                       sample_weights, std::array{"sum", "mean", "max"}.at(mode));
  const Tensor places = counting(indices.numel(), indices);
  const Tensor all_bags = searchsorted(offsets.to(kInt64), places, false, true) - 1;
  const Tensor bags = all_bags.clamp_max(y.size(0) - 1);
  const Tensor counts = (indices != padding.value_or(-1)) & (all_bags == bags);
  const Tensor sizes =
      indices.new_zeros(y.size(0)).index_add(0, bags, counts.to(indices.scalar_type()));
  if (mode != kMax) return {y, bags.to(indices.scalar_type()), sizes, sizes.clone()};
  const Tensor wins =
      (weight.index_select(0, indices) == y.index_select(0, bags)) & counts.unsqueeze(1);
  const Tensor first =
      places.new_full(y.sizes(), indices.numel())
          .index_reduce(0, bags, where(wins, places.unsqueeze(1), indices.numel()), "amin");
  return {y, bags.to(indices.scalar_type()), sizes,
          cat({indices, indices.new_zeros(1)}).take(first)};
}

Tensors states_in(const OpValue& state) {
  return std::holds_alternative<Tensor>(state) ? Tensors{take<Tensor>(state)}
                                               : take<Tensors>(state);
}

Row recurrent_row(std::string_view name, const char* mode) {
  return {name, "input hx params has_biases num_layers dropout train bidirectional batch_first",
          [mode](const Values& a) {
            return give(
                nn::recurrent_layers(mode, take<Tensor>(a[0]), std::nullopt, states_in(a[1]),
                                     take<Tensors>(a[2]), take<int64_t>(a[4]), take<bool>(a[7]),
                                     take<bool>(a[8]), take<bool>(a[6]) ? take<double>(a[5]) : 0));
          }};
}

Row cell_row(std::string_view name, const char* mode) {
  return {name, "input hx w_ih w_hh b_ih b_hh", [mode](const Values& a) {
            Tensors weights;
            for (size_t k = 2; k < a.size(); ++k) {
              if (const auto weight = take<Maybe<Tensor>>(a[k])) weights.push_back(*weight);
            }
            const Tensors state = states_in(a[1]);
            const Tensors results = nn::recurrent_cell(mode, take<Tensor>(a[0]), state, weights);
            return Values(results.end() - std::ssize(state), results.end());
          }};
}

// The overloads `vec` take a size or scales. The others take a size, and perhaps a scale for each
// dim.
void add_upsampling(std::vector<Row>& rows, std::string_view of_lists, std::string_view of_numbers,
                    const char* mode, bool antialias = false) {
  const bool aligns = !std::string_view(mode).starts_with("nearest");
  rows.push_back(
      {of_lists,
       aligns ? "input output_size align_corners scale_factors" : "input output_size scale_factors",
       [=](const Values& a) {
         const auto x = take<Tensor>(a[0]);
         const auto factors = take<Maybe<Floats>>(a.back()).value_or(Floats());
         auto size = take<Maybe<Ints>>(a[1]).value_or(Ints());
         for (size_t k = size.size(); k < factors.size(); ++k)
           size.push_back(
               Scalar(static_cast<double>(x.size(2 + std::ssize(size))) * factors[k]).toLong());
         return give(upsample(x, size, {factors.begin(), factors.end()}, mode,
                              aligns && take<bool>(a[2]), antialias));
       }});
  rows.push_back({of_numbers,
                  aligns ? "self output_size align_corners first second third"
                         : "self output_size first second third",
                  [=](const Values& a) {
                    std::vector<Scale> scales;
                    for (size_t k = a.size() - 3; k < a.size(); ++k)
                      scales.push_back(take<Scale>(a[k]));
                    return give(upsample(take<Tensor>(a[0]), take<Ints>(a[1]), scales, mode,
                                         aligns && take<bool>(a[2]), antialias));
                  }});
}

}  // namespace

Tensor convolution(const Tensor& x, const Tensor& weight, const Maybe<Tensor>& bias,
                   const Ints& stride, const Ints& padding, const Ints& dilation, bool transposed,
                   const Ints& output_padding, int64_t groups) {
  const std::string name =
      fmt::format("conv{}{}d", transposed ? "_transpose" : "", weight.dim() - 2);
  Values given{x,
               weight,
               bias ? OpValue(*bias) : OpValue(),
               stride,
               padding,
               transposed ? output_padding : dilation,
               Scalar(groups)};
  if (transposed) given.emplace_back(dilation);
  return take<Tensor>(call_op(name, given)[0]);
}

Tensor attention(const Tensor& query, const Tensor& key, const Tensor& value,
                 const Maybe<Tensor>& mask, bool is_causal, Maybe<double> scale) {
  return scaled_dot_product_attention(query, key, value, mask, 0, is_causal, scale,
                                      query.size(-3) != key.size(-3));
}

Tensor upsample(const Tensor& x, const Ints& size, const std::vector<Maybe<double>>& scales,
                const char* mode, bool align_corners, bool antialias) {
  Tensor y = x.is_floating_point() ? widen(x) : x;
  for (size_t k = size.size(); k-- > 0;)
    y = resample(y, static_cast<int64_t>(2 + k), size[k],
                 k < scales.size() ? scales[k] : std::nullopt, mode, align_corners, antialias);
  return y.to(x.scalar_type(), false, true, x.suggest_memory_format());
}

Tensor with_norms(const Tensor& directions, const Tensor& norms) {
  return directions * (norms / directions.square().sum_to_size(norms.sizes()).sqrt());
}

Tensor sample_grid(const Tensor& x, const Tensor& grid, size_t mode, size_t padding,
                   bool align_corners) {
  return grid_sample(x, grid, std::array{"bilinear", "nearest", "bicubic"}.at(mode),
                     std::array{"zeros", "border", "reflection"}.at(padding), align_corners);
}

std::vector<Row> layer_rows() {
  constexpr const char* kBatchNorm =
      "input weight bias running_mean running_var training momentum eps";
  std::vector<Row> rows{
      row("convolution _convolution",
          "input weight bias stride padding dilation transposed output_padding groups benchmark "
          "deterministic cudnn_enabled allow_tf32",
          convolution),
      row("native_layer_norm", "input normalized_shape weight bias eps", native_layer_norm),
      row("native_group_norm", "input weight bias N C HxW group eps", native_group_norm),
      row("native_batch_norm _native_batch_norm_legit", kBatchNorm, native_batch_norm),
      row("_native_batch_norm_legit.no_stats", "input weight bias training momentum eps",
          [](const Tensor& x, Weight weight, Weight bias, bool training, double momentum,
             double eps) {
            return native_batch_norm(x, weight, bias, {}, {}, training, momentum, eps);
          }),
      row("_native_batch_norm_legit_no_training",
          "input weight bias running_mean running_var momentum eps",
          [](const Tensor& x, Weight weight, Weight bias, Weight mean, Weight var, double momentum,
             double eps) {
            return native_batch_norm(x, weight, bias, mean, var, false, momentum, eps);
          }),
      row("_native_batch_norm_legit_functional", kBatchNorm,
          [](const Tensor& x, Weight weight, Weight bias, const Tensor& mean, const Tensor& var,
             bool training, double momentum, double eps) {
            const Pair running{mean.clone(), var.clone()};
            return std::tuple_cat(native_batch_norm(x, weight, bias, std::get<0>(running),
                                                    std::get<1>(running), training, momentum, eps),
                                  running);
          }),
      row("_weight_norm", "v g dim", with_norms),
      row("native_dropout", "input p train", native_dropout),
      row("_scaled_dot_product_flash_attention_for_cpu",
          "query key value dropout_p=0 is_causal=0 attn_mask scale", flash_attention),
      row("_softmax", "self dim half_to_float",
          [](const Tensor& x, int64_t dim, bool widens) {
            return (widens ? widen(x) : x).softmax(dim);
          }),
      row("_log_softmax", "self dim half_to_float",
          [](const Tensor& x, int64_t dim, bool widens) {
            return (widens ? widen(x) : x).log_softmax(dim);
          }),
      row("_safe_softmax", "self dim dtype",
          [](const Tensor& x, int64_t dim, Maybe<ScalarType> dtype) {
            const Tensor is_blind = (x == -kInfinity).all(dim, true);
            return where(is_blind, 0, where(is_blind, 0, x).softmax(dim, dtype));
          }),
      row("elu", "self alpha=1 scale=1 input_scale=1",
          [](const Tensor& x, const Scalar& alpha, double scale, double input_scale) {
            return scale == 1 && input_scale == 1
                       ? elu(x, alpha)
                       : in_floats(x, [&](const Tensor& y) {
                           return where(y > 0, y, elu(y * input_scale, alpha)) * scale;
                         });
          }),
      row("_prelu_kernel", "self weight",
          [](const Tensor& x, const Tensor& slope) { return where(x > 0, x, x * slope); }),
      row("embedding", "weight indices padding_idx=-1 scale_grad_by_freq=0 sparse",
          [](const Tensor& weight, const Tensor& indices, int64_t padding, bool by_frequency) {
            return embedding(weight, indices, padding, by_frequency);
          }),
      row("embedding_bag _embedding_bag _embedding_bag_forward_only",
          "weight indices offsets scale_grad_by_freq=0 mode=0 sparse per_sample_weights "
          "include_last_offset=0 padding_idx=-1",
          embedding_bag),
      row("nll_loss_nd", "self target weight reduction=1 ignore_index=-100", nll_loss),
      row("_adaptive_avg_pool2d", "self output_size",
          [](const Tensor& x, const Ints& size) { return adaptive_avg_pool2d(x, size); }),
      row("_adaptive_avg_pool3d", "self output_size",
          [](const Tensor& x, const Ints& size) { return adaptive_avg_pool3d(x, size); }),
      row("reflection_pad1d reflection_pad2d reflection_pad3d", "self padding",
          [](const Tensor& x, const Ints& sides) { return pad(x, sides, "reflect"); }),
      row("replication_pad1d replication_pad2d replication_pad3d", "self padding",
          [](const Tensor& x, const Ints& sides) { return pad(x, sides, "replicate"); }),
      row("grid_sampler grid_sampler_2d grid_sampler_3d",
          "input grid interpolation_mode padding_mode align_corners", sample_grid),
      row("affine_grid_generator", "theta size align_corners",
          [](const Tensor& theta, const Ints& size, bool aligns) {
            return affine_grid(theta, size, aligns);
          }),
      recurrent_row("lstm.input", "LSTM"),
      recurrent_row("gru.input", "GRU"),
      recurrent_row("rnn_tanh.input", "RNN_TANH"),
      recurrent_row("rnn_relu.input", "RNN_RELU"),
      cell_row("lstm_cell", "LSTM"),
      cell_row("gru_cell", "GRU"),
      cell_row("rnn_tanh_cell", "RNN_TANH"),
      cell_row("rnn_relu_cell", "RNN_RELU"),
  };
  add_upsampling(rows, "upsample_nearest1d.vec upsample_nearest2d.vec upsample_nearest3d.vec",
                 "upsample_nearest1d upsample_nearest2d upsample_nearest3d", "nearest");
  add_upsampling(
      rows,
      "_upsample_nearest_exact1d.vec _upsample_nearest_exact2d.vec _upsample_nearest_exact3d.vec",
      "_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d",
      "nearest-exact");
  add_upsampling(rows, "upsample_linear1d.vec upsample_bilinear2d.vec upsample_trilinear3d.vec",
                 "upsample_linear1d upsample_bilinear2d upsample_trilinear3d", "linear");
  add_upsampling(rows, "upsample_bicubic2d.vec", "upsample_bicubic2d", "cubic");
  add_upsampling(rows, "_upsample_bilinear2d_aa.vec", "_upsample_bilinear2d_aa", "linear", true);
  add_upsampling(rows, "_upsample_bicubic2d_aa.vec", "_upsample_bicubic2d_aa", "cubic", true);
  return rows;
}

}  // namespace weft::aten
