#include <cmath>

#include "frontend/autograd/tangents.h"
#include "support/check.h"
#include "weft/amp.h"
#include "weft/eval.h"
#include "weft/functions.h"

namespace weft::amp {
namespace {

std::vector<Tensor> parameters_of(const optim::Optimizer& optimizer) {
  std::vector<Tensor> all;
  for (const optim::OptimizerParamGroup& group : optimizer.param_groups())
    all.insert(all.end(), group.params().begin(), group.params().end());
  return all;
}

}  // namespace

bool GradScaler::Progress::is_finite() const {
  eval(are_finite);
  return std::ranges::all_of(are_finite,
                             [](const Tensor& verdict) { return verdict.item<bool>(); });
}

GradScaler::GradScaler(const GradScalerState& state) { set_state(state); }

void GradScaler::set_state(const GradScalerState& state) {
  WEFT_CHECK_AS(ValueError, state.growth_factor > 1 && state.backoff_factor < 1,
                "GradScaler: the growth factor is {} and the backoff factor {}, but they must be "
                "above and below 1",
                state.growth_factor, state.backoff_factor);
  state_ = state;
}

Tensor GradScaler::scale(const Tensor& loss) const {
  return loss * full({}, state_.scale, TensorOptions(kFloat32).device(loss.device()));
}

void GradScaler::unscale_(const void* key, TensorList parameters) {
  WEFT_CHECK(
      !progress_.contains(key),
      "GradScaler: this optimiser's gradients have been unscaled already. Call update() first.");
  std::vector<Tensor> gradients;
  for (const Tensor& parameter : parameters) {
    if (!parameter.grad().defined()) continue;
    WEFT_CHECK_AS(ValueError, gradients.emplace_back(parameter.grad()).scalar_type() != kFloat16,
                  "GradScaler: cannot unscale float16 gradients. Keep the parameters in float32.");
  }
  const NoDerivatives untracked;
  std::map<int, std::vector<Tensor>> by_device;
  for (const Tensor& gradient : gradients) {
    gradient.mul_(1 / state_.scale);
    const Tensor values = gradient.layout() == kStrided ? gradient : gradient.coalesce().values();
    by_device[gradient.device().index()].push_back(values.isfinite().all());
  }
  Progress& progress = progress_[key];
  for (const auto& [index, verdicts] : by_device)
    progress.are_finite.push_back(stack(verdicts).all());
}

bool GradScaler::may_step(const void* key, TensorList parameters) {
  if (!progress_.contains(key)) unscale_(key, parameters);
  Progress& progress = progress_[key];
  WEFT_CHECK(!std::exchange(progress.has_stepped, true),
             "GradScaler: this optimiser has had its step already. Call update() first.");
  return progress.is_finite();
}

void GradScaler::unscale_(const optim::Optimizer& optimizer) {
  unscale_(&optimizer, parameters_of(optimizer));
}

bool GradScaler::step(optim::Optimizer& optimizer) {
  const bool steps = may_step(&optimizer, parameters_of(optimizer));
  if (steps) optimizer.step();
  return steps;
}

// The scale is a float32, as in PyTorch, and does not grow past that range.
void GradScaler::update(std::optional<double> new_scale) {
  WEFT_CHECK(new_scale || !progress_.empty(), "GradScaler: update() must follow a step()");
  const auto is_finite = [](const auto& entry) { return entry.second.is_finite(); };
  if (new_scale) {
    state_.scale = *new_scale;
  } else if (!std::ranges::all_of(progress_, is_finite)) {
    state_.scale = static_cast<float>(state_.scale * state_.backoff_factor);
    state_.growth_tracker = 0;
  } else if (++state_.growth_tracker >= state_.growth_interval) {
    const auto grown = static_cast<float>(state_.scale * state_.growth_factor);
    if (std::isfinite(grown)) state_.scale = grown;
    state_.growth_tracker = 0;
  }
  progress_.clear();
}

}  // namespace weft::amp
