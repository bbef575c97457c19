// Modules that hold others in order, under the names "0", "1" and so on.
#pragma once
#include "weft/nn/any.h"

#pragma GCC visibility push(default)
namespace weft::nn {

class ModuleListImpl : public Module {
 public:
  /// Each is a holder, a `shared_ptr` or a module.
  template <typename... Modules>
  explicit ModuleListImpl(const Modules&... modules) {
    (push_back(modules), ...);
  }

  void push_back(const auto& module) { add(std::to_string(size()), shared(module)); }
  void extend(const auto& modules) {
    for (const auto& module : modules) push_back(module);
  }

  Pointer clone(const std::optional<Device>& device = {}) const override;

  size_t size() const { return items_.size(); }
  bool is_empty() const { return items_.empty(); }
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }
  const Pointer& operator[](size_t position) const { return ptr(position); }
  const Pointer& ptr(size_t position) const {
    if (position >= size())
      throw IndexError("there is no module " + std::to_string(position) + " among " +
                       std::to_string(size()));
    return items_[position];
  }
  template <typename Impl>
  std::shared_ptr<Impl> ptr(size_t position) const {
    auto module = std::dynamic_pointer_cast<Impl>(ptr(position));
    if (!module)
      throw TypeError("module " + std::to_string(position) + " is a " + ptr(position)->name());
    return module;
  }
  template <typename Impl>
  Impl& at(size_t position) const {
    return *ptr<Impl>(position);
  }

 protected:
  template <typename Given>
  static auto shared(const Given& module) {
    if constexpr (std::derived_from<Given, Module>) {
      return std::make_shared<Given>(module);
    } else if constexpr (requires { module.ptr(); }) {
      return module.ptr();
    } else {
      return module;
    }
  }
  void add(const std::string& name, const Pointer& module) {
    items_.push_back(register_module(name, module));
  }

 private:
  std::vector<Pointer> items_;
};
WEFT_MODULE(ModuleList);

/// Its first module gets the arguments, and each other the result of the one before.
class SequentialImpl : public ModuleListImpl {
 public:
  template <typename... Modules>
  explicit SequentialImpl(const Modules&... modules) {
    (push_back(modules), ...);
  }

  void push_back(const auto& module) { push_back(std::to_string(size()), module); }
  void push_back(const std::string& name, const auto& module) {
    AnyModule step(module);
    add(name, step.ptr());
    steps_.push_back(std::move(step));
  }
  void extend(const auto& modules) {
    for (const auto& module : modules) push_back(module);
  }
  void extend(const SequentialImpl& other) {
    for (size_t k = 0, count = other.size(); k < count; ++k) {
      add(std::to_string(size()), other[k]);
      steps_.push_back(other.steps_[k]);
    }
  }

  Pointer clone(const std::optional<Device>& device = {}) const override;

  template <typename Result = Tensor, typename... Inputs>
  Result forward(const Inputs&... inputs) const {
    AnyModule::Arguments values{std::any(inputs)...};
    for (const AnyModule& step : steps_) values = {step.any_forward(values)};
    return AnyModule::value_of<Result>(values.at(0));
  }

 private:
  std::vector<AnyModule> steps_;
};
WEFT_MODULE(Sequential);

class ModuleDictImpl : public Module {
 public:
  using Items = std::vector<std::pair<std::string, Pointer>>;
  explicit ModuleDictImpl(const Items& modules = {}) { update(modules); }

  void update(const Items& modules) {
    for (const auto& [name, module] : modules)
      contains(name) ? replace_module(name, module) : register_module(name, module);
  }
  Pointer clone(const std::optional<Device>& device = {}) const override;
  bool contains(const std::string& name) const { return named_children().contains(name); }
  size_t size() const { return children().size(); }
  std::vector<std::string> keys() const { return named_children().keys(); }
  std::vector<Pointer> values() const { return children(); }
  Pointer operator[](const std::string& name) const { return named_children()[name]; }
  template <typename Impl>
  Impl& at(const std::string& name) const {
    return dynamic_cast<Impl&>(*(*this)[name]);
  }
};
WEFT_MODULE(ModuleDict);

class ParameterListImpl : public Module {
 public:
  template <typename... Tensors>
  explicit ParameterListImpl(const Tensors&... tensors) {
    (append(tensors), ...);
  }

  void append(const Tensor& tensor) {
    register_parameter(std::to_string(size()), tensor, tensor.requires_grad());
  }
  Pointer clone(const std::optional<Device>& device = {}) const override;
  size_t size() const { return named_parameters(false).size(); }
  Tensor at(size_t position) const { return named_parameters(false)[std::to_string(position)]; }
  Tensor operator[](size_t position) const { return at(position); }
};
WEFT_MODULE(ParameterList);

/// A function as a module. Any further arguments are passed to it after the tensor.
class FunctionalImpl : public Module {
 public:
  using Function = std::function<Tensor(const Tensor&)>;
  explicit FunctionalImpl(Function function) : function_(std::move(function)) {}
  template <typename... Arguments>
    requires(sizeof...(Arguments) > 0)
  explicit FunctionalImpl(auto function, Arguments... arguments)
      : function_([=](const Tensor& x) { return function(x, arguments...); }) {}

  Tensor forward(const Tensor& x) const { return function_(x); }
  WEFT_DETAIL_CLONED_FROM(function_)

 private:
  Function function_;
};
WEFT_MODULE(Functional);

}  // namespace weft::nn
#pragma GCC visibility pop
