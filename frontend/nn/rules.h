// The rules of `nn.functional` and of the optimisers that C++ and Python share.
#pragma once
#include "weft/tensor.h"

namespace weft::nn {

/// `embedding`, with a padding index that may count from the end.
Tensor look_up(const Tensor& input, const Tensor& weight, std::optional<int64_t> padding_idx,
               std::optional<double> max_norm, double norm_type, bool scale_grad_by_freq);

/// Refuses a batch that has only one value in each channel, and so no variance.
void check_batch(const Tensor& input);

/// Draws the initial values of a linear or convolutional layer, which may have no bias.
void reset_weights(const Tensor& weight, const Tensor& bias);

/// Refuses a value that makes no sense for an optimiser's option.
void check_option(std::string_view name, double number);

/// `velocity` is needed only with a momentum. What it holds before the first update does not
/// matter.
void sgd_update(const Tensor& parameter, const Tensor& gradient, const Tensor& velocity,
                bool is_first, double lr, double momentum, double dampening, double weight_decay,
                bool nesterov);

/// Adds 1 to a count of steps, and gives the new count. It leaves no work pending.
int64_t count_step(const Tensor& steps);

struct AdamMoments {
  Tensor mean, square;
  Tensor largest_square;  ///< Only for AMSGrad.
};
/// `step` counts from 1. AdamW's weight decay is `decoupled` from the moments.
void adam_update(const Tensor& parameter, const Tensor& gradient, const AdamMoments& moments,
                 int64_t step, double lr, double beta1, double beta2, double eps,
                 double weight_decay, bool decoupled);

void clear_gradients(TensorList parameters, bool set_to_none);

/// Scales the gradients so that their norm, taken together, is at most `max_norm`. Gives what it
/// was.
Tensor clip_gradients(TensorList parameters, double max_norm, double norm_type,
                      bool error_if_nonfinite);

}  // namespace weft::nn
