// The schedules of the learning rate that libtorch has.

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

}  // namespace weft::optim
