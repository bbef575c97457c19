// ATen's ops for backward passes. Each is what weft's autograd makes of the forward op. That op is
// recorded again, but runs only if the derivative reads its result.
#include "frontend/autograd/tangents.h"
#include "frontend/autograd/tape.h"
#include "frontend/programs/import/aten_table.h"

namespace weft::aten {
namespace {

using Weight = const Maybe<Tensor>&;
using Scale = Maybe<double>;

// The gradient by each input. One that is undefined, or is 0 in `wanted`, gets none.
Tensors pull_back(const Tensor& grad, Tensors inputs, const Ints& wanted,
                  absl::FunctionRef<Tensor(const Tensors&)> forward) {
  const bool tracks = has_derivative(grad) || DualLevel::innermost() != nullptr;
  const AutoGradMode tracked(true);
  for (size_t k = 0; k < inputs.size(); ++k) {
    if (inputs[k].defined()) inputs[k] = inputs[k].detach().requires_grad_(wanted.at(k) != 0);
  }
  WEFT_CHECK(!tracks, "an op of a backward pass cannot be differentiated again");
  const Tensor result = forward(inputs);
  WEFT_CHECK(result.sizes() == grad.sizes(), "the gradient has shape {}, but the result {}",
             grad.sizes(), result.sizes());
  Tensors gradients(inputs.size());
  if (!result.requires_grad()) return gradients;
  const NoGradGuard untracked;
  const HistoryRef root = history_of(impl_of(result));
  Tape tape({&root, 1});
  tape.seed(root, read(grad.to(result.scalar_type())).parts());
  const auto is_tracked = [](const Tensor& x) { return x.defined() && x.requires_grad(); };
  for (const Tensor& input : inputs) {
    if (is_tracked(input)) tape.want(impl_of(input).history);
  }
  tape.run([](History&, Variable gradient) { return gradient; }, true);
  for (size_t k = 0; k < inputs.size(); ++k) {
    if (!is_tracked(inputs[k])) continue;
    Variable gradient = tape.gradient_of(impl_of(inputs[k]).history);
    gradient.is_complex = inputs[k].is_complex();
    gradients[k] = gradient.value ? make_tensor(std::move(gradient)) : zeros_like(inputs[k]);
  }
  return gradients;
}

Tensor pull_back(const Tensor& grad, const Tensor& input,
                 absl::FunctionRef<Tensor(const Tensor&)> forward) {
  return pull_back(grad, {input}, {1}, [&](const Tensors& x) { return forward(x[0]); })[0];
}

Tensors convolution_backward(const Tensor& grad, const Tensor& input, const Tensor& weight,
                             Ignored /*bias_sizes*/, const Ints& stride, const Ints& padding,
                             const Ints& dilation, bool transposed, const Ints& output_padding,
                             int64_t groups, const Ints& wanted) {
  return pull_back(grad, {input, weight, grad.new_zeros(grad.size(1))}, wanted,
                   [&](const Tensors& x) {
                     return convolution(x[0], x[1], x[2], stride, padding, dilation, transposed,
                                        output_padding, groups);
                   });
}

// `normal` is the input less its mean, times `scale`, over `dims`. The weight broadcasts against
// it.
Tensors norm_backward(const Tensor& grad, const Tensor& normal, const Tensor& scale,
                      const Ints& dims, const Tensor& weight, const Ints& wanted, IntArrayRef sizes,
                      IntArrayRef of_weight) {
  const Tensor slope = widen(grad) * weight;
  Tensors gradients{
      ((slope - slope.mean(dims, true) - normal * (slope * normal).mean(dims, true)) * scale)
          .reshape(sizes)
          .to(grad.scalar_type()),
      (grad * normal).sum_to_size(weight.sizes()).reshape(of_weight).to(weight.scalar_type()),
      widen(grad).sum_to_size(weight.sizes()).reshape(of_weight).to(weight.scalar_type())};
  for (size_t k = 0; k < gradients.size(); ++k)
    gradients[k] = wanted.at(k) != 0 ? gradients[k] : Tensor();
  return gradients;
}

Tensors layer_norm_backward(const Tensor& grad, const Tensor& x, const Ints& shape,
                            const Tensor& mean, const Tensor& scale, Weight weight,
                            Ignored /*bias*/, const Ints& wanted) {
  Ints dims;
  for (int64_t dim = -std::ssize(shape); dim < 0; ++dim) dims.push_back(dim);
  return norm_backward(grad, (widen(x) - mean) * scale, scale, dims,
                       weight.value_or(x.new_ones(shape)), wanted, x.sizes(), shape);
}

Tensors group_norm_backward(const Tensor& grad, const Tensor& x, const Tensor& mean,
                            const Tensor& rstd, Weight weight, int64_t batch, int64_t channels,
                            int64_t area, int64_t groups, const Ints& wanted) {
  WEFT_CHECK(groups > 0, "there must be some group");
  const Ints sizes{batch, groups, channels / groups, area};
  const Tensor scale = rstd.reshape({batch, groups, 1, 1});
  return norm_backward(grad.reshape(sizes),
                       (widen(x).reshape(sizes) - mean.reshape_as(scale)) * scale, scale, {2, 3},
                       weight.value_or(x.new_ones(channels)).reshape({groups, -1, 1}), wanted,
                       x.sizes(), channels);
}

Tensors batch_norm_backward(const Tensor& grad, const Tensor& x, Weight weight, Weight running_mean,
                            Weight running_var, Weight mean, Weight rstd, bool training, double eps,
                            const Ints& wanted) {
  const int64_t channels = x.size(1);
  const auto by_channel = [&](Weight each) {
    return each.value().reshape(with_size(Dims(x.dim(), 1), 1, channels));
  };
  const Tensor scale = training ? by_channel(rstd) : (widen(by_channel(running_var)) + eps).rsqrt();
  const Tensor factor = by_channel(weight.value_or(x.new_ones(channels)));
  Ints dims{0};
  for (int64_t dim = 2; dim < x.dim(); ++dim) dims.push_back(dim);
  Tensors gradients =
      norm_backward(grad, (widen(x) - by_channel(training ? mean : running_mean)) * scale, scale,
                    dims, factor, wanted, x.sizes(), channels);
  if (!training && gradients[0].defined())
    gradients[0] = (grad * (factor * scale)).to(grad.scalar_type());
  return gradients;
}

// The indices count the places of each image.
template <int64_t kDims>
Tensor to_maxima(const Tensor& grad, const Tensor& x, const Tensor& indices) {
  return x.new_zeros(x.sizes())
      .flatten(-kDims)
      .scatter_add(-1, indices.flatten(-kDims), grad.flatten(-kDims))
      .view(x.sizes());
}

template <int64_t kDims>
Tensor max_pool_backward(const Tensor& grad, const Tensor& x, Ignored, Ignored, Ignored, Ignored,
                         Ignored, const Tensor& indices) {
  return to_maxima<kDims>(grad, x, indices);
}

template <auto kPool>
Tensor avg_pool_backward(const Tensor& grad, const Tensor& input, const Ints& kernel,
                         const Ints& stride, const Ints& padding, bool ceil_mode,
                         bool counts_padding, Maybe<int64_t> divisor) {
  return pull_back(grad, input, [&](const Tensor& x) {
    return kPool(x, kernel, stride, padding, ceil_mode, counts_padding, divisor);
  });
}

template <auto kPool, int64_t kDims>
Tensor adaptive_pool_backward(const Tensor& grad, const Tensor& input) {
  return pull_back(grad, input, [&](const Tensor& x) {
    return kPool(x, grad.sizes().slice(std::max<int64_t>(grad.dim() - kDims, 0)));
  });
}

Row pad_row(std::string_view names, const char* mode) {
  return {names, "grad_output self padding", [mode](const Values& a) {
            return give(pull_back(take<Tensor>(a[0]), take<Tensor>(a[1]),
                                  [&](const Tensor& x) { return pad(x, take<Ints>(a[2]), mode); }));
          }};
}

Row upsampling_row(std::string_view names, const char* mode) {
  const bool aligns = !std::string_view(mode).starts_with("nearest");
  return {names,
          aligns ? "grad_output output_size input_size align_corners first second third"
                 : "grad_output output_size input_size first second third",
          [=](const Values& a) {
            std::vector<Scale> scales;
            for (size_t k = a.size() - 3; k < a.size(); ++k) scales.push_back(take<Scale>(a[k]));
            const auto grad = take<Tensor>(a[0]);
            return give(pull_back(grad, grad.new_zeros(take<Ints>(a[2])), [&](const Tensor& x) {
              return upsample(x, take<Ints>(a[1]), scales, mode, aligns && take<bool>(a[3]));
            }));
          }};
}

}  // namespace

std::vector<Row> gradient_rows() {
  constexpr const char* kMaxPool =
      "grad_output self kernel_size stride padding dilation ceil_mode indices";
  constexpr const char* kAvgPool =
      "grad_output self kernel_size stride padding ceil_mode count_include_pad divisor_override";
  return {
      row("convolution_backward",
          "grad_output input weight bias_sizes stride padding dilation transposed output_padding "
          "groups output_mask",
          convolution_backward),
      row("_scaled_dot_product_flash_attention_for_cpu_backward",
          "grad_out query key value out logsumexp dropout_p is_causal attn_mask scale",
          [](const Tensor& grad, const Tensor& query, const Tensor& key, const Tensor& value,
             Ignored, Ignored, Ignored, bool is_causal, Weight mask, Scale scale) {
            return pull_back(grad, {query, key, value}, {1, 1, 1}, [&](const Tensors& x) {
              return attention(x[0], x[1], x[2], mask, is_causal, scale);
            });
          }),
      row("native_layer_norm_backward",
          "grad_out input normalized_shape mean rstd weight bias output_mask", layer_norm_backward),
      row("native_group_norm_backward", "grad_out input mean rstd weight N C HxW group output_mask",
          group_norm_backward),
      row("native_batch_norm_backward",
          "grad_out input weight running_mean running_var save_mean save_invstd train eps "
          "output_mask",
          batch_norm_backward),
      row("embedding_dense_backward",
          "grad_output indices num_weights padding_idx scale_grad_by_freq",
          [](const Tensor& grad, const Tensor& indices, int64_t rows, int64_t padding,
             bool by_frequency) {
            return pull_back(grad, grad.new_zeros({rows, grad.size(-1)}), [&](const Tensor& table) {
              return embedding(table, indices, padding, by_frequency);
            });
          }),
      row("grid_sampler_2d_backward grid_sampler_3d_backward",
          "grad_output input grid interpolation_mode padding_mode align_corners output_mask",
          [](const Tensor& grad, const Tensor& input, const Tensor& grid, size_t mode,
             size_t padding, bool aligns) {
            return pull_back(grad, {input, grid}, {1, 1}, [&](const Tensors& x) {
              return sample_grid(x[0], x[1], mode, padding, aligns);
            });
          }),
      row("_weight_norm_interface_backward", "grad_w saved_v saved_g saved_norms dim",
          [](const Tensor& grad, const Tensor& v, const Tensor& g) {
            return pull_back(grad, {v, g}, {1, 1},
                             [](const Tensors& x) { return with_norms(x[0], x[1]); });
          }),
      row("max_pool2d_with_indices_backward", kMaxPool, max_pool_backward<2>),
      row("max_pool3d_with_indices_backward", kMaxPool, max_pool_backward<3>),
      row("adaptive_max_pool2d_backward", "grad_output self indices", to_maxima<2>),
      row("adaptive_max_pool3d_backward", "grad_output self indices", to_maxima<3>),
      row("avg_pool2d_backward", kAvgPool, avg_pool_backward<avg_pool2d>),
      row("avg_pool3d_backward", kAvgPool, avg_pool_backward<avg_pool3d>),
      row("_adaptive_avg_pool2d_backward", "grad_output self",
          adaptive_pool_backward<adaptive_avg_pool2d, 2>),
      row("_adaptive_avg_pool3d_backward", "grad_output self",
          adaptive_pool_backward<adaptive_avg_pool3d, 3>),
      pad_row("reflection_pad1d_backward reflection_pad2d_backward reflection_pad3d_backward",
              "reflect"),
      pad_row("replication_pad1d_backward replication_pad2d_backward replication_pad3d_backward",
              "replicate"),
      upsampling_row(
          "upsample_nearest1d_backward upsample_nearest2d_backward upsample_nearest3d_backward",
          "nearest"),
      upsampling_row(
          "upsample_linear1d_backward upsample_bilinear2d_backward upsample_trilinear3d_backward",
          "linear"),
      upsampling_row("upsample_bicubic2d_backward", "cubic"),
  };
}

}  // namespace weft::aten
