// A module as a function of its parameters.
#include <absl/cleanup/cleanup.h>

#include <ranges>

#include "frontend/tensor/tensor_impl.h"
#include "weft/func.h"
#include "weft/functions.h"

namespace weft {
namespace {

// A module has handles to its tensors in members of any name, so it is the tensor behind them that
// changes. Each keeps its gradient and its object in another language.
void exchange_contents(const Tensor& a, const Tensor& b) {
  TensorImpl& first = any_impl_of(a);
  TensorImpl& second = any_impl_of(b);
  std::swap(first, second);
  std::swap(first.grad, second.grad);
  std::swap(first.binding, second.binding);
}

TensorMap stacked(const std::vector<nn::Module::Pointer>& modules,
                  TensorMap (nn::Module::*members_of)(bool) const) {
  std::vector<TensorMap> all;
  all.reserve(modules.size());
  for (const nn::Module::Pointer& module : modules) {
    all.push_back(std::invoke(members_of, module, true));
    WEFT_CHECK(all.back().keys() == all[0].keys(),
               "stack_module_state: the modules do not have the same members");
  }
  TensorMap result;
  for (const auto& [name, first] : all[0]) {
    std::vector<Tensor> tensors;
    tensors.reserve(all.size());
    for (const TensorMap& members : all) tensors.push_back(members[name].detach());
    result.insert(name, stack(tensors).requires_grad_(first.requires_grad()));
  }
  return result;
}

}  // namespace

// Each becomes a view of its replacement, so that a write to it lands there.
void detail::with_members(nn::Module& module, const TensorMap& members,
                          const std::function<void()>& call) {
  const TensorMap parameters = module.named_parameters();
  const TensorMap buffers = module.named_buffers();
  std::vector<std::pair<Tensor, Tensor>> exchanged;
  const absl::Cleanup restore = [&] {
    for (const auto& [own, other] : exchanged | std::views::reverse) exchange_contents(own, other);
  };
  for (const auto& [name, given] : members) {
    const Tensor* own = parameters.contains(name) ? parameters.find(name) : buffers.find(name);
    WEFT_CHECK(own != nullptr, "functional_call: the module has no parameter or buffer '{}'", name);
    if (own->is_same(given)) continue;
    const AutoGradMode tracked(true);
    exchanged.emplace_back(*own, make_view(given, layout_of(given), given.scalar_type(),
                                           [](const Variable& all) { return all; }));
    exchange_contents(*own, exchanged.back().second);
  }
  call();
}

std::pair<TensorMap, TensorMap> func::stack_module_state(
    const std::vector<nn::Module::Pointer>& modules) {
  WEFT_CHECK(!modules.empty(), "stack_module_state: there are no modules");
  for (const nn::Module::Pointer& module : modules) {
    WEFT_CHECK(module->is_training() == modules[0]->is_training(),
               "stack_module_state: some of the modules are training, and some are not");
  }
  return {stacked(modules, &nn::Module::named_parameters),
          stacked(modules, &nn::Module::named_buffers)};
}

}  // namespace weft
