// Modules with PyTorch's parameters, names and initial values.
#pragma once
#include "weft/nn/functional.h"
#include "weft/nn/module.h"

#pragma GCC visibility push(default)
namespace weft::nn {

class LinearImpl : public Module {
 public:
  explicit LinearImpl(const LinearOptions& options);
  LinearImpl(int64_t in_features, int64_t out_features)
      : LinearImpl(LinearOptions(in_features, out_features)) {}
  void reset_parameters() const;
  Tensor forward(const Tensor& input) const { return linear(input, weight, bias); }
  WEFT_DETAIL_CLONED_FROM(options)

  LinearOptions options;
  Tensor weight, bias;
};
WEFT_MODULE(Linear);

template <size_t kDims>
class ConvImpl : public Module {
 public:
  explicit ConvImpl(const ConvOptions<kDims>& options);
  ConvImpl(int64_t in_channels, int64_t out_channels, ExpandingArray<kDims> kernel_size)
      : ConvImpl(ConvOptions<kDims>(in_channels, out_channels, kernel_size)) {}
  void reset_parameters() const;
  Tensor forward(const Tensor& input) const;

  ConvOptions<kDims> options;
  Tensor weight, bias;
};
struct Conv1dImpl : ConvImpl<1> {
  using ConvImpl::ConvImpl;
  WEFT_DETAIL_CLONED_FROM(options)
};
struct Conv2dImpl : ConvImpl<2> {
  using ConvImpl::ConvImpl;
  WEFT_DETAIL_CLONED_FROM(options)
};
struct Conv3dImpl : ConvImpl<3> {
  using ConvImpl::ConvImpl;
  WEFT_DETAIL_CLONED_FROM(options)
};
WEFT_MODULE(Conv1d);
WEFT_MODULE(Conv2d);
WEFT_MODULE(Conv3d);

template <size_t kDims>
class ConvTransposeImpl : public Module {
 public:
  explicit ConvTransposeImpl(const ConvTransposeOptions<kDims>& options);
  ConvTransposeImpl(int64_t in_channels, int64_t out_channels, ExpandingArray<kDims> kernel_size)
      : ConvTransposeImpl(ConvTransposeOptions<kDims>(in_channels, out_channels, kernel_size)) {}
  void reset_parameters() const;
  Tensor forward(const Tensor& input) const;

  ConvTransposeOptions<kDims> options;
  Tensor weight, bias;
};
struct ConvTranspose1dImpl : ConvTransposeImpl<1> {
  using ConvTransposeImpl::ConvTransposeImpl;
  WEFT_DETAIL_CLONED_FROM(options)
};
struct ConvTranspose2dImpl : ConvTransposeImpl<2> {
  using ConvTransposeImpl::ConvTransposeImpl;
  WEFT_DETAIL_CLONED_FROM(options)
};
struct ConvTranspose3dImpl : ConvTransposeImpl<3> {
  using ConvTransposeImpl::ConvTransposeImpl;
  WEFT_DETAIL_CLONED_FROM(options)
};
WEFT_MODULE(ConvTranspose1d);
WEFT_MODULE(ConvTranspose2d);
WEFT_MODULE(ConvTranspose3d);

class EmbeddingImpl : public Module {
 public:
  explicit EmbeddingImpl(const EmbeddingOptions& options);
  EmbeddingImpl(int64_t num_embeddings, int64_t embedding_dim)
      : EmbeddingImpl(EmbeddingOptions(num_embeddings, embedding_dim)) {}
  void reset_parameters() const;
  Tensor forward(const Tensor& indices) const;
  WEFT_DETAIL_CLONED_FROM(options)

  EmbeddingOptions options;
  Tensor weight;
};

class Embedding : public ModuleHolder<EmbeddingImpl> {
 public:
  using ModuleHolder::ModuleHolder;
  static Embedding from_pretrained(const Tensor& embeddings,
                                   const EmbeddingFromPretrainedOptions& options = {});
};

class LayerNormImpl : public Module {
 public:
  explicit LayerNormImpl(const LayerNormOptions& options);
  void reset_parameters() const;
  Tensor forward(const Tensor& input) const {
    return layer_norm(input, options.normalized_shape(), weight, bias, options.eps());
  }
  WEFT_DETAIL_CLONED_FROM(options)

  LayerNormOptions options;
  Tensor weight, bias;
};
WEFT_MODULE(LayerNorm);

class GroupNormImpl : public Module {
 public:
  explicit GroupNormImpl(const GroupNormOptions& options);
  GroupNormImpl(int64_t num_groups, int64_t num_channels)
      : GroupNormImpl(GroupNormOptions(num_groups, num_channels)) {}
  void reset_parameters() const;
  Tensor forward(const Tensor& input) const {
    return group_norm(input, options.num_groups(), weight, bias, options.eps());
  }
  WEFT_DETAIL_CLONED_FROM(options)

  GroupNormOptions options;
  Tensor weight, bias;
};
WEFT_MODULE(GroupNorm);

class BatchNormImpl : public Module {
 public:
  void reset_running_stats() const;
  /// Resets the running statistics too.
  void reset_parameters() const;
  Tensor forward(const Tensor& input) const;

  BatchNormOptions options;
  Tensor weight, bias, running_mean, running_var, num_batches_tracked;

 protected:
  BatchNormImpl(const BatchNormOptions& options, int64_t image_dims);

 private:
  int64_t image_dims_;
};
struct BatchNorm1dImpl : BatchNormImpl {
  explicit BatchNorm1dImpl(const BatchNormOptions& options) : BatchNormImpl(options, 1) {}
  WEFT_DETAIL_CLONED_FROM(options)
};
struct BatchNorm2dImpl : BatchNormImpl {
  explicit BatchNorm2dImpl(const BatchNormOptions& options) : BatchNormImpl(options, 2) {}
  WEFT_DETAIL_CLONED_FROM(options)
};
struct BatchNorm3dImpl : BatchNormImpl {
  explicit BatchNorm3dImpl(const BatchNormOptions& options) : BatchNormImpl(options, 3) {}
  WEFT_DETAIL_CLONED_FROM(options)
};
WEFT_MODULE(BatchNorm1d);
WEFT_MODULE(BatchNorm2d);
WEFT_MODULE(BatchNorm3d);

/// A module that is only its options.
template <typename Options>
struct Configured : Module {
  Configured() = default;
  template <typename... Arguments>
    requires std::constructible_from<Options, const Arguments&...>
  // NOLINTNEXTLINE(modernize-pass-by-value): arrays must not decay
  explicit Configured(const Arguments&... arguments) : options(arguments...) {
    if constexpr (requires { options.weight().defined(); })
      register_buffer("weight", options.weight());
  }
  Options options;
};

/// Declares such a module, which gives `result` for its `input`.
#define WEFT_DETAIL_LAYER(Name, Options, result)                 \
  struct Name##Impl : Configured<Options> {                      \
    using Configured::Configured;                                \
    Tensor forward(const Tensor& input) const { return result; } \
    WEFT_DETAIL_CLONED_FROM(options)                             \
  };                                                             \
  WEFT_MODULE(Name)
WEFT_DETAIL_LAYER(Identity, NoOptions, input);
WEFT_DETAIL_LAYER(Flatten, FlattenOptions, input.flatten(options.start_dim(), options.end_dim()));
WEFT_DETAIL_LAYER(ReLU, ReLUOptions, functional::relu(input, options));
WEFT_DETAIL_LAYER(LeakyReLU, LeakyReLUOptions, functional::leaky_relu(input, options));
WEFT_DETAIL_LAYER(ELU, ELUOptions, functional::elu(input, options));
WEFT_DETAIL_LAYER(GELU, GELUOptions, functional::gelu(input, options));
WEFT_DETAIL_LAYER(SiLU, NoOptions, silu(input));
WEFT_DETAIL_LAYER(Sigmoid, NoOptions, input.sigmoid());
WEFT_DETAIL_LAYER(LogSigmoid, NoOptions, log_sigmoid(input));
WEFT_DETAIL_LAYER(Tanh, NoOptions, input.tanh());
WEFT_DETAIL_LAYER(Hardtanh, HardtanhOptions, functional::hardtanh(input, options));
WEFT_DETAIL_LAYER(Softplus, SoftplusOptions, functional::softplus(input, options));
WEFT_DETAIL_LAYER(Softmax, SoftmaxOptions, input.softmax(options.dim()));
WEFT_DETAIL_LAYER(LogSoftmax, SoftmaxOptions, input.log_softmax(options.dim()));
WEFT_DETAIL_LAYER(MaxPool1d, MaxPool1dOptions, functional::max_pool1d(input, options));
WEFT_DETAIL_LAYER(MaxPool2d, MaxPool2dOptions, functional::max_pool2d(input, options));
WEFT_DETAIL_LAYER(AvgPool2d, AvgPool2dOptions, functional::avg_pool2d(input, options));
WEFT_DETAIL_LAYER(AdaptiveAvgPool2d, AdaptiveAvgPool2dOptions,
                  functional::adaptive_avg_pool2d(input, options));
#define WEFT_DETAIL_DROPPING \
  functional::DropoutFuncOptions().p(options.p()).training(is_training()).inplace(options.inplace())
WEFT_DETAIL_LAYER(Dropout, DropoutOptions, functional::dropout(input, WEFT_DETAIL_DROPPING));
WEFT_DETAIL_LAYER(Dropout2d, DropoutOptions, functional::dropout2d(input, WEFT_DETAIL_DROPPING));
#undef WEFT_DETAIL_DROPPING

/// A loss, whose weights are its buffers.
template <typename Options, Tensor (*kLoss)(const Tensor&, const Tensor&, const Options&)>
struct LossImpl : Module {
  explicit LossImpl(Options given = {}) : options(std::move(given)) {
    if constexpr (requires { options.weight(); }) register_buffer("weight", options.weight());
    if constexpr (requires { options.pos_weight(); })
      register_buffer("pos_weight", options.pos_weight());
  }
  Tensor forward(const Tensor& input, const Tensor& target) const {
    return kLoss(input, target, options);
  }
  Options options;
};

#define WEFT_DETAIL_LOSS(Name, function)                              \
  struct Name##Impl : LossImpl<Name##Options, functional::function> { \
    using LossImpl::LossImpl;                                         \
    WEFT_DETAIL_CLONED_FROM(options)                                  \
  };                                                                  \
  WEFT_MODULE(Name)
WEFT_DETAIL_LOSS(MSELoss, mse_loss);
WEFT_DETAIL_LOSS(L1Loss, l1_loss);
WEFT_DETAIL_LOSS(SmoothL1Loss, smooth_l1_loss);
WEFT_DETAIL_LOSS(BCELoss, binary_cross_entropy);
WEFT_DETAIL_LOSS(BCEWithLogitsLoss, binary_cross_entropy_with_logits);
WEFT_DETAIL_LOSS(NLLLoss, nll_loss);
WEFT_DETAIL_LOSS(CrossEntropyLoss, cross_entropy);
#undef WEFT_DETAIL_LOSS

}  // namespace weft::nn
#pragma GCC visibility pop
