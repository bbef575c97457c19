#include "frontend/optim/rules.h"

#include <cmath>

#include "frontend/tensor/tensor_impl.h"
#include "runtime/trace/capturing.h"
#include "runtime/trace/journal.h"
#include "weft/autograd.h"
#include "weft/factories.h"
#include "weft/functions.h"

namespace weft::nn {
namespace {

// The next read then runs the whole step, so each step is the same graph, whether or not its
// parameters have ever been in memory.
void finish_update(const Tensor& parameter) { make_due(*impl_of(parameter).storage); }

}  // namespace

void check_option(std::string_view name, double number) {
  WEFT_CHECK_AS(ValueError, number >= 0 || name == "dampening", "{} is {}, but cannot be negative",
                name, number);
  WEFT_CHECK_AS(ValueError, number < 1 || !name.starts_with("betas"),
                "{} is {}, but must be below 1", name, number);
}

void check_nesterov(double momentum, double dampening) {
  WEFT_CHECK_AS(ValueError, momentum > 0 && dampening == 0,
                "SGD: nesterov needs a momentum, and no dampening");
}

void check_state_outlives_capture(bool is_new) {
  WEFT_CHECK(!is_new || !is_capturing(),
             "capture: the optimiser has no state yet. Take one step before capturing.");
}

void sgd_update(const Tensor& parameter, const Tensor& gradient, const MaybeTensor& velocity,
                bool is_first, double lr, double momentum, double dampening, double weight_decay,
                bool nesterov) {
  const NoGradGuard no_grad;
  check_state_outlives_capture(is_first);
  Tensor step = weight_decay == 0 ? gradient : gradient.add(parameter, weight_decay);
  if (momentum != 0) {
    const Tensor& next =
        is_first ? velocity.copy_(step) : velocity.mul_(momentum).add_(step, 1 - dampening);
    step = nesterov ? step.add(next, momentum) : next;
  }
  finish_update(parameter.add_(step, -lr));
}

int64_t count_step(const Tensor& steps) {
  const double count = steps.item<double>() + 1;
  steps.copy_(tensor(count, steps.scalar_type()));
  return static_cast<int64_t>(count);
}

// The parts of a complex number are parameters of their own.
void adam_update(const Tensor& parameter, const Tensor& gradient, const AdamMoments& moments,
                 const Operand& step, double lr, double beta1, double beta2, double eps,
                 double weight_decay, bool decoupled) {
  const NoGradGuard no_grad;
  const auto parts = [](const Tensor& x) { return x.is_complex() ? view_as_real(x) : x; };
  const Tensor weights = parts(parameter);
  Tensor slope = parts(gradient);
  if (weight_decay != 0 && decoupled) weights.mul_(1 - lr * weight_decay);
  if (weight_decay != 0 && !decoupled) slope = slope.add(weights, weight_decay);
  const Tensor mean = parts(moments.mean).mul_(beta1).add_(slope, 1 - beta1);
  Tensor square = parts(moments.square).mul_(beta2).addcmul_(slope, slope, 1 - beta2);
  if (moments.largest_square.defined()) {
    const Tensor largest = parts(moments.largest_square);
    square = largest.copy_(maximum(largest, square));
  }
  if (const Tensor* counted = step.tensor()) {
    check_state_outlives_capture(is_capturing() && !capturing->is_older(*impl_of(mean).storage));
    const auto unbiasing = [&](double beta) { return 1 - weft::pow(beta, counted->to(kFloat64)); };
    weights.sub_(mean / (square.sqrt() / unbiasing(beta2).sqrt() + eps) * (lr / unbiasing(beta1)));
  } else {
    const double count = step.number().toDouble();
    weights.addcdiv_(mean, square.sqrt() / std::sqrt(1 - std::pow(beta2, count)) + eps,
                     -lr / (1 - std::pow(beta1, count)));
  }
  finish_update(parameter);
}

}  // namespace weft::nn
