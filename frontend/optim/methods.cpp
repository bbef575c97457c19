// SGD, Adam and AdamW.
#include "frontend/optim/rules.h"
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
                  state.step, own.lr(), beta1, beta2, own.eps(), own.weight_decay(), kDecoupled);
}

template struct BasicAdamOptions<false>;
template struct BasicAdamOptions<true>;
template class BasicAdam<false>;
template class BasicAdam<true>;

}  // namespace weft::optim
