#pragma once
#include <filesystem>
#include <functional>
#include <memory>

#include "weft/archive.h"
#include "weft/ordered_dict.h"
#include "weft/tensor.h"

#pragma GCC visibility push(default)
namespace weft {
namespace nn {

template <typename Impl>
class ModuleHolder;

/// A layer or a network: parameters, buffers and other modules, each by name. A subclass registers
/// those in its constructor, and has a `forward` with whatever arguments it needs.
class Module : public std::enable_shared_from_this<Module> {
 public:
  using Pointer = std::shared_ptr<Module>;

  Module() = default;
  explicit Module(std::string name) : name_(std::move(name)) {}
  Module(const Module&) = default;
  Module(Module&&) noexcept = default;
  Module& operator=(const Module&) = default;
  Module& operator=(Module&&) noexcept = default;
  virtual ~Module() = default;

  /// That of its class, unless it was given one.
  std::string name() const;

  /// A name must be new to this module, and have no dot. An undefined tensor is listed nowhere.
  Tensor& register_parameter(const std::string& name, Tensor tensor, bool requires_grad = true);
  Tensor& register_buffer(const std::string& name, Tensor tensor);
  template <std::derived_from<Module> Impl>
  std::shared_ptr<Impl> register_module(const std::string& name, std::shared_ptr<Impl> module) {
    add_child(name, module, false);
    return module;
  }
  template <typename Impl>
  std::shared_ptr<Impl> register_module(const std::string& name, const ModuleHolder<Impl>& module) {
    return register_module(name, module.ptr());
  }
  template <std::derived_from<Module> Impl>
  std::shared_ptr<Impl> replace_module(const std::string& name, std::shared_ptr<Impl> module) {
    add_child(name, module, true);
    return module;
  }
  template <typename Impl>
  std::shared_ptr<Impl> replace_module(const std::string& name, const ModuleHolder<Impl>& module) {
    return replace_module(name, module.ptr());
  }

  /// Those of other modules have names such as `block.0.weight`. A tensor that is registered twice
  /// has both names, but the plain lists have it once.
  TensorMap named_parameters(bool recurse = true) const;
  TensorMap named_buffers(bool recurse = true) const;
  std::vector<Tensor> parameters(bool recurse = true) const;
  std::vector<Tensor> buffers(bool recurse = true) const;
  OrderedDict<std::string, Pointer> named_children() const { return children_; }
  std::vector<Pointer> children() const { return children_.values(); }
  /// To include itself, a module must be owned by a `shared_ptr` or a holder.
  OrderedDict<std::string, Pointer> named_modules(const std::string& prefix = "",
                                                  bool include_self = true) const;
  std::vector<Pointer> modules(bool include_self = true) const {
    return named_modules("", include_self).values();
  }
  /// Visits this module and then all below it.
  void apply(const std::function<void(Module&)>& visit);

  /// Null if it is of another class. It takes the class of a module or of its holder.
  template <typename Class>
  auto* as() {
    if constexpr (std::derived_from<Class, Module>) {
      return dynamic_cast<Class*>(this);
    } else {
      return dynamic_cast<typename Class::ContainedType*>(this);
    }
  }

  // Each of these calls the same on every child, so an override is reached from any parent.
  virtual void train(bool on = true);
  void eval() { train(false); }
  bool is_training() const { return is_training_; }
  virtual void zero_grad(bool set_to_none = true);
  /// Each tensor keeps its identity. Integers and bools keep their dtype.
  virtual void to(Device device, ScalarType dtype, bool non_blocking = false);
  virtual void to(Device device, bool non_blocking = false);
  virtual void to(ScalarType dtype, bool non_blocking = false);

  /// The parameters and buffers, by PyTorch's names for them.
  TensorMap state_dict() const;
  /// Copies values in, converting them. If a shape differs, or if `strict` and a name is on one
  /// side only, it throws and changes nothing.
  void load_state_dict(const TensorMap& state, bool strict = true);

  /// The archive may hold other things too.
  virtual void save(serialize::OutputArchive& archive) const;
  virtual void load(serialize::InputArchive& archive);

  /// A copy with tensors of its own. weft's modules and any `Cloneable` have one; others throw.
  virtual Pointer clone(const std::optional<Device>& device = {}) const;

  /// Its own line when it is printed.
  virtual void pretty_print(std::ostream& out) const;

 protected:
  /// Gives a new module of this one's make the same state.
  Pointer cloned_into(const Pointer& copy, const std::optional<Device>& device) const {
    copy->copy_state_from(*this, device);
    return copy;
  }

 private:
  template <typename Derived>
  friend class Cloneable;
  void copy_state_from(const Module& original, const std::optional<Device>& device);

  using Visit = std::function<void(const std::string& prefix, const Module& module)>;
  void walk(const std::string& prefix, bool recurse, const Visit& visit) const;
  TensorMap collect(std::initializer_list<TensorMap Module::*> kinds, bool recurse) const;
  void check_new_name(const std::string& name) const;
  void add_child(const std::string& name, Pointer module, bool replaces);

  std::string name_;
  TensorMap parameters_, buffers_;
  OrderedDict<std::string, Pointer> children_;
  bool is_training_ = true;
};

std::ostream& operator<<(std::ostream& out, const Module& module);

/// A module whose `reset` makes and registers all that it holds, so that a copy can be made anew.
template <typename Derived>
// NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): libtorch's are public
class Cloneable : public Module {
 public:
  using Module::Module;
  virtual void reset() = 0;

  Pointer clone(const std::optional<Device>& device = {}) const override {
    const auto copy = std::make_shared<Derived>(static_cast<const Derived&>(*this));
    Module& base = *copy;
    base.parameters_ = base.buffers_ = {};
    base.children_ = {};
    static_cast<Cloneable&>(*copy).reset();
    base.copy_state_from(*this, device);
    return copy;
  }
};

/// A shared handle to a module, which it makes from its own arguments. `nullptr` makes an empty
/// one.
template <typename Impl>
class ModuleHolder {
 public:
  using ContainedType = Impl;

  ModuleHolder() : impl_(std::make_shared<Impl>()) {}
  ModuleHolder(std::nullptr_t) {}
  ModuleHolder(std::shared_ptr<Impl> module) : impl_(std::move(module)) {}
  template <typename First, typename... Rest>
    requires(sizeof...(Rest) > 0 || !std::is_convertible_v<First, std::shared_ptr<Impl>>) &&
            (sizeof...(Rest) > 0 || !std::is_base_of_v<ModuleHolder, std::remove_cvref_t<First>>)
  explicit ModuleHolder(First&& first, Rest&&... rest)
      : impl_(std::make_shared<Impl>(std::forward<First>(first), std::forward<Rest>(rest)...)) {}

  bool is_empty() const { return impl_ == nullptr; }
  explicit operator bool() const { return !is_empty(); }
  const std::shared_ptr<Impl>& ptr() const {
    if (is_empty()) throw Error("the module's holder is empty. Assign a module to it first.");
    return impl_;
  }
  Impl* get() const { return ptr().get(); }
  Impl* operator->() const { return get(); }
  Impl& operator*() const { return *get(); }
  template <typename... Arguments>
  decltype(auto) operator()(Arguments&&... arguments) const {
    return get()->forward(std::forward<Arguments>(arguments)...);
  }
  decltype(auto) operator[](size_t position) const { return (*get())[position]; }
  auto operator[](const std::convertible_to<std::string> auto& name) const {
    return (*get())[name];
  }
  friend std::ostream& operator<<(std::ostream& out, const ModuleHolder& holder) {
    return out << static_cast<const Module&>(*holder);
  }

 private:
  std::shared_ptr<Impl> impl_;
};

/// In a module's class: it is cloned by making another from these arguments. A `make_shared` for
/// each class would double the time that these headers take to compile.
#define WEFT_DETAIL_CLONED_FROM(...)                                               \
  Module::Pointer clone(const std::optional<Device>& device = {}) const override { \
    Module* const made = new std::remove_cvref_t<decltype(*this)>(__VA_ARGS__);    \
    return this->cloned_into(Module::Pointer(made), device);                       \
  }

/// Declares `Name`, a holder of the class `NameImpl`.
#define WEFT_MODULE(Name)                                     \
  class Name : public ::weft::nn::ModuleHolder<Name##Impl> {  \
   public:                                                    \
    using ::weft::nn::ModuleHolder<Name##Impl>::ModuleHolder; \
  }

}  // namespace nn

/// A module's `state_dict`, as weft/serialize.h saves and loads any map.
void save(const nn::Module& module, const std::filesystem::path& path);
void load(nn::Module& module, const std::filesystem::path& path);
template <typename Handle>
concept ModuleHandle = requires(const Handle& handle) {
  { *handle } -> std::convertible_to<const nn::Module&>;
};
void save(const ModuleHandle auto& module, const std::filesystem::path& path) {
  save(*module, path);
}
void load(const ModuleHandle auto& module, const std::filesystem::path& path) {
  load(*module, path);
}

}  // namespace weft
#pragma GCC visibility pop
