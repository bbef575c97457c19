#include "weft/nn/containers.h"

namespace weft::nn {

Module::Pointer ModuleListImpl::clone(const std::optional<Device>& device) const {
  const auto copy = std::make_shared<ModuleListImpl>();
  for (const Pointer& module : items_) copy->push_back(module->clone(device));
  return cloned_into(copy, device);
}

Module::Pointer SequentialImpl::clone(const std::optional<Device>& device) const {
  const auto copy = std::make_shared<SequentialImpl>();
  for (const std::string& name : named_children().keys())
    copy->push_back(name, steps_[copy->size()].clone(device));
  return cloned_into(copy, device);
}

Module::Pointer ModuleDictImpl::clone(const std::optional<Device>& device) const {
  const auto copy = std::make_shared<ModuleDictImpl>();
  for (const auto& item : named_children())
    copy->register_module(item.key(), item.value()->clone(device));
  return cloned_into(copy, device);
}

Module::Pointer ParameterListImpl::clone(const std::optional<Device>& device) const {
  const auto copy = std::make_shared<ParameterListImpl>();
  for (const auto& item : named_parameters(false)) copy->append(item->detach());
  return cloned_into(copy, device);
}

}  // namespace weft::nn
