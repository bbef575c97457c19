// The schedules of the learning rate that libtorch has.
#include <cmath>

#include "support/check.h"
#include "weft/optim.h"

namespace weft::optim {

void LRScheduler::step() {
  const std::vector<double> rates = get_lrs();
  std::vector<OptimizerParamGroup>& groups = optimizer_.param_groups();
  WEFT_CHECK(rates.size() == groups.size(), "a schedule gave {} rates for {} groups", rates.size(),
             groups.size());
  for (size_t k = 0; k < rates.size(); ++k) groups[k].options().set_lr(rates[k]);
  ++step_count_;
}

std::vector<double> LRScheduler::get_current_lrs() const {
  std::vector<double> rates;
  for (const OptimizerParamGroup& group : optimizer_.param_groups())
    rates.push_back(group.options().get_lr());
  return rates;
}

StepLR::StepLR(Optimizer& optimizer, unsigned step_size, double gamma)
    : LRScheduler(optimizer), step_size_(step_size), gamma_(gamma) {
  WEFT_CHECK_AS(ValueError, step_size > 0, "StepLR: the step size cannot be 0");
}

std::vector<double> StepLR::get_lrs() {
  std::vector<double> rates = get_current_lrs();
  for (double& rate : rates) rate *= step_count_ > 0 && step_count_ % step_size_ == 0 ? gamma_ : 1;
  return rates;
}

void ReduceLROnPlateauScheduler::step(float metric) {
  const double margin = threshold_ * (is_relative_ ? best_.value_or(0) : 1);
  const bool is_better = best_ ? sign_ * metric < sign_ * *best_ - margin : !std::isnan(metric);
  if (is_better) best_ = metric;
  bad_steps_ = is_better || resting_ > 0 ? 0 : bad_steps_ + 1;
  resting_ = std::max(resting_ - 1, 0);
  if (bad_steps_ <= patience_) return;
  bad_steps_ = 0;
  resting_ = cooldown_;
  for (size_t k = 0; k < optimizer_.param_groups().size(); ++k) {
    OptimizerOptions& options = optimizer_.param_groups()[k].options();
    const double rate =
        std::max<double>(options.get_lr() * factor_, k < min_lr_.size() ? min_lr_[k] : 0);
    if (options.get_lr() - rate > eps_) options.set_lr(rate);
  }
}

}  // namespace weft::optim
