#include "weft/nn/functional.h"

#include "frontend/nn/rules.h"

namespace weft::nn::functional {
namespace {

int64_t reduction_of(const auto& options) { return static_cast<int64_t>(options.reduction()); }

Tensor with_padding(const auto& options, const auto& convolve) {
  return options.padding().is_same ? convolve(std::string_view("same"))
                                   : convolve(IntArrayRef(options.padding().sides));
}

}  // namespace

Tensor relu(const Tensor& input, const ReLUFuncOptions& options) {
  return finish(input, weft::relu(input), options);
}

Tensor leaky_relu(const Tensor& input, const LeakyReLUFuncOptions& options) {
  return finish(input, weft::leaky_relu(input, options.negative_slope()), options);
}

Tensor elu(const Tensor& input, const ELUFuncOptions& options) {
  return finish(input, weft::elu(input, options.alpha()), options);
}

Tensor gelu(const Tensor& input, const GELUFuncOptions& options) {
  return weft::gelu(input, options.approximate());
}

Tensor softplus(const Tensor& input, const SoftplusFuncOptions& options) {
  return weft::softplus(input, options.beta(), options.threshold());
}

Tensor hardtanh(const Tensor& input, const HardtanhFuncOptions& options) {
  return finish(input, weft::hardtanh(input, options.min_val(), options.max_val()), options);
}

Tensor logsigmoid(const Tensor& input) { return log_sigmoid(input); }

Tensor softmax(const Tensor& input, const SoftmaxFuncOptions& options) {
  return input.softmax(options.dim());
}

Tensor log_softmax(const Tensor& input, const LogSoftmaxFuncOptions& options) {
  return input.log_softmax(options.dim());
}

Tensor dropout(const Tensor& input, const DropoutFuncOptions& options) {
  return finish(input, weft::dropout(input, options.p(), options.training()), options);
}

Tensor dropout2d(const Tensor& input, const Dropout2dFuncOptions& options) {
  return finish(input, feature_dropout(input, options.p(), options.training()), options);
}

Tensor embedding(const Tensor& input, const Tensor& weight, const EmbeddingFuncOptions& options) {
  return look_up(input, weight, options.padding_idx(), options.max_norm(), options.norm_type(),
                 options.scale_grad_by_freq(), options.sparse());
}

Tensor layer_norm(const Tensor& input, const LayerNormFuncOptions& options) {
  return weft::layer_norm(input, options.normalized_shape(), options.weight(), options.bias(),
                          options.eps());
}

Tensor group_norm(const Tensor& input, const GroupNormFuncOptions& options) {
  return weft::group_norm(input, options.num_groups(), options.weight(), options.bias(),
                          options.eps());
}

Tensor batch_norm(const Tensor& input, const Tensor& running_mean, const Tensor& running_var,
                  const BatchNormFuncOptions& options) {
  if (options.training()) check_batch(input);
  return weft::batch_norm(input, options.weight(), options.bias(), running_mean, running_var,
                          options.training(), options.momentum(), options.eps(), false);
}

Tensor normalize(const Tensor& input, const NormalizeFuncOptions& options) {
  return weft::normalize(input, options.p(), options.dim(), options.eps());
}

Tensor conv1d(const Tensor& input, const Tensor& weight, const Conv1dFuncOptions& options) {
  return with_padding(options, [&](auto padding) {
    return weft::conv1d(input, weight, options.bias(), options.stride(), padding,
                        options.dilation(), options.groups());
  });
}

Tensor conv2d(const Tensor& input, const Tensor& weight, const Conv2dFuncOptions& options) {
  return with_padding(options, [&](auto padding) {
    return weft::conv2d(input, weight, options.bias(), options.stride(), padding,
                        options.dilation(), options.groups());
  });
}

Tensor conv3d(const Tensor& input, const Tensor& weight, const Conv3dFuncOptions& options) {
  return with_padding(options, [&](auto padding) {
    return weft::conv3d(input, weight, options.bias(), options.stride(), padding,
                        options.dilation(), options.groups());
  });
}

Tensor conv_transpose2d(const Tensor& input, const Tensor& weight,
                        const ConvTranspose2dFuncOptions& options) {
  return weft::conv_transpose2d(input, weight, options.bias(), options.stride(), options.padding(),
                                options.output_padding(), options.groups(), options.dilation());
}

Tensor max_pool1d(const Tensor& input, const MaxPool1dFuncOptions& options) {
  return weft::max_pool1d(input, options.kernel_size(), options.stride(), options.padding(),
                          options.dilation(), options.ceil_mode());
}

Tensor max_pool2d(const Tensor& input, const MaxPool2dFuncOptions& options) {
  return weft::max_pool2d(input, options.kernel_size(), options.stride(), options.padding(),
                          options.dilation(), options.ceil_mode());
}

Tensor avg_pool2d(const Tensor& input, const AvgPool2dFuncOptions& options) {
  return weft::avg_pool2d(input, options.kernel_size(), options.stride(), options.padding(),
                          options.ceil_mode(), options.count_include_pad(),
                          options.divisor_override());
}

Tensor adaptive_avg_pool2d(const Tensor& input, const AdaptiveAvgPool2dFuncOptions& options) {
  return weft::adaptive_avg_pool2d(input, options.output_size());
}

Tensor pad(const Tensor& input, const PadFuncOptions& options) {
  return weft::pad(input, options.pad(), pad_mode_name(options.mode()), options.value());
}

Tensor mse_loss(const Tensor& input, const Tensor& target, const MSELossFuncOptions& options) {
  return weft::mse_loss(input, target, reduction_of(options));
}

Tensor l1_loss(const Tensor& input, const Tensor& target, const L1LossFuncOptions& options) {
  return weft::l1_loss(input, target, reduction_of(options));
}

Tensor smooth_l1_loss(const Tensor& input, const Tensor& target,
                      const SmoothL1LossFuncOptions& options) {
  return weft::smooth_l1_loss(input, target, reduction_of(options), options.beta());
}

Tensor binary_cross_entropy(const Tensor& input, const Tensor& target,
                            const BinaryCrossEntropyFuncOptions& options) {
  return weft::binary_cross_entropy(input, target, options.weight(), reduction_of(options));
}

Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target,
                                        const BinaryCrossEntropyWithLogitsFuncOptions& options) {
  return weft::binary_cross_entropy_with_logits(input, target, options.weight(),
                                                options.pos_weight(), reduction_of(options));
}

Tensor nll_loss(const Tensor& input, const Tensor& target, const NLLLossFuncOptions& options) {
  return weft::nll_loss(input, target, options.weight(), reduction_of(options),
                        options.ignore_index());
}

Tensor cross_entropy(const Tensor& input, const Tensor& target,
                     const CrossEntropyFuncOptions& options) {
  return cross_entropy_loss(input, target, options.weight(), reduction_of(options),
                            options.ignore_index(), options.label_smoothing());
}

}  // namespace weft::nn::functional
