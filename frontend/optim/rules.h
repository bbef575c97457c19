// The rules of the optimisers. The classes of C++ and of Python are shells that hold their options
// and state.
#pragma once
#include "frontend/nn/rules.h"

namespace weft::nn {

/// Refuses a value that makes no sense for an optimiser's option.
void check_option(std::string_view name, double number);

/// Refuses the options that Nesterov's momentum cannot have.
void check_nesterov(double momentum, double dampening);

/// `velocity` is needed only with a momentum. What it holds before the first update does not
/// matter.
void sgd_update(const Tensor& parameter, const Tensor& gradient, const MaybeTensor& velocity,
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
                 const Operand& step, double lr, double beta1, double beta2, double eps,
                 double weight_decay, bool decoupled);

/// A captured program can update an optimiser's state, but not make it.
void check_state_outlives_capture(bool is_new);

}  // namespace weft::nn
