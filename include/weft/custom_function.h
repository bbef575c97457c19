// Functions with a derivative of the user's own.
//
//     struct Cube : autograd::Function<Cube> {
//       static Tensor forward(AutogradContext* ctx, const Tensor& x) {
//         ctx->save_for_backward({x});
//         return x * x * x;
//       }
//       static variable_list backward(AutogradContext* ctx, variable_list grads) {
//         return {3 * ctx->get_saved_variables()[0].square() * grads[0]};
//       }
//     };
//     Tensor y = Cube::apply(x);
//
// Both halves record ordinary ops, so they fuse with what surrounds them.
#pragma once
#include <any>
#include <map>
#include <string>

#include "weft/autograd.h"

namespace weft::detail {
class CustomCall;
}

#pragma GCC visibility push(default)
namespace weft {

namespace autograd {

/// What `forward` leaves for `backward`: a number, a tensor, text, a dtype, a device or a list.
class SavedValue : public Scalar {
 public:
  using Scalar::Scalar;
  SavedValue() = default;
  SavedValue(const Scalar& number) : Scalar(number) {}
  SavedValue(Tensor tensor) : other_(std::move(tensor)) {}
  SavedValue(std::string text) : other_(std::move(text)) {}
  SavedValue(const char* text) : other_(std::string(text)) {}
  SavedValue(ScalarType dtype) : other_(dtype) {}
  SavedValue(Device device) : other_(device) {}
  SavedValue(IntArrayRef numbers) : other_(numbers.vec()) {}
  template <typename T>
  SavedValue(std::vector<T> items) : other_(std::move(items)) {}

  Scalar toScalar() const { return static_cast<const Scalar&>(*this); }
  /// Undefined if it is something else. The others then throw.
  const Tensor& toTensor() const {
    static const Tensor undefined;
    return isTensor() ? held<Tensor>() : undefined;
  }
  bool isTensor() const { return std::any_cast<Tensor>(&other_) != nullptr; }
  const std::string& toStringRef() const { return held<std::string>(); }
  ScalarType toScalarType() const { return held<ScalarType>(); }
  Device toDevice() const { return held<Device>(); }
  std::vector<int64_t> toIntVector() const { return held<std::vector<int64_t>>(); }
  std::vector<double> toDoubleVector() const { return held<std::vector<double>>(); }
  std::vector<Tensor> toTensorVector() const { return held<std::vector<Tensor>>(); }

 private:
  template <typename T>
  const T& held() const {
    const T* value = std::any_cast<T>(&other_);
    if (value == nullptr) throw TypeError("saved_data: the value is of another type");
    return *value;
  }

  std::any other_;
};

class AutogradContext {
 public:
  std::map<std::string, SavedValue> saved_data;

  /// `backward` gets these with the values that they have when `forward` returns.
  void save_for_backward(variable_list tensors) { saved_ = std::move(tensors); }
  const variable_list& get_saved_variables() const { return saved_; }
  /// Declares the arguments that `forward` changed in place, and returns.
  void mark_dirty(variable_list arguments) { dirty_ = std::move(arguments); }
  void mark_non_differentiable(variable_list outputs) { non_differentiable_ = std::move(outputs); }
  /// Whether an unused output's gradient is zeros, as by default, or an undefined tensor.
  void set_materialize_grads(bool materialize) { materializes_ = materialize; }
  /// `position` counts the arguments that are tensors.
  bool needs_input_grad(size_t position) const { return needs_grad_.at(position); }

 private:
  friend class detail::CustomCall;
  variable_list saved_, dirty_, non_differentiable_;
  std::vector<bool> needs_grad_;
  bool materializes_ = true;
};

}  // namespace autograd

namespace detail {

using CustomDerivative =
    std::function<autograd::variable_list(autograd::AutogradContext*, autograd::variable_list)>;

/// `arguments` has an undefined tensor for each that is no tensor, and so may `backward`'s result.
autograd::variable_list apply_custom(
    const std::string& name, const autograd::variable_list& arguments,
    const std::function<autograd::variable_list(autograd::AutogradContext*)>& forward,
    CustomDerivative backward, CustomDerivative jvp = nullptr);

}  // namespace detail

namespace autograd {

/// `T::forward` returns a tensor or a `variable_list`. `T::backward` gets a gradient for each of
/// those, and returns one for each argument of `forward`: undefined where there is none. Forward
/// mode uses `T::jvp`, which goes the other way, or else works the tangents out from `backward`.
template <typename T>
struct Function {
  template <typename... Arguments>
  static auto apply(Arguments&&... arguments) {
    variable_list tensors;
    (collect(tensors, arguments), ...);
    detail::CustomDerivative jvp;
    if constexpr (requires { jvp = T::jvp; }) jvp = T::jvp;
    variable_list outputs = detail::apply_custom(
        "CppNode", tensors,
        [&](AutogradContext* ctx) {
          return variable_list{T::forward(ctx, std::forward<Arguments>(arguments)...)};
        },
        T::backward, std::move(jvp));
    if constexpr (std::is_same_v<decltype(T::forward(nullptr,
                                                     std::forward<Arguments>(arguments)...)),
                                 Tensor>) {
      return Tensor(outputs[0]);
    } else {
      return outputs;
    }
  }

 private:
  friend T;
  Function() = default;

  template <typename Argument>
  static void collect(variable_list& tensors, const Argument& argument) {
    if constexpr (std::is_convertible_v<Argument, TensorList>) {
      for (const Tensor& tensor : TensorList(argument)) tensors.push_back(tensor);
    } else {
      tensors.emplace_back();
    }
  }
};

}  // namespace autograd
}  // namespace weft
#pragma GCC visibility pop
