// More modules for images: resizing, padding, pooling and normalising.
#pragma once
#include "weft/nn/init.h"
#include "weft/nn/layers.h"

#pragma GCC visibility push(default)
namespace weft {

/// A way of interpolating or of padding, by the name that Python gives it.
struct NamedMode {
  explicit constexpr NamedMode(std::string_view name) : name(name) {}
  constexpr NamedMode(Nonlinearity kind) : name(kind == kLinear ? "linear" : "an activation") {}
  constexpr NamedMode(PadMode mode) : name(mode == kZeros ? "zeros" : "of a convolution") {}
  std::string_view name;
};
inline constexpr NamedMode kNearest{"nearest"}, kNearestExact{"nearest-exact"},
    kBilinear{"bilinear"}, kBicubic{"bicubic"}, kTrilinear{"trilinear"}, kArea{"area"},
    kBorder{"border"}, kReflection{"reflection"};

namespace nn {

struct UpsampleOptions {
  WEFT_OPTION(std::optional<std::vector<int64_t>>, size);
  WEFT_OPTION(std::optional<std::vector<double>>, scale_factor);
  WEFT_OPTION(NamedMode, mode) = kNearest;
  WEFT_OPTION(std::optional<bool>, align_corners);
  WEFT_OPTION(std::optional<bool>, recompute_scale_factor);
  WEFT_OPTION(bool, antialias) = false;
};

namespace functional {

using InterpolateFuncOptions = UpsampleOptions;
struct GridSampleFuncOptions {
  WEFT_OPTION(NamedMode, mode) = kBilinear;
  WEFT_OPTION(NamedMode, padding_mode) = kZeros;
  WEFT_OPTION(std::optional<bool>, align_corners);
};

using weft::affine_grid;
using weft::bilinear;
using weft::prelu;
Tensor interpolate(const Tensor& input, const InterpolateFuncOptions& options = {});
inline Tensor grid_sample(const Tensor& input, const Tensor& grid,
                          const GridSampleFuncOptions& options = {}) {
  return weft::grid_sample(input, grid, options.mode().name, options.padding_mode().name,
                           options.align_corners());
}

}  // namespace functional

WEFT_DETAIL_LAYER(Upsample, UpsampleOptions, functional::interpolate(input, options));
WEFT_DETAIL_LAYER(MaxPool3d, MaxPool3dOptions,
                  max_pool3d(input, options.kernel_size(), options.stride(), options.padding(),
                             options.dilation(), options.ceil_mode()));
WEFT_DETAIL_LAYER(Softmin, SoftmaxOptions, softmin(input, options.dim()));
WEFT_DETAIL_LAYER(Softmax2d, NoOptions, input.softmax(-3));

struct UnflattenOptions {
  UnflattenOptions(int64_t dim, std::vector<int64_t> sizes) : dim_(dim), sizes_(std::move(sizes)) {}
  WEFT_OPTION(int64_t, dim);
  WEFT_OPTION(std::vector<int64_t>, sizes);
};
WEFT_DETAIL_LAYER(Unflatten, UnflattenOptions, input.unflatten(options.dim(), options.sizes()));

template <size_t kDims>
struct AvgPoolOptions {
  AvgPoolOptions(ExpandingArray<kDims> kernel_size) : kernel_size_(kernel_size) {}
  WEFT_OPTION(ExpandingArray<kDims>, kernel_size);
  WEFT_OPTION(ExpandingArray<kDims>, stride) = kernel_size_;
  WEFT_OPTION(ExpandingArray<kDims>, padding) = 0;
  WEFT_OPTION(bool, ceil_mode) = false;
  WEFT_OPTION(bool, count_include_pad) = true;
};
using AvgPool1dOptions = AvgPoolOptions<1>;
using AvgPool3dOptions = AvgPoolOptions<3>;
#define WEFT_DETAIL_WINDOWS                                                        \
  options.kernel_size(), options.stride(), options.padding(), options.ceil_mode(), \
      options.count_include_pad()
WEFT_DETAIL_LAYER(AvgPool1d, AvgPool1dOptions, avg_pool1d(input, WEFT_DETAIL_WINDOWS));
WEFT_DETAIL_LAYER(AvgPool3d, AvgPool3dOptions, avg_pool3d(input, WEFT_DETAIL_WINDOWS));
#undef WEFT_DETAIL_WINDOWS

template <size_t kDims>
struct AdaptivePoolOptions {
  AdaptivePoolOptions(ExpandingArray<kDims> output_size) : output_size_(output_size) {}
  WEFT_OPTION(ExpandingArray<kDims>, output_size);
};
using AdaptiveMaxPool1dOptions = AdaptivePoolOptions<1>;
WEFT_DETAIL_LAYER(AdaptiveMaxPool1d, AdaptiveMaxPool1dOptions,
                  std::get<0>(adaptive_max_pool1d(input, options.output_size())));
using AdaptiveMaxPool2dOptions = AdaptivePoolOptions<2>;
WEFT_DETAIL_LAYER(AdaptiveMaxPool2d, AdaptiveMaxPool2dOptions,
                  std::get<0>(adaptive_max_pool2d(input, options.output_size())));
using AdaptiveMaxPool3dOptions = AdaptivePoolOptions<3>;
WEFT_DETAIL_LAYER(AdaptiveMaxPool3d, AdaptiveMaxPool3dOptions,
                  std::get<0>(adaptive_max_pool3d(input, options.output_size())));
using AdaptiveAvgPool3dOptions = AdaptivePoolOptions<3>;
WEFT_DETAIL_LAYER(AdaptiveAvgPool3d, AdaptiveAvgPool3dOptions,
                  adaptive_avg_pool3d(input, options.output_size()));

template <size_t kDims>
struct PadOptions {
  PadOptions(ExpandingArray<2 * kDims> padding, double value = 0)
      : padding_(padding), value_(value) {}
  WEFT_OPTION(ExpandingArray<2 * kDims>, padding);
  WEFT_OPTION(double, value);
};

template <size_t kDims, PadMode kMode>
struct PadImpl : Configured<PadOptions<kDims>> {
  using Configured<PadOptions<kDims>>::Configured;
  Tensor forward(const Tensor& input) const {
    const auto& own = this->options;
    return functional::pad(input, functional::PadFuncOptions(IntArrayRef(own.padding()).vec())
                                      .mode(kMode)
                                      .value(own.value()));
  }
};
#define WEFT_DETAIL_PAD(Name, dims, mode)   \
  using Name##Options = PadOptions<dims>;   \
  struct Name##Impl : PadImpl<dims, mode> { \
    using PadImpl::PadImpl;                 \
    WEFT_DETAIL_CLONED_FROM(options)        \
  };                                        \
  WEFT_MODULE(Name)
#define WEFT_DETAIL_PADS(Name, mode)  \
  WEFT_DETAIL_PAD(Name##1d, 1, mode); \
  WEFT_DETAIL_PAD(Name##2d, 2, mode); \
  WEFT_DETAIL_PAD(Name##3d, 3, mode)
WEFT_DETAIL_PADS(ConstantPad, kConstant);
WEFT_DETAIL_PADS(ZeroPad, kConstant);
WEFT_DETAIL_PADS(ReflectionPad, kReflect);
WEFT_DETAIL_PADS(ReplicationPad, kReplicate);
#undef WEFT_DETAIL_PADS
#undef WEFT_DETAIL_PAD

struct InstanceNormOptions {
  InstanceNormOptions(int64_t num_features) : num_features_(num_features) {}
  WEFT_OPTION(int64_t, num_features);
  WEFT_OPTION(double, eps) = 1e-5;
  WEFT_OPTION(double, momentum) = 0.1;
  WEFT_OPTION(bool, affine) = false;
  WEFT_OPTION(bool, track_running_stats) = false;
};

template <size_t kDims>
struct InstanceNormImpl : Module {
  explicit InstanceNormImpl(const InstanceNormOptions& options);
  Tensor forward(const Tensor& input) const;
  WEFT_DETAIL_CLONED_FROM(options)

  InstanceNormOptions options;
  Tensor weight, bias, running_mean, running_var, num_batches_tracked;
};
using InstanceNorm1dOptions = InstanceNormOptions;
using InstanceNorm1dImpl = InstanceNormImpl<1>;
WEFT_MODULE(InstanceNorm1d);
using InstanceNorm2dOptions = InstanceNormOptions;
using InstanceNorm2dImpl = InstanceNormImpl<2>;
WEFT_MODULE(InstanceNorm2d);
using InstanceNorm3dOptions = InstanceNormOptions;
using InstanceNorm3dImpl = InstanceNormImpl<3>;
WEFT_MODULE(InstanceNorm3d);

struct PReLUOptions {
  WEFT_OPTION(int64_t, num_parameters) = 1;
  WEFT_OPTION(double, init) = 0.25;
};

struct PReLUImpl : Module {
  explicit PReLUImpl(const PReLUOptions& options = {})
      : options(options),
        weight(register_parameter("weight", full(options.num_parameters(), options.init()))) {}
  Tensor forward(const Tensor& input) const { return input.prelu(weight); }
  WEFT_DETAIL_CLONED_FROM(options)

  PReLUOptions options;
  Tensor weight;
};
WEFT_MODULE(PReLU);

}  // namespace nn

}  // namespace weft
#pragma GCC visibility pop
