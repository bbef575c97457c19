#include "weft/nn/module.h"

#include <cxxabi.h>

#include "frontend/nn/rules.h"
#include "frontend/tensor/tensor_impl.h"
#include "weft/autograd.h"

namespace weft::nn {
namespace {

void convert(const Module& module, std::optional<Device> device, std::optional<ScalarType> dtype,
             bool non_blocking) {
  WEFT_CHECK(is_inexact(dtype.value_or(kFloat32)), "to: a module's parameters cannot become {}",
             *dtype);
  for (const Module::Pointer& child : module.children()) {
    if (device && dtype) {
      child->to(*device, *dtype, non_blocking);
    } else if (device) {
      child->to(*device, non_blocking);
    } else if (dtype) {
      child->to(*dtype, non_blocking);
    }
  }
  const NoGradGuard no_grad;
  std::vector<Tensor> tensors = module.parameters(false);
  for (const Tensor& buffer : module.buffers(false)) tensors.push_back(buffer);
  for (const Tensor& tensor : tensors) {
    const std::optional<ScalarType> own = is_inexact(tensor.scalar_type()) ? dtype : std::nullopt;
    tensor.set_data(tensor.detach().to(device, own, non_blocking));
    if (tensor.grad().defined())
      tensor.mutable_grad() = tensor.grad().to(device, own, non_blocking);
  }
}

}  // namespace

std::string Module::name() const {
  if (!name_.empty()) return name_;
  const char* mangled = typeid(*this).name();
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), std::free);
  return plain ? plain.get() : mangled;
}

void Module::check_new_name(const std::string& name) const {
  WEFT_CHECK(!name.empty() && name.find('.') == std::string::npos,
             "cannot register '{}': a name cannot be empty or have a dot", name);
  WEFT_CHECK(!parameters_.contains(name) && !buffers_.contains(name) && !children_.contains(name),
             "cannot register '{}': {} has that name already", name, this->name());
}

Tensor& Module::register_parameter(const std::string& name, Tensor tensor, bool requires_grad) {
  check_new_name(name);
  if (tensor.defined()) tensor.requires_grad_(requires_grad);
  return parameters_.insert(name, std::move(tensor));
}

Tensor& Module::register_buffer(const std::string& name, Tensor tensor) {
  check_new_name(name);
  return buffers_.insert(name, std::move(tensor));
}

void Module::add_child(const std::string& name, Pointer module, bool replaces) {
  WEFT_CHECK(module != nullptr, "cannot register '{}': the module is null", name);
  module->apply([&](const Module& below) {
    WEFT_CHECK(&below != this, "cannot register '{}': the module would hold itself", name);
  });
  if (replaces) {
    children_[name] = std::move(module);
    return;
  }
  check_new_name(name);
  children_.insert(name, std::move(module));
}

void Module::walk(const std::string& prefix, bool recurse, const Visit& visit) const {
  visit(prefix, *this);
  if (!recurse) return;
  for (const auto& [name, child] : children_) child->walk(prefix + name + ".", true, visit);
}

TensorMap Module::collect(std::initializer_list<TensorMap Module::*> kinds, bool recurse) const {
  TensorMap all;
  walk("", recurse, [&](const std::string& prefix, const Module& module) {
    for (const auto kind : kinds) {
      for (const auto& [name, tensor] : module.*kind) {
        if (tensor.defined()) all.insert(prefix + name, tensor);
      }
    }
  });
  return all;
}

TensorMap Module::named_parameters(bool recurse) const {
  return collect({&Module::parameters_}, recurse);
}
TensorMap Module::named_buffers(bool recurse) const {
  return collect({&Module::buffers_}, recurse);
}
TensorMap Module::state_dict() const {
  return collect({&Module::parameters_, &Module::buffers_}, true);
}
std::vector<Tensor> Module::parameters(bool recurse) const {
  return distinct(named_parameters(recurse));
}
std::vector<Tensor> Module::buffers(bool recurse) const { return distinct(named_buffers(recurse)); }

OrderedDict<std::string, Module::Pointer> Module::named_modules(const std::string& prefix,
                                                                bool include_self) const {
  OrderedDict<std::string, Pointer> all;
  if (include_self) {
    const Pointer self = std::const_pointer_cast<Module>(weak_from_this().lock());
    WEFT_CHECK(self,
               "modules: no shared_ptr owns {}, so it cannot be listed. Pass include_self = false.",
               name());
    all.insert(prefix, self);
  }
  for (const auto& [name, child] : children_) {
    for (const auto& [path, module] :
         child->named_modules(prefix.empty() ? name : fmt::format("{}.{}", prefix, name)))
      all.insert(path, module);
  }
  return all;
}

void Module::apply(const std::function<void(Module&)>& visit) {
  visit(*this);
  for (const auto& child : children_) child.value()->apply(visit);
}

void Module::train(bool on) {
  is_training_ = on;
  for (const auto& child : children_) child.value()->train(on);
}

void Module::zero_grad(bool set_to_none) {
  for (const auto& child : children_) child.value()->zero_grad(set_to_none);
  clear_gradients(parameters(false), set_to_none);
}

void Module::to(Device device, ScalarType dtype, bool non_blocking) {
  convert(*this, device, dtype, non_blocking);
}
void Module::to(Device device, bool non_blocking) { convert(*this, device, {}, non_blocking); }
void Module::to(ScalarType dtype, bool non_blocking) { convert(*this, {}, dtype, non_blocking); }

// NOLINTNEXTLINE(readability-make-member-function-const): it writes to the tensors
void Module::load_state_dict(const TensorMap& state, bool strict) {
  copy_state(state_dict(), state, strict);
}

Module::Pointer Module::clone(const std::optional<Device>& /*device*/) const {
  WEFT_FAIL("clone: {} does not derive from Cloneable. Make another, and call load_state_dict().",
            name());
}

void Module::copy_state_from(const Module& original, const std::optional<Device>& device) {
  const TensorMap own = state_dict();
  for (const auto& [name, tensor] : original.state_dict()) {
    WEFT_CHECK(own.contains(name), "clone: reset() does not register {}", name);
    own[name].set_data(tensor.detach().to(device, std::nullopt, false, true));
    if (own[name].is_leaf()) own[name].requires_grad_(tensor.requires_grad() && tensor.is_leaf());
  }
  train(original.is_training());
}

void Module::save(serialize::OutputArchive& archive) const {
  for (const auto& [name, tensor] : state_dict()) archive.write(name, tensor);
}

void Module::load(serialize::InputArchive& archive) {
  TensorMap own;
  for (const std::string& name : state_dict().keys()) {
    if (const Tensor* found = archive.tensors().find(name)) own.insert(name, *found);
  }
  load_state_dict(own);
}

}  // namespace weft::nn
