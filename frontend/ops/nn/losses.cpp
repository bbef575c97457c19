#include "frontend/ops/nn/losses.h"

#include "frontend/ops/broadcast.h"
#include "frontend/ops/nn/generated/definitions.h"
#include "frontend/ops/nn/logistic.h"
#include "frontend/tensor/own_rule.h"
#include "runtime/trace/known_values.h"
#include "weft/functions.h"
#include "weft/generated/indexing.h"
#include "weft/generated/reductions.h"

namespace weft {
namespace {

constexpr Complaint kBadClass{"the target {0} is not one of the {1} classes",
                              ErrorKind::kIndexError};
constexpr Complaint kNoProbability{"an input or a target is not between 0 and 1"};

using Weights = const std::optional<Tensor>&;

Tensor weighted(const Tensor& losses, Weights weight) {
  return is_given(weight) ? losses * weight->expand(losses.sizes()) : losses;
}

void check_same_shape(const Tensor& x, const Tensor& target) {
  WEFT_CHECK_AS(ValueError, x.sizes() == target.sizes(),
                "the input has shape {}, but the target {}", x.sizes(), target.sizes());
}

// As in PyTorch, the logarithms stop at -100, and the slope at 1e12.
Variable binary_entropy(const Variable& p, const Variable& target) {
  const Variable floor = p.constant(-100);
  return (target - 1) * (-p).map(Op::kLog1p).map(Op::kMaximum, floor) -
         target * p.map(Op::kLog).map(Op::kMaximum, floor);
}

Variable binary_entropy_rule(const RuleInputs& in) {
  const Variable& p = in.operands[0];
  if (in.position == 1) return in.grad * ((1 - p) / p).map(Op::kLog);
  return in.grad * (p - in.operands[1]) / ((1 - p) * p).map(Op::kMaximum, p.constant(1e-12F));
}

// The operands are the logits, the targets and, if there is one, the weight of a positive target.
Variable logit_entropy_rule(const RuleInputs& in) {
  const Variable& x = in.operands[0];
  const Variable& target = in.operands[1];
  const bool has_weight = in.operands.size() > 2;
  const Logistic logistic(x);
  if (in.position == 2) return -in.grad * target * logistic.log_sigmoid();
  if (in.position == 1)
    return -in.grad * (has_weight ? x + (in.operands[2] - 1) * logistic.log_sigmoid() : x);
  const Variable positive = has_weight ? target * in.operands[2] : target;
  return in.grad * (((1 - target) * logistic.share() - positive * logistic.opposite_share()) /
                    logistic.total());
}

// Scores with a dim of classes: the only one, or the second.
class Classes {
 public:
  Classes(const Tensor& scores, Weights weight) : dim_(scores.dim() == 1 ? 0 : 1) {
    require_floats(scores);
    WEFT_CHECK_AS(ValueError, scores.dim() > 0, "the input must have a dim of classes");
    count_ = scores.size(dim_);
    sizes_ = to_dims(scores.sizes());
    if (!is_given(weight)) return;
    WEFT_CHECK(weight->sizes() == IntArrayRef(count_),
               "the weight has shape {}, but there are {} classes", weight->sizes(), count_);
    check_same_dtype(scores, *weight);
    Dims spread(scores.dim() - dim_, 1);
    spread[0] = count_;
    weight_ = widen(*weight).reshape(spread);
  }

  int64_t dim() const { return dim_; }
  Tensor weighted(const Tensor& x) const { return weight_.defined() ? x * weight_ : x; }

  // Comparing with every class, where a gather would fetch one, lets the loss and its gradient
  // share their kernels with a softmax.
  Tensor loss(const Tensor& logs, const Tensor& target, int64_t reduction, int64_t ignore_index,
              double smoothing, ScalarType dtype) const {
    const Tensor classes = checked_targets(target, ignore_index);
    const Tensor counts = classes != ignore_index;
    const Tensor is_target =
        (classes.unsqueeze(dim_) == make_tensor(coordinate(sizes_, dim_))) & counts.unsqueeze(dim_);
    Tensor losses = where(is_target, -weighted(logs), 0).sum(dim_);
    if (smoothing > 0) {
      losses = losses * (1 - smoothing) + where(counts, -weighted(logs).sum(dim_), 0) *
                                              (smoothing / static_cast<double>(count_));
    }
    return reduce_losses(losses, reduction, dtype,
                         weight_.defined() ? where(is_target, weight_, 0).sum() : counts.sum());
  }

  Tensor loss_against_odds(const Tensor& logs, const Tensor& target, int64_t reduction,
                           double smoothing, ScalarType dtype) const {
    Tensor odds = widen(target);
    if (smoothing > 0) odds = odds * (1 - smoothing) + smoothing / static_cast<double>(count_);
    return reduce_losses(-weighted(logs * odds).sum(dim_), reduction, dtype);
  }

 private:
  Tensor checked_targets(const Tensor& target, int64_t ignore_index) const {
    Dims sizes = sizes_;
    sizes.erase(sizes.begin() + dim_);
    WEFT_CHECK_AS(ValueError,
                  target.sizes() == sizes || (sizes.empty() && target.sizes() == IntArrayRef(1)),
                  "an input of shape {} needs a target of shape {}, not {}", IntArrayRef(sizes_),
                  IntArrayRef(sizes), target.sizes());
    WEFT_CHECK(target.scalar_type() == kInt64 || target.scalar_type() == kUInt8,
               "the target's classes are {}, not int64. Convert them with to().",
               target.scalar_type());
    const Variable classes = read(target).cast(kInt64).reshape(sizes);
    if (is_plainly_within(classes.value, 0, count_ - 1, ignore_index)) return make_tensor(classes);
    const Variable is_bad = ((classes < 0) | (classes.scalar(count_) <= classes)) &
                            (classes != classes.scalar(ignore_index));
    return make_tensor(classes.checked(is_bad, kBadClass, count_));
  }

  int64_t dim_;
  int64_t count_;
  Dims sizes_;
  Tensor weight_;
};

}  // namespace

Tensor reduce_losses(const Tensor& losses, int64_t reduction, ScalarType dtype,
                     const Tensor& total) {
  WEFT_CHECK_AS(ValueError, reduction >= Reduction::None && reduction <= Reduction::Sum,
                "the reduction is {}; it must be 0 (none), 1 (mean) or 2 (sum)", reduction);
  if (reduction == Reduction::None) return losses.to(dtype);
  if (reduction == Reduction::Sum) return losses.sum().to(dtype);
  return (total.defined() ? losses.sum() / total : losses.mean()).to(dtype);
}

ScalarType float_result(const Tensor& x, const Tensor& target) {
  const ScalarType dtype = result_type({x, target});
  WEFT_CHECK(isFloatingType(dtype), "not defined for {}. Convert the tensors to floats.", dtype);
  return dtype;
}

Tensor NnOps::mse_loss(const Tensor& self, const Tensor& target, int64_t reduction) {
  const ScalarType dtype = float_result(self, target);
  const Tensor error = widen(self) - widen(target);
  return reduce_losses(error * error, reduction, dtype);
}

Tensor NnOps::l1_loss(const Tensor& self, const Tensor& target, int64_t reduction) {
  const ScalarType dtype = result_type({self, target});
  const bool is_half = isReducedFloatingType(dtype);
  return reduce_losses(abs(is_half ? widen(self) - widen(target) : self - target), reduction,
                       real_type(dtype));
}

Tensor NnOps::smooth_l1_loss(const Tensor& self, const Tensor& target, int64_t reduction,
                             double beta) {
  WEFT_CHECK(beta >= 0, "beta is {}, but cannot be negative", beta);
  if (beta == 0) return l1_loss(self, target, reduction);
  const ScalarType dtype = float_result(self, target);
  const Tensor error = widen(self) - widen(target);
  const Tensor is_large = abs(error) >= beta;
  return reduce_losses(
      where(is_large, abs(error) - 0.5 * beta, 0.5 * square(where(is_large, 0, error)) / beta),
      reduction, dtype);
}

Tensor NnOps::binary_cross_entropy(const Tensor& self, const Tensor& target,
                                   const std::optional<Tensor>& weight, int64_t reduction) {
  require_floats(self);
  check_same_shape(self, target);
  check_same_dtype(self, target);
  const Variable given = read(widen(self));
  const Variable t = read(widen(target));
  const Variable p =
      given.checked(!((0 <= given) & (given <= 1) & (0 <= t) & (t <= 1)), kNoProbability);
  const Variable losses = with_rule(binary_entropy(p.detached(), t.detached()), {p, t},
                                    Saves::kOperands, binary_entropy_rule);
  return reduce_losses(weighted(make_tensor(losses), weight), reduction, self.scalar_type());
}

Tensor NnOps::binary_cross_entropy_with_logits(const Tensor& self, const Tensor& target,
                                               const std::optional<Tensor>& weight,
                                               const std::optional<Tensor>& pos_weight,
                                               int64_t reduction) {
  require_floats(target);
  check_same_shape(self, target);
  require_floats(self);
  const Tensor logits = widen(self);
  const Tensor targets = widen(target);
  const Tensor boosts = is_given(pos_weight) ? widen(*pos_weight).expand(target.sizes()) : targets;
  Broadcast call({targets, logits, boosts});
  Variables operands{call(logits), call(targets)};
  const Variable x = operands[0].detached();
  const Variable t = operands[1].detached();
  Variable logs = Logistic(x).log_sigmoid();
  if (is_given(pos_weight)) logs = logs * ((operands.emplace_back(call(boosts)) - 1) * t + 1);
  const Tensor losses = call.finish(
      with_rule((1 - t) * x - logs, std::move(operands), Saves::kOperands, logit_entropy_rule));
  return reduce_losses(weighted(losses, weight), reduction, target.scalar_type());
}

Tensor NnOps::nll_loss(const Tensor& self, const Tensor& target,
                       const std::optional<Tensor>& weight, int64_t reduction,
                       int64_t ignore_index) {
  return Classes(self, weight)
      .loss(widen(self), target, reduction, ignore_index, 0, self.scalar_type());
}

Tensor NnOps::cross_entropy_loss(const Tensor& self, const Tensor& target,
                                 const std::optional<Tensor>& weight, int64_t reduction,
                                 int64_t ignore_index, double label_smoothing) {
  WEFT_CHECK(label_smoothing <= 1, "label_smoothing is {}, but must be between 0 and 1",
             label_smoothing);
  const Classes classes(self, weight);
  const Tensor logs = log_softmax(widen(self), classes.dim());
  if (self.sizes() != target.sizes() ||
      (self.dim() == 1 && !target.is_floating_point() && self.size(0) == 1))
    return classes.loss(logs, target, reduction, ignore_index, label_smoothing, self.scalar_type());
  WEFT_CHECK(target.is_floating_point() && ignore_index < 0,
             "a target of the input's shape must hold probabilities, and takes no ignore_index");
  return classes.loss_against_odds(logs, target, reduction, label_smoothing,
                                   result_type({self, target}));
}

}  // namespace weft
