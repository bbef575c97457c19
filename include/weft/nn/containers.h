// Modules that hold others in order, under the names "0", "1" and so on.
#pragma once
#include "weft/nn/module.h"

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

/// Passes one tensor through its modules.
class SequentialImpl : public ModuleListImpl {
 public:
  template <typename... Modules>
  explicit SequentialImpl(const Modules&... modules) {
    (push_back(modules), ...);
  }

  void push_back(const auto& module) { push_back(std::to_string(size()), module); }
  void push_back(const std::string& name, const auto& module) {
    const auto layer = shared(module);
    add(name, layer);
    steps_.emplace_back([layer](const Tensor& x) -> Tensor { return layer->forward(x); });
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

  Tensor forward(Tensor x) const {
    for (const auto& step : steps_) x = step(x);
    return x;
  }

 private:
  std::vector<std::function<Tensor(const Tensor&)>> steps_;
};
WEFT_MODULE(Sequential);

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

 private:
  Function function_;
};
WEFT_MODULE(Functional);

}  // namespace weft::nn
#pragma GCC visibility pop
