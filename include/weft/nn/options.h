// The options of modules and of the functions of nn/functional.h. They mean what PyTorch's do.
#pragma once
#include "weft/option.h"
#include "weft/tensor.h"

#pragma GCC visibility push(default)
namespace weft {

enum class LossReduction : uint8_t { kNone, kMean, kSum, kBatchMean };
enum class PadMode : uint8_t { kConstant, kReflect, kReplicate, kCircular };
enum class PadRule : uint8_t { kValid, kSame };
inline constexpr LossReduction kNone = LossReduction::kNone, kMean = LossReduction::kMean,
                               kSum = LossReduction::kSum, kBatchMean = LossReduction::kBatchMean;
inline constexpr PadMode kConstant = PadMode::kConstant, kZeros = kConstant,
                         kReflect = PadMode::kReflect, kReplicate = PadMode::kReplicate,
                         kCircular = PadMode::kCircular;
inline constexpr PadRule kValid = PadRule::kValid, kSame = PadRule::kSame;

namespace nn {

struct NoOptions {};

struct ReLUOptions {
  ReLUOptions(bool inplace = false) : inplace_(inplace) {}
  WEFT_OPTION(bool, inplace);
};

struct LeakyReLUOptions {
  WEFT_OPTION(double, negative_slope) = 0.01;
  WEFT_OPTION(bool, inplace) = false;
};

struct ELUOptions {
  WEFT_OPTION(double, alpha) = 1;
  WEFT_OPTION(bool, inplace) = false;
};

struct GELUOptions {
  WEFT_OPTION(std::string, approximate) = "none";
};

struct SoftplusOptions {
  WEFT_OPTION(double, beta) = 1;
  WEFT_OPTION(double, threshold) = 20;
};

struct HardtanhOptions {
  WEFT_OPTION(double, min_val) = -1;
  WEFT_OPTION(double, max_val) = 1;
  WEFT_OPTION(bool, inplace) = false;
};

struct SoftmaxOptions {
  SoftmaxOptions(int64_t dim) : dim_(dim) {}
  WEFT_OPTION(int64_t, dim);
};
using LogSoftmaxOptions = SoftmaxOptions;

struct FlattenOptions {
  WEFT_OPTION(int64_t, start_dim) = 1;
  WEFT_OPTION(int64_t, end_dim) = -1;
};

struct DropoutOptions {
  DropoutOptions(double p = 0.5) : p_(p) {}
  WEFT_OPTION(double, p);
  WEFT_OPTION(bool, inplace) = false;
};
using Dropout2dOptions = DropoutOptions;

struct LinearOptions {
  LinearOptions(int64_t in_features, int64_t out_features)
      : in_features_(in_features), out_features_(out_features) {}
  WEFT_OPTION(int64_t, in_features);
  WEFT_OPTION(int64_t, out_features);
  WEFT_OPTION(bool, bias) = true;
};

struct EmbeddingOptions {
  EmbeddingOptions(int64_t num_embeddings, int64_t embedding_dim)
      : num_embeddings_(num_embeddings), embedding_dim_(embedding_dim) {}
  WEFT_OPTION(int64_t, num_embeddings);
  WEFT_OPTION(int64_t, embedding_dim);
  WEFT_OPTION(std::optional<int64_t>, padding_idx);
  WEFT_OPTION(std::optional<double>, max_norm);
  WEFT_OPTION(double, norm_type) = 2;
  WEFT_OPTION(bool, scale_grad_by_freq) = false;
  WEFT_OPTION(bool, sparse) = false;
};

struct EmbeddingFromPretrainedOptions {
  WEFT_OPTION(bool, freeze) = true;
  WEFT_OPTION(std::optional<int64_t>, padding_idx);
};

struct LayerNormOptions {
  LayerNormOptions(std::vector<int64_t> normalized_shape)
      : normalized_shape_(std::move(normalized_shape)) {}
  WEFT_OPTION(std::vector<int64_t>, normalized_shape);
  WEFT_OPTION(double, eps) = 1e-5;
  WEFT_OPTION(bool, elementwise_affine) = true;
};

struct GroupNormOptions {
  GroupNormOptions(int64_t num_groups, int64_t num_channels)
      : num_groups_(num_groups), num_channels_(num_channels) {}
  WEFT_OPTION(int64_t, num_groups);
  WEFT_OPTION(int64_t, num_channels);
  WEFT_OPTION(double, eps) = 1e-5;
  WEFT_OPTION(bool, affine) = true;
};

struct BatchNormOptions {
  BatchNormOptions(int64_t num_features) : num_features_(num_features) {}
  WEFT_OPTION(int64_t, num_features);
  WEFT_OPTION(double, eps) = 1e-5;
  /// With none, the running statistics are the mean over all batches.
  WEFT_OPTION(std::optional<double>, momentum) = 0.1;
  WEFT_OPTION(bool, affine) = true;
  WEFT_OPTION(bool, track_running_stats) = true;
};
using BatchNorm1dOptions = BatchNormOptions;
using BatchNorm2dOptions = BatchNormOptions;
using BatchNorm3dOptions = BatchNormOptions;

/// Numbers, `kValid` or `kSame`.
template <size_t kDims>
struct ConvPadding {
  ConvPadding(int64_t each) : sides(each) {}
  ConvPadding(std::initializer_list<int64_t> sides) : sides(sides) {}
  ConvPadding(ExpandingArray<kDims> sides) : sides(sides) {}
  ConvPadding(PadRule rule) : is_same(rule == kSame) {}
  ExpandingArray<kDims> sides = 0;
  bool is_same = false;
};

template <size_t kDims>
struct ConvOptions {
  ConvOptions(int64_t in_channels, int64_t out_channels, ExpandingArray<kDims> kernel_size)
      : in_channels_(in_channels), out_channels_(out_channels), kernel_size_(kernel_size) {}
  WEFT_OPTION(int64_t, in_channels);
  WEFT_OPTION(int64_t, out_channels);
  WEFT_OPTION(ExpandingArray<kDims>, kernel_size);
  WEFT_OPTION(ExpandingArray<kDims>, stride) = 1;
  WEFT_OPTION(ConvPadding<kDims>, padding) = 0;
  WEFT_OPTION(ExpandingArray<kDims>, dilation) = 1;
  WEFT_OPTION(int64_t, groups) = 1;
  WEFT_OPTION(bool, bias) = true;
  WEFT_OPTION(PadMode, padding_mode) = kZeros;
};
using Conv1dOptions = ConvOptions<1>;
using Conv2dOptions = ConvOptions<2>;
using Conv3dOptions = ConvOptions<3>;

template <size_t kDims>
struct ConvTransposeOptions {
  ConvTransposeOptions(int64_t in_channels, int64_t out_channels, ExpandingArray<kDims> kernel_size)
      : in_channels_(in_channels), out_channels_(out_channels), kernel_size_(kernel_size) {}
  WEFT_OPTION(int64_t, in_channels);
  WEFT_OPTION(int64_t, out_channels);
  WEFT_OPTION(ExpandingArray<kDims>, kernel_size);
  WEFT_OPTION(ExpandingArray<kDims>, stride) = 1;
  WEFT_OPTION(ExpandingArray<kDims>, padding) = 0;
  WEFT_OPTION(ExpandingArray<kDims>, output_padding) = 0;
  WEFT_OPTION(ExpandingArray<kDims>, dilation) = 1;
  WEFT_OPTION(int64_t, groups) = 1;
  WEFT_OPTION(bool, bias) = true;
};
using ConvTranspose1dOptions = ConvTransposeOptions<1>;
using ConvTranspose2dOptions = ConvTransposeOptions<2>;
using ConvTranspose3dOptions = ConvTransposeOptions<3>;

template <size_t kDims>
struct MaxPoolOptions {
  MaxPoolOptions(ExpandingArray<kDims> kernel_size)
      : kernel_size_(kernel_size), stride_(kernel_size) {}
  WEFT_OPTION(ExpandingArray<kDims>, kernel_size);
  WEFT_OPTION(ExpandingArray<kDims>, stride);
  WEFT_OPTION(ExpandingArray<kDims>, padding) = 0;
  WEFT_OPTION(ExpandingArray<kDims>, dilation) = 1;
  WEFT_OPTION(bool, ceil_mode) = false;
};
using MaxPool1dOptions = MaxPoolOptions<1>;
using MaxPool2dOptions = MaxPoolOptions<2>;
using MaxPool3dOptions = MaxPoolOptions<3>;

struct AvgPool2dOptions {
  AvgPool2dOptions(ExpandingArray<2> kernel_size)
      : kernel_size_(kernel_size), stride_(kernel_size) {}
  WEFT_OPTION(ExpandingArray<2>, kernel_size);
  WEFT_OPTION(ExpandingArray<2>, stride);
  WEFT_OPTION(ExpandingArray<2>, padding) = 0;
  WEFT_OPTION(bool, ceil_mode) = false;
  WEFT_OPTION(bool, count_include_pad) = true;
  WEFT_OPTION(std::optional<int64_t>, divisor_override);
};

struct AdaptiveAvgPool2dOptions {
  AdaptiveAvgPool2dOptions(ExpandingArray<2> output_size) : output_size_(output_size) {}
  WEFT_OPTION(ExpandingArray<2>, output_size);
};

struct MSELossOptions {
  MSELossOptions(LossReduction reduction = kMean) : reduction_(reduction) {}
  WEFT_OPTION(LossReduction, reduction);
};
using L1LossOptions = MSELossOptions;

struct SmoothL1LossOptions {
  SmoothL1LossOptions(LossReduction reduction = kMean) : reduction_(reduction) {}
  WEFT_OPTION(LossReduction, reduction);
  WEFT_OPTION(double, beta) = 1;
};

struct BCELossOptions {
  WEFT_OPTION(Tensor, weight);
  WEFT_OPTION(LossReduction, reduction) = kMean;
};

struct BCEWithLogitsLossOptions {
  WEFT_OPTION(Tensor, weight);
  WEFT_OPTION(Tensor, pos_weight);
  WEFT_OPTION(LossReduction, reduction) = kMean;
};

struct NLLLossOptions {
  WEFT_OPTION(Tensor, weight);
  WEFT_OPTION(int64_t, ignore_index) = -100;
  WEFT_OPTION(LossReduction, reduction) = kMean;
};

struct CrossEntropyLossOptions {
  WEFT_OPTION(Tensor, weight);
  WEFT_OPTION(int64_t, ignore_index) = -100;
  WEFT_OPTION(LossReduction, reduction) = kMean;
  WEFT_OPTION(double, label_smoothing) = 0;
};

namespace functional {

using ReLUFuncOptions = ReLUOptions;
using LeakyReLUFuncOptions = LeakyReLUOptions;
using ELUFuncOptions = ELUOptions;
using GELUFuncOptions = GELUOptions;
using SoftplusFuncOptions = SoftplusOptions;
using HardtanhFuncOptions = HardtanhOptions;
using SoftmaxFuncOptions = SoftmaxOptions;
using LogSoftmaxFuncOptions = SoftmaxOptions;
using MaxPool1dFuncOptions = MaxPool1dOptions;
using MaxPool2dFuncOptions = MaxPool2dOptions;
using AvgPool2dFuncOptions = AvgPool2dOptions;
using AdaptiveAvgPool2dFuncOptions = AdaptiveAvgPool2dOptions;
using MSELossFuncOptions = MSELossOptions;
using L1LossFuncOptions = L1LossOptions;
using SmoothL1LossFuncOptions = SmoothL1LossOptions;
using BinaryCrossEntropyFuncOptions = BCELossOptions;
using BinaryCrossEntropyWithLogitsFuncOptions = BCEWithLogitsLossOptions;
using NLLLossFuncOptions = NLLLossOptions;
using CrossEntropyFuncOptions = CrossEntropyLossOptions;

struct DropoutFuncOptions {
  WEFT_OPTION(double, p) = 0.5;
  WEFT_OPTION(bool, training) = true;
  WEFT_OPTION(bool, inplace) = false;
};
using Dropout2dFuncOptions = DropoutFuncOptions;

struct EmbeddingFuncOptions {
  WEFT_OPTION(std::optional<int64_t>, padding_idx);
  WEFT_OPTION(std::optional<double>, max_norm);
  WEFT_OPTION(double, norm_type) = 2;
  WEFT_OPTION(bool, scale_grad_by_freq) = false;
  WEFT_OPTION(bool, sparse) = false;
};

struct LayerNormFuncOptions {
  LayerNormFuncOptions(std::vector<int64_t> normalized_shape)
      : normalized_shape_(std::move(normalized_shape)) {}
  WEFT_OPTION(std::vector<int64_t>, normalized_shape);
  WEFT_OPTION(Tensor, weight);
  WEFT_OPTION(Tensor, bias);
  WEFT_OPTION(double, eps) = 1e-5;
};

struct GroupNormFuncOptions {
  GroupNormFuncOptions(int64_t num_groups) : num_groups_(num_groups) {}
  WEFT_OPTION(int64_t, num_groups);
  WEFT_OPTION(Tensor, weight);
  WEFT_OPTION(Tensor, bias);
  WEFT_OPTION(double, eps) = 1e-5;
};

struct BatchNormFuncOptions {
  WEFT_OPTION(Tensor, weight);
  WEFT_OPTION(Tensor, bias);
  WEFT_OPTION(bool, training) = false;
  WEFT_OPTION(double, momentum) = 0.1;
  WEFT_OPTION(double, eps) = 1e-5;
};

struct NormalizeFuncOptions {
  WEFT_OPTION(double, p) = 2;
  WEFT_OPTION(int64_t, dim) = 1;
  WEFT_OPTION(double, eps) = 1e-12;
};

template <size_t kDims>
struct ConvFuncOptions {
  WEFT_OPTION(Tensor, bias);
  WEFT_OPTION(ExpandingArray<kDims>, stride) = 1;
  WEFT_OPTION(ConvPadding<kDims>, padding) = 0;
  WEFT_OPTION(ExpandingArray<kDims>, dilation) = 1;
  WEFT_OPTION(int64_t, groups) = 1;
};
using Conv1dFuncOptions = ConvFuncOptions<1>;
using Conv2dFuncOptions = ConvFuncOptions<2>;
using Conv3dFuncOptions = ConvFuncOptions<3>;

struct ConvTranspose2dFuncOptions {
  WEFT_OPTION(Tensor, bias);
  WEFT_OPTION(ExpandingArray<2>, stride) = 1;
  WEFT_OPTION(ExpandingArray<2>, padding) = 0;
  WEFT_OPTION(ExpandingArray<2>, output_padding) = 0;
  WEFT_OPTION(ExpandingArray<2>, dilation) = 1;
  WEFT_OPTION(int64_t, groups) = 1;
};

struct PadFuncOptions {
  PadFuncOptions(std::vector<int64_t> pad) : pad_(std::move(pad)) {}
  WEFT_OPTION(std::vector<int64_t>, pad);
  WEFT_OPTION(PadMode, mode) = kConstant;
  WEFT_OPTION(double, value) = 0;
};

}  // namespace functional
}  // namespace nn
}  // namespace weft
#pragma GCC visibility pop
