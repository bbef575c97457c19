// The rarer losses.
#include <cmath>
#include <numbers>

#include "frontend/composite/composite.h"
#include "frontend/composite/network/generated/definitions.h"
#include "frontend/ops/nn/losses.h"

namespace weft {
namespace {

// `kl_div` may also divide the sum by the size of the batch.
constexpr int64_t kBatchMean = 3;

Tensor of_pair(const Tensor& x, const Tensor& target, int64_t reduction, const auto& losses) {
  return reduce_losses(losses(widen(x), widen(target)), reduction, float_result(x, target));
}

// Scores as [samples, classes].
Tensor by_samples(const Tensor& x) {
  require_floats(x);
  WEFT_CHECK(x.dim() <= 2 && at_least_1d(x).size(-1) > 0, "shape {} is not scores for some classes",
             x.sizes());
  return atleast_2d(widen(x));
}

// The log-probability of each target, by the forward algorithm over its labels with blanks between.
// A finite floor stands for log(0), so that no gradient is a NaN.
constexpr double kImpossible = -1e30;

Tensor align(const Tensor& log_probs, const Tensor& labels, const Tensor& steps,
             const Tensor& lengths, int64_t blank) {
  const Tensor states =
      constant_pad_nd(stack({full_like(labels, blank), labels}, 2).flatten(1), {0, 1}, blank);
  const auto shifted = [](const Tensor& x, int64_t by, const Scalar& filling) {
    return constant_pad_nd(x, {by, 0}, filling).narrow(1, 0, x.size(1));
  };
  const Tensor may_skip = states != shifted(states, 2, blank);
  const Tensor emitted =
      log_probs.gather(2, states.expand({log_probs.size(0), -1, -1})).clamp_min(kImpossible);
  const Tensor numbers = counting_along(states, 1);
  Tensor paths = where(numbers == 0, zeros(states.sizes(), log_probs.options()), kImpossible);
  for (int64_t step = 0; step < log_probs.size(0); ++step) {
    const Tensor skipping = where(may_skip, shifted(paths, 2, kImpossible), kImpossible);
    const Tensor next =
        logaddexp(logaddexp(paths, shifted(paths, 1, kImpossible)), skipping) + emitted[step];
    paths = where(steps.unsqueeze(1) > step, next, paths);
  }
  const Tensor last = 2 * lengths.unsqueeze(1);
  return where((numbers == last) | (numbers == last - 1), paths, kImpossible).logsumexp(1);
}

}  // namespace

Tensor NetworkOps::huber_loss(const Tensor& self, const Tensor& target, int64_t reduction,
                              double delta) {
  WEFT_CHECK(delta > 0, "delta is {}, but must be positive", delta);
  return of_pair(self, target, reduction, [&](const Tensor& x, const Tensor& y) {
    return smooth_l1_loss(x, y, Reduction::None, delta) * delta;
  });
}

Tensor NetworkOps::kl_div(const Tensor& self, const Tensor& target, int64_t reduction,
                          bool log_target) {
  require_floats(self);
  require_floats(target);
  if (reduction == kBatchMean)
    return kl_div(self, target, Reduction::Sum, log_target) / at_least_1d(self).size(0);
  return of_pair(self, target, reduction, [&](const Tensor& x, const Tensor& y) {
    return log_target ? y.exp() * (y - x) : xlogy(y, y) - y * x;
  });
}

Tensor NetworkOps::soft_margin_loss(const Tensor& self, const Tensor& target, int64_t reduction) {
  return of_pair(self, target, reduction,
                 [](const Tensor& x, const Tensor& y) { return -log_sigmoid(x * y); });
}

// A row of targets lists the classes that apply, up to its first -1.
Tensor NetworkOps::multilabel_margin_loss(const Tensor& self, const Tensor& target,
                                          int64_t reduction) {
  const Tensor x = by_samples(self);
  WEFT_CHECK(target.numel() == x.numel(), "the input has shape {}, but the target {}", self.sizes(),
             target.sizes());
  const Tensor classes = target.reshape(x.sizes());
  const Tensor is_listed = (classes < 0).cumsum(1) == 0;
  const Tensor listed = where(is_listed, classes, 0);
  const Tensor is_other = zeros_like(listed).scatter_add(1, listed, is_listed.to(kInt64)) == 0;
  const Tensor margins = (1 - x.gather(1, listed).unsqueeze(2) + x.unsqueeze(1)).relu();
  const Tensor losses =
      where(is_listed.unsqueeze(2) & is_other.unsqueeze(1), margins, 0).sum({1, 2}) / x.size(1);
  return reduce_losses(losses.view(leading(at_least_1d(self), 1)), reduction, self.scalar_type());
}

Tensor NetworkOps::multilabel_soft_margin_loss(const Tensor& self, const Tensor& target,
                                               OptionalTensor weight, int64_t reduction) {
  return of_pair(self, target, reduction, [&](const Tensor& x, const Tensor& y) {
    const Tensor each = -(y * log_sigmoid(x) + (1 - y) * log_sigmoid(-x));
    return (is_given(weight) ? each * *weight : each).mean(-1);
  });
}

Tensor NetworkOps::multi_margin_loss(const Tensor& self, const Tensor& target, int64_t p,
                                     double margin, OptionalTensor weight, int64_t reduction) {
  const Tensor x = by_samples(self);
  WEFT_CHECK_AS(ValueError, p == 1 || p == 2, "p is {}, but must be 1 or 2", p);
  WEFT_CHECK(target.dim() <= 1 && target.numel() == x.size(0),
             "the input has shape {}, but the target {}", self.sizes(), target.sizes());
  const Tensor classes = target.reshape({x.size(0), 1});
  Tensor losses =
      where(counting_along(x, 1) == classes, 0, (margin - x.gather(1, classes) + x).relu().pow(p))
          .mean(1);
  if (is_given(weight)) losses = losses * at_least_1d(*weight).index_select(0, classes.flatten());
  return reduce_losses(losses.view(target.sizes()), reduction, self.scalar_type());
}

Tensor NetworkOps::hinge_embedding_loss(const Tensor& self, const Tensor& target, double margin,
                                        int64_t reduction) {
  return of_pair(self, target, reduction, [&](const Tensor& x, const Tensor& y) {
    return where(y != 1, (margin - x).clamp_min(0), 0) + where(y != -1, x, 0);
  });
}

Tensor NetworkOps::margin_ranking_loss(const Tensor& input1, const Tensor& input2,
                                       const Tensor& target, double margin, int64_t reduction) {
  WEFT_CHECK(input1.dim() == input2.dim() && input1.dim() == target.dim(),
             "shapes {}, {} and {} do not have equally many dims", input1.sizes(), input2.sizes(),
             target.sizes());
  const Tensor losses = (-target * (input1 - input2) + margin).clamp_min(0);
  return reduce_losses(losses, reduction, losses.scalar_type());
}

Tensor NetworkOps::cosine_embedding_loss(const Tensor& input1, const Tensor& input2,
                                         const Tensor& target, double margin, int64_t reduction) {
  WEFT_CHECK(target.dim() <= 1 && input1.dim() == target.dim() + 1 && input2.dim() == input1.dim(),
             "shapes {} and {} are not a vector for each target of shape {}", input1.sizes(),
             input2.sizes(), target.sizes());
  const auto squared = [](const Tensor& x) { return (x * x).sum(-1) + 1e-12; };
  const Tensor cosine = (input1 * input2).sum(-1) / (squared(input1) * squared(input2)).sqrt();
  return reduce_losses(
      where(target == 1, 1 - cosine, 0) + where(target == -1, (cosine - margin).clamp_min(0), 0),
      reduction, cosine.scalar_type());
}

Tensor NetworkOps::triplet_margin_loss(const Tensor& anchor, const Tensor& positive,
                                       const Tensor& negative, double margin, double p, double eps,
                                       bool swap, int64_t reduction) {
  WEFT_CHECK_AS(ValueError, margin > 0, "the margin is {}, but must be positive", margin);
  Tensor far = pairwise_distance(anchor, negative, p, eps);
  if (swap) far = minimum(far, pairwise_distance(positive, negative, p, eps));
  return reduce_losses((margin + pairwise_distance(anchor, positive, p, eps) - far).clamp_min(0),
                       reduction, far.scalar_type());
}

// The full loss has Stirling's approximation to log(target!).
Tensor NetworkOps::poisson_nll_loss(const Tensor& self, const Tensor& target, bool log_input,
                                    bool full, double eps, int64_t reduction) {
  Tensor losses = log_input ? self.exp() - target * self : self - target * (self + eps).log();
  if (full) {
    const Tensor y = target.clamp_min(1);
    losses = losses + where(target > 1, y * y.log() - y + (2 * std::numbers::pi * y).log() / 2, 0);
  }
  return reduce_losses(losses, reduction, losses.scalar_type());
}

// The floor under the variance does not stop its gradient.
Tensor NetworkOps::gaussian_nll_loss(const Tensor& self, const Tensor& target, const Operand& var,
                                     bool full, double eps, int64_t reduction) {
  static constexpr Complaint kNegative{"a variance is negative"};
  Tensor spread = var.tensor() != nullptr ? *var.tensor() : full_like(self, var.number());
  if (self.dim() > 0 && spread.sizes() == leading(self, 1)) spread = spread.unsqueeze(-1);
  spread = checked(spread, spread < 0, kNegative);
  spread = with_rule(spread.clamp_min(eps), {spread},
                     [](auto&, auto&, const Tensor& grad, size_t) { return grad; });
  return of_pair(self, target, reduction, [&](const Tensor& x, const Tensor& y) {
    return (spread.log() + (x - y).square() / spread +
            (full ? std::log(2 * std::numbers::pi) : 0)) /
           2;
  });
}

// As in PyTorch, the gradient is that by the scores under a log-softmax, which the last term gives.
Tensor NetworkOps::ctc_loss(const Tensor& log_probs, const Tensor& targets,
                            const Tensor& input_lengths, const Tensor& target_lengths,
                            int64_t blank, int64_t reduction, bool zero_infinity) {
  require_floats(log_probs);
  const Tensor x = log_probs.dim() == 2 ? log_probs.unsqueeze(1) : log_probs;
  require_rank(x, 3);
  const auto as_counts = [&](const Tensor& given) { return given.to(x.device(), kInt64); };
  const Tensor steps = as_counts(input_lengths).reshape(x.size(1));
  const Tensor lengths = as_counts(target_lengths).reshape(x.size(1));
  WEFT_CHECK(
      across_examples((steps >= 0) & (steps <= x.size(0)) & (lengths >= 0)).all().is_nonzero(),
      "a length is negative, or past the input's {} steps", x.size(0));
  const Tensor numbers = counting(across_examples(lengths).max().item<int64_t>(), x);
  const Tensor starts =
      targets.dim() == 2 ? counting(x.size(1), x) * targets.size(1) : lengths.cumsum(0) - lengths;
  const Tensor is_label = numbers < lengths.unsqueeze(1);
  const Tensor labels = where(
      is_label, as_counts(targets).take(where(is_label, starts.unsqueeze(1) + numbers, 0)), blank);
  const Tensor mass = where(counting(x.size(0), x).unsqueeze(1) < steps, x.exp().sum(2), 0).sum(0);
  Tensor losses = mass - mass.detach() - align(x, labels, steps, lengths, blank);
  losses = where(losses > -kImpossible / 2, zero_infinity ? 0 : kInfinity, losses);
  if (reduction == Reduction::Mean) losses = losses / lengths.clamp_min(1);
  return reduce_losses(log_probs.dim() == 2 ? losses.squeeze(0) : losses, reduction,
                       x.scalar_type());
}

}  // namespace weft
