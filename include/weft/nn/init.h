// Initial values, and the clipping of gradients. All work in place, outside autograd.
#pragma once
#include "weft/tensor.h"

#pragma GCC visibility push(default)
namespace weft {

enum class FanMode : uint8_t { kIn, kOut };
enum class Nonlinearity : uint8_t { kLinear, kTanh, kReLU, kLeakyReLU };
inline constexpr FanMode kFanIn = FanMode::kIn, kFanOut = FanMode::kOut;
inline constexpr Nonlinearity kLinear = Nonlinearity::kLinear, kConv1D = kLinear, kConv2D = kLinear,
                              kSigmoid = kLinear, kTanh = Nonlinearity::kTanh,
                              kReLU = Nonlinearity::kReLU, kLeakyReLU = Nonlinearity::kLeakyReLU;

namespace nn::init {

double calculate_gain(Nonlinearity nonlinearity, double negative_slope = 0.01);

Tensor constant_(const Tensor& tensor, const Scalar& value);
inline Tensor zeros_(const Tensor& tensor) { return constant_(tensor, 0); }
inline Tensor ones_(const Tensor& tensor) { return constant_(tensor, 1); }
Tensor uniform_(const Tensor& tensor, double low = 0, double high = 1);
Tensor normal_(const Tensor& tensor, double mean = 0, double std = 1);
Tensor xavier_uniform_(const Tensor& tensor, double gain = 1);
Tensor xavier_normal_(const Tensor& tensor, double gain = 1);
Tensor kaiming_uniform_(const Tensor& tensor, double a = 0, FanMode mode = kFanIn,
                        Nonlinearity nonlinearity = kLeakyReLU);
Tensor kaiming_normal_(const Tensor& tensor, double a = 0, FanMode mode = kFanIn,
                       Nonlinearity nonlinearity = kLeakyReLU);
Tensor orthogonal_(const Tensor& tensor, double gain = 1);
/// Normal, but only between `low` and `high`.
Tensor trunc_normal_(const Tensor& tensor, double mean = 0, double std = 1, double low = -2,
                     double high = 2);
Tensor eye_(const Tensor& tensor);
/// A convolution with it passes on as many channels as it can.
Tensor dirac_(const Tensor& tensor, int64_t groups = 1);
/// Normal, with that share of each column 0.
Tensor sparse_(const Tensor& tensor, double sparsity, double std = 0.01);

}  // namespace nn::init

namespace nn::utils {

/// Gives the norm that the gradients had together. That is a read, so it runs the backward pass.
double clip_grad_norm_(TensorList parameters, double max_norm, double norm_type = 2,
                       bool error_if_nonfinite = false);
void clip_grad_value_(TensorList parameters, double clip_value);

Tensor parameters_to_vector(TensorList parameters);
void vector_to_parameters(const Tensor& vector, TensorList parameters);

}  // namespace nn::utils
}  // namespace weft
#pragma GCC visibility pop
