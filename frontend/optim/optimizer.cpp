// What all optimisers share: groups of parameters, and their state.
#include <algorithm>
#include <charconv>
#include <set>

#include "frontend/nn/rules.h"
#include "frontend/tensor/tensor_impl.h"
#include "runtime/trace/capturing.h"
#include "runtime/trace/journal.h"
#include "runtime/trace/pending.h"
#include "weft/autograd.h"
#include "weft/factories.h"
#include "weft/functions.h"
#include "weft/optim.h"

namespace weft::optim {
namespace {

std::string option_name(size_t group, const char* option) {
  return fmt::format("param_groups.{}.{}", group, option);
}

// `state.3.exp_avg` gives 3 and `exp_avg`.
std::optional<std::pair<size_t, std::string>> split_state_name(std::string_view name) {
  constexpr std::string_view kPrefix = "state.";
  if (!name.starts_with(kPrefix)) return std::nullopt;
  size_t number = 0;
  const auto [end, error] = std::from_chars(name.begin() + kPrefix.size(), name.end(), number);
  if (error != std::errc() || end == name.end() || *end != '.') return std::nullopt;
  return std::pair(number, std::string(end + 1, name.end()));
}

void count_up(int64_t& step, Tensor& counted, Device device) {
  if (!is_capturing()) {
    step = (counted.defined() ? counted.item<int64_t>() : step) + 1;
    if (counted.defined()) counted.fill_(step);
    return;
  }
  if (!counted.defined()) {
    counted = full({}, step, TensorOptions(kInt64).device(device));
    capturing->adopt(impl_of(counted).storage);
  }
  counted.add_(1);
  ++step;
}

}  // namespace

void OptimizerOptions::visit(const Visit& each) {
  double lr = get_lr();
  each("lr", lr);
  set_lr(lr);
}

OptimizerOptions& OptimizerParamGroup::options() const {
  WEFT_CHECK(has_options(), "options: the group has none until an optimiser takes it");
  return *options_;
}

Optimizer::Optimizer(const std::vector<OptimizerParamGroup>& groups,
                     std::unique_ptr<OptimizerOptions> defaults)
    : defaults_(std::move(defaults)) {
  WEFT_CHECK(defaults_ != nullptr, "an optimiser needs default options");
  for (const OptimizerParamGroup& group : groups) add_param_group(group);
}

std::vector<Tensor> Optimizer::all_parameters() const {
  std::vector<Tensor> all;
  for (const OptimizerParamGroup& group : groups_)
    all.insert(all.end(), group.params().begin(), group.params().end());
  return all;
}

void Optimizer::add_param_group(const OptimizerParamGroup& group) {
  std::set<const TensorImpl*> seen;
  for (const Tensor& parameter : all_parameters()) seen.insert(&any_impl_of(parameter));
  for (const Tensor& parameter : group.params()) {
    WEFT_CHECK_AS(
        ValueError, parameter.is_leaf(),
        "an optimiser cannot update a tensor that was computed from others. Use detach().");
    WEFT_CHECK_AS(ValueError, seen.insert(&any_impl_of(parameter)).second,
                  "a parameter of shape {} is given to the optimiser twice", parameter.sizes());
  }
  const OptimizerOptions& defaults = *defaults_;
  const OptimizerOptions& options = group.has_options() ? group.options() : defaults;
  WEFT_CHECK_AS(TypeError, typeid(options) == typeid(defaults),
                "a group has the options of another kind of optimiser");
  groups_.emplace_back(group.params(), options.clone());
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): overriders have libtorch's signature
Tensor Optimizer::step(LossClosure closure) {
  Tensor loss;
  if (closure) {
    const AutoGradMode tracked(true);
    loss = closure();
  }
  const NoGradGuard no_grad;
  run_as_one_op([&] {
    std::vector<State>& states = *states_;
    add_to_journal({.undo = [weak = std::weak_ptr(states_), before = states] {
      if (const auto alive = weak.lock()) *alive = before;
    }});
    size_t number = 0;
    for (const OptimizerParamGroup& group : groups_) {
      states.resize(std::max(states.size(), number + group.params().size()));
      for (const Tensor& parameter : group.params()) {
        State& state = states[number++];
        if (!parameter.grad().defined()) continue;
        count_up(state.step, *state.counted, parameter.device());
        update(parameter, group.options(), state);
      }
    }
  });
  return loss;
}

void Optimizer::update(const Tensor& /*parameter*/, const OptimizerOptions& /*options*/,
                       State& /*state*/) {
  WEFT_FAIL("step: the optimiser's class overrides neither step() nor update()");
}

Optimizer::State& Optimizer::joint_state() {
  states_->resize(std::max<size_t>(states_->size(), 1));
  return states_->front();
}

void Optimizer::zero_grad(bool set_to_none) const {
  for (const OptimizerParamGroup& group : groups_) nn::clear_gradients(group.params(), set_to_none);
}

// The counts are copied, so any failure that would take a step back must show first.
TensorMap Optimizer::state_dict() const {
  evaluate({}, "an optimiser's state_dict()");
  TensorMap all;
  for (size_t k = 0; k < groups_.size(); ++k)
    groups_[k].options().visit([&](const char* name, double& number) {
      all.insert(option_name(k, name), tensor(number, kFloat64));
    });
  for (size_t k = 0; k < states_->size(); ++k) {
    const State& state = (*states_)[k];
    const int64_t step = state.counted->defined() ? state.counted->item<int64_t>() : state.step;
    if (step == 0) continue;
    all.insert(fmt::format("state.{}.step", k), tensor(step));
    for (const auto& [name, values] : state.tensors)
      all.insert(fmt::format("state.{}.{}", k, name), values);
  }
  return all;
}

void Optimizer::load_state_dict(const TensorMap& state) {
  std::set<std::string> taken;
  std::vector<std::unique_ptr<OptimizerOptions>> options;
  for (size_t k = 0; k < groups_.size(); ++k) {
    options.emplace_back(groups_[k].options().clone())
        ->visit([&](const char* option, double& number) {
          const std::string& name = *taken.insert(option_name(k, option)).first;
          WEFT_CHECK(state.contains(name),
                     "load_state_dict: there is no {}, so the state is of another optimiser", name);
          number = state[name].item<double>();
        });
  }
  const std::vector<Tensor> parameters = all_parameters();
  std::vector<State> states(parameters.size());
  for (const auto& [name, values] : state) {
    if (taken.contains(name)) continue;
    const auto parts = split_state_name(name);
    WEFT_CHECK(parts && parts->first < parameters.size(),
               "load_state_dict: an optimiser of {} parameters has no {}", parameters.size(), name);
    const Tensor& parameter = parameters[parts->first];
    if (parts->second == "step") {
      states[parts->first].step = std::max<int64_t>(values.item<int64_t>(), 0);
      continue;
    }
    WEFT_CHECK(has_joint_state() || values.sizes() == parameter.sizes(),
               "load_state_dict: {} has shape {}, but its parameter {}", name, values.sizes(),
               parameter.sizes());
    states[parts->first].tensors.insert(
        parts->second,
        values.detach().to(parameter.device(),
                           has_joint_state() ? values.scalar_type() : parameter.scalar_type(),
                           false, true));
  }
  for (size_t k = 0; k < groups_.size(); ++k) groups_[k].set_options(std::move(options[k]));
  *states_ = std::move(states);
}

}  // namespace weft::optim
