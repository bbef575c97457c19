// The optimisers that libtorch has.
#include "frontend/optim/more_rules.h"
#include "runtime/trace/capturing.h"
#include "support/check.h"
#include "weft/functions.h"
#include "weft/optim.h"

namespace weft::optim {
namespace {

void visit_flag(const OptimizerOptions::Visit& each, const char* name, bool& flag) {
  double number = flag ? 1 : 0;
  each(name, number);
  flag = number != 0;
}

std::unique_ptr<OptimizerOptions> checked(const OptimizerOptions& given) {
  std::unique_ptr<OptimizerOptions> options = given.clone();
  options->visit([](const char* name, double& number) { nn::check_option(name, number); });
  return options;
}

class Store final : public nn::OptimizerStore {
 public:
  Store(const OptimizerOptions& options, TensorMap& tensors) : tensors_(tensors) {
    options.clone()->visit([&](const char* name, double& number) { options_[name] = number; });
  }
  double option(const std::string& name) const override { return options_.at(name); }
  Tensor state(const std::string& name, const std::function<Tensor()>& initial) override {
    return tensors_.contains(name) ? tensors_[name] : tensors_.insert(name, initial());
  }

 private:
  std::map<std::string, double> options_{{"maximize", 0}};  // Only Python has that option.
  TensorMap& tensors_;
};

}  // namespace

void SGDOptions::visit(const Visit& each) {
  each("lr", lr());
  each("momentum", momentum());
  each("dampening", dampening());
  each("weight_decay", weight_decay());
  visit_flag(each, "nesterov", nesterov());
}

SGD::SGD(const std::vector<OptimizerParamGroup>& groups, const SGDOptions& defaults)
    : Optimizer(groups, checked(defaults)) {
  if (defaults.nesterov()) nn::check_nesterov(defaults.momentum(), defaults.dampening());
}

void SGD::update(const Tensor& parameter, const OptimizerOptions& options, State& state) {
  constexpr const char* kName = "momentum_buffer";
  const auto& own = dynamic_cast<const SGDOptions&>(options);
  const bool is_first = own.momentum() != 0 && !state.tensors.contains(kName);
  if (is_first) state.tensors.insert(kName, empty_like(parameter.grad()));
  const Tensor* velocity = state.tensors.find(kName);
  nn::sgd_update(parameter, parameter.grad(), velocity != nullptr ? *velocity : Tensor(), is_first,
                 own.lr(), own.momentum(), own.dampening(), own.weight_decay(), own.nesterov());
}

template <bool kDecoupled>
void BasicAdamOptions<kDecoupled>::visit(const OptimizerOptions::Visit& each) {
  each("lr", lr());
  each("betas.0", std::get<0>(betas()));
  each("betas.1", std::get<1>(betas()));
  each("eps", eps());
  each("weight_decay", weight_decay());
  visit_flag(each, "amsgrad", amsgrad());
}

template <bool kDecoupled>
BasicAdam<kDecoupled>::BasicAdam(const std::vector<OptimizerParamGroup>& groups,
                                 const Options& defaults)
    : Optimizer(groups, checked(defaults)) {}

template <bool kDecoupled>
void BasicAdam<kDecoupled>::update(const Tensor& parameter, const OptimizerOptions& options,
                                   State& state) {
  const auto& own = dynamic_cast<const Options&>(options);
  const auto moment = [&](const char* name) {
    return state.tensors.contains(name) ? state.tensors[name]
                                        : state.tensors.insert(name, zeros_like(parameter));
  };
  const auto [beta1, beta2] = own.betas();
  nn::adam_update(parameter, parameter.grad(),
                  {moment("exp_avg"), moment("exp_avg_sq"),
                   own.amsgrad() ? moment("max_exp_avg_sq") : Tensor()},
                  is_capturing() ? Operand(*state.counted) : state.step, own.lr(), beta1, beta2,
                  own.eps(), own.weight_decay(), kDecoupled);
}

template struct BasicAdamOptions<false>;
template struct BasicAdamOptions<true>;
template class BasicAdam<false>;
template class BasicAdam<true>;

void AdagradOptions::visit(const Visit& each) {
  each("lr", lr());
  each("lr_decay", lr_decay());
  each("weight_decay", weight_decay());
  each("initial_accumulator_value", initial_accumulator_value());
  each("eps", eps());
}

Adagrad::Adagrad(const std::vector<OptimizerParamGroup>& groups, const AdagradOptions& defaults)
    : Optimizer(groups, checked(defaults)) {}

void Adagrad::update(const Tensor& parameter, const OptimizerOptions& options, State& state) {
  Store store(options, state.tensors);
  nn::update_by_name("Adagrad", parameter, parameter.grad(), state.step, store);
}

void RMSpropOptions::visit(const Visit& each) {
  each("lr", lr());
  each("alpha", alpha());
  each("eps", eps());
  each("weight_decay", weight_decay());
  each("momentum", momentum());
  visit_flag(each, "centered", centered());
}

RMSprop::RMSprop(const std::vector<OptimizerParamGroup>& groups, const RMSpropOptions& defaults)
    : Optimizer(groups, checked(defaults)) {}

void RMSprop::update(const Tensor& parameter, const OptimizerOptions& options, State& state) {
  Store store(options, state.tensors);
  nn::update_by_name("RMSprop", parameter, parameter.grad(), state.step, store);
}

void LBFGSOptions::visit(const Visit& each) {
  each("lr", lr());
  each("tolerance_grad", tolerance_grad());
  each("tolerance_change", tolerance_change());
  const auto visit_count = [&](const char* name, int64_t count) {
    auto number = static_cast<double>(count);
    each(name, number);
    return Scalar(number).toLong();
  };
  max_iter(visit_count("max_iter", max_iter()));
  history_size(visit_count("history_size", history_size()));
  const int64_t usual = max_iter() * 5 / 4;
  if (const int64_t count = visit_count("max_eval", max_eval().value_or(usual));
      max_eval() || count != usual)
    max_eval(count);
  WEFT_CHECK_AS(ValueError, line_search_fn().value_or("strong_wolfe") == "strong_wolfe",
                "LBFGS: the only line search is strong_wolfe");
  bool searches = line_search_fn().has_value();
  visit_flag(each, "line_search_fn", searches);
  line_search_fn(searches ? std::optional<std::string>("strong_wolfe") : std::nullopt);
}

LBFGS::LBFGS(const std::vector<OptimizerParamGroup>& groups, const LBFGSOptions& defaults)
    : Optimizer(groups, checked(defaults)) {}

Tensor LBFGS::step(LossClosure closure) {
  WEFT_CHECK(param_groups().size() == 1, "LBFGS: all parameters must be in one group");
  Store store(param_groups()[0].options(), joint_state().tensors);
  ++joint_state().step;
  return nn::lbfgs_step(all_parameters(), store, closure);
}

}  // namespace weft::optim
