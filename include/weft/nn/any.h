// A module of any class, whose `forward` is checked when it is called.
#pragma once
#include <any>

#include "weft/nn/module.h"

#pragma GCC visibility push(default)
namespace weft::nn {

class AnyModule {
 public:
  AnyModule() = default;
  template <std::derived_from<Module> Impl>
  explicit AnyModule(const std::shared_ptr<Impl>& module)
      : module_(module), forward_([](Module& own, const Arguments& given) {
          return call(dynamic_cast<Impl&>(own), given);
        }) {}
  template <typename Impl>
  explicit AnyModule(const ModuleHolder<Impl>& holder) : AnyModule(holder.ptr()) {}
  template <std::derived_from<Module> Impl>
  explicit AnyModule(Impl module) : AnyModule(std::make_shared<Impl>(std::move(module))) {}

  bool is_empty() const { return module_ == nullptr; }
  const std::shared_ptr<Module>& ptr() const { return module_; }
  AnyModule clone(const std::optional<Device>& device = {}) const {
    AnyModule copy = *this;
    if (!is_empty()) copy.module_ = module_->clone(device);
    return copy;
  }
  template <typename Class>
  auto& get() const {
    auto* module = is_empty() ? nullptr : module_->as<Class>();
    if (module == nullptr) throw TypeError("get: the module is of another class");
    return *module;
  }

  template <typename Result = Tensor, typename... Inputs>
  Result forward(const Inputs&... inputs) const {
    return value_of<Result>(any_forward({std::any(inputs)...}));
  }

  using Arguments = std::vector<std::any>;
  std::any any_forward(const Arguments& given) const {
    if (is_empty()) throw Error("forward: the AnyModule is empty");
    return forward_(*module_, given);
  }

  template <typename T>
  static T value_of(const std::any& held) {
    const T* value = std::any_cast<T>(&held);
    if (value == nullptr)
      throw TypeError("forward: an argument or a result is of another type than was asked for");
    return *value;
  }

 private:
  template <typename Impl>
  static std::any call(Impl& module, const Arguments& given) {
    if constexpr (requires(Tensor x) { module.forward(x); }) {
      if (given.size() == 1 && given[0].type() == typeid(Tensor)) {
        auto input = value_of<Tensor>(given[0]);
        return module.forward(input);
      }
    }
    if constexpr (requires { &Impl::forward; }) {
      return gather(module, given, parameters_of(&Impl::forward));
    } else {
      throw TypeError("forward: that of " + module.name() + " takes only one tensor here");
    }
  }

  template <typename... Types>
  struct List {};
  template <typename Class, typename Result, typename... Types>
  static List<std::decay_t<Types>...> parameters_of(Result (Class::*)(Types...)) {
    return {};
  }
  template <typename Class, typename Result, typename... Types>
  static List<std::decay_t<Types>...> parameters_of(Result (Class::*)(Types...) const) {
    return {};
  }

  // It takes the arguments one by one. The parameters that are left must have defaults.
  template <typename... Left, typename... Taken>
  static std::any gather(auto& module, const Arguments& given, List<Left...> /*left*/,
                         Taken&&... taken) {
    if constexpr (requires { module.forward(taken...); }) {
      if (given.size() == sizeof...(Taken)) return module.forward(taken...);
    }
    if constexpr (sizeof...(Left) > 0) {
      const auto take = [&]<typename Next, typename... Rest>(List<Next, Rest...>) {
        return gather(module, given, List<Rest...>(), taken...,
                      value_of<Next>(given[sizeof...(Taken)]));
      };
      if (given.size() > sizeof...(Taken)) return take(List<Left...>());
    }
    throw TypeError("forward: that of " + module.name() + " does not take " +
                    std::to_string(given.size()) + " arguments");
  }

  std::shared_ptr<Module> module_;
  std::any (*forward_)(Module&, const Arguments&) = nullptr;
};

}  // namespace weft::nn
#pragma GCC visibility pop
