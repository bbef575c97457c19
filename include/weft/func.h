// Transforms of functions, as in `torch.func`. Each takes a lambda and gives another, and they nest
// in any order. Arguments and results may be tensors within containers (weft/nested.h).
//
//     const auto loss = [&](const TensorMap& weights, const Tensor& x, const Tensor& y) {
//       return mse_loss(func::functional_call(model, weights, x), y);
//     };
//     const TensorMap per_sample = func::vmap(func::grad(loss), {{}, 0, 0})(weights, xs, ys);
//
// The arguments to differentiate by are template arguments: `func::grad<0, 2>(f)`. The default is
// the first. With `func::has_aux`, the function returns a pair, whose second part is handed
// through.
#pragma once
#include <functional>
#include <memory>
#include <string>

#include "weft/autograd.h"
#include "weft/nested.h"
#include "weft/nn/module.h"

namespace weft {
class DualLevel;
}

#pragma GCC visibility push(default)
namespace weft {
namespace func {

/// What a random op does within `vmap`.
enum class Randomness : uint8_t { kError, kSame, kDifferent };

/// For each argument or result, the dim that has the examples, or none if they share it. A single
/// one serves for all.
class BatchDims {
 public:
  BatchDims(int64_t dim) : dims_{dim} {}
  BatchDims(std::initializer_list<std::optional<int64_t>> dims) : dims_(dims) {}
  std::optional<int64_t> of(size_t position, size_t count) const;

 private:
  std::vector<std::optional<int64_t>> dims_;
};

template <bool kHasAux>
struct HasAux {};
inline constexpr HasAux<true> has_aux;

}  // namespace func

namespace detail {

// The transforms on flat lists.
using Tensors = std::vector<Tensor>;
struct MappedTensor {
  Tensor tensor;
  std::optional<int64_t> dim;
};
using MappedTensors = std::vector<MappedTensor>;
using MappedFunction = std::function<MappedTensors(const Tensors&)>;
struct Results {
  Tensors outputs, aux;
};
using DifferentiatedFunction = std::function<Results(const Tensors&)>;
struct Derived {
  Results results;
  /// A Jacobian has one for each output and input, with the inputs changing fastest.
  Tensors derivatives;
};
struct Pulled {
  Results results;
  std::function<Tensors(const Tensors& cotangents, std::optional<bool> create_graph)> pull_back;
};

Tensors vmap(const MappedFunction& function, MappedTensors inputs, func::Randomness randomness,
             std::optional<int64_t> chunk_size);
Derived grad(const DifferentiatedFunction& function, const Tensors& inputs);
Pulled vjp(const DifferentiatedFunction& function, const Tensors& inputs);
Derived jvp(const DifferentiatedFunction& function, const Tensors& inputs, const Tensors& tangents,
            bool strict);
Derived jacrev(const DifferentiatedFunction& function, const Tensors& inputs,
               std::optional<int64_t> chunk_size);
Derived jacfwd(const DifferentiatedFunction& function, const Tensors& inputs,
               func::Randomness randomness);
void with_members(nn::Module& module, const TensorMap& members, const std::function<void()>& call);

// The parts of a tuple or a pair each have a dim of their own.
template <typename T>
MappedTensors with_dims(const T& nest, const func::BatchDims& dims) {
  MappedTensors mapped;
  size_t position = 0;
  const auto add = [&](const auto& part, size_t count) {
    const std::optional<int64_t> dim = dims.of(position++, count);
    for (const Tensor& x : tensors_in(part)) mapped.push_back({x, dim});
  };
  if constexpr (kIsA<T, std::tuple> || kIsA<T, std::pair>) {
    std::apply([&](const auto&... parts) { (add(parts, sizeof...(parts)), ...); }, nest);
  } else {
    add(nest, 1);
  }
  return mapped;
}

/// A call of a function, as a flat one of the arguments at `kPositions`.
template <bool kHasAux, typename Function, typename Arguments, size_t... kPositions>
class Call {
 public:
  Call(Function function, Arguments arguments)
      : function_(std::move(function)), arguments_(std::move(arguments)) {}

  /// The one argument that is differentiated by, or a tuple of them.
  auto chosen() const {
    if constexpr (sizeof...(kPositions) == 1) {
      return std::get<kPositions...>(arguments_);
    } else {
      return std::tuple(std::get<kPositions>(arguments_)...);
    }
  }
  Tensors inputs() const { return tensors_in(chosen()); }

  DifferentiatedFunction flat() {
    return [this](const Tensors& tensors) {
      Arguments arguments = arguments_;
      auto next = tensors.begin();
      ((std::get<kPositions>(arguments) = refilled(std::get<kPositions>(arguments), next)), ...);
      returned_ = std::apply(function_, arguments);
      if constexpr (kHasAux) {
        return Results{tensors_in(output()), tensors_in(std::get<1>(*returned_))};
      } else {
        return Results{tensors_in(output()), {}};
      }
    };
  }

  // These are for after the call.
  const auto& output() const {
    if constexpr (kHasAux) {
      return std::get<0>(*returned_);
    } else {
      return *returned_;
    }
  }
  auto aux(const Results& results) const { return refilled(std::get<1>(*returned_), results.aux); }
  template <typename T>
  auto with_aux(T first, const Results& results) const {
    if constexpr (kHasAux) {
      return std::pair(std::move(first), aux(results));
    } else {
      return first;
    }
  }
  auto jacobians(const Derived& derived) const {
    auto next = derived.derivatives.begin();
    return with_aux(map_tensors(output(), [&](const Tensor&) { return refilled(chosen(), next); }),
                    derived.results);
  }

 private:
  Function function_;
  Arguments arguments_;
  std::optional<
      std::decay_t<decltype(std::apply(std::declval<Function&>(), std::declval<Arguments&>()))>>
      returned_;
};

template <bool kHasAux, size_t... kPositions, typename Function, typename... Arguments>
auto call_of(const Function& function, const Arguments&... arguments) {
  using Tuple = std::tuple<Arguments...>;
  if constexpr (sizeof...(kPositions) == 0) {
    return Call<kHasAux, Function, Tuple, 0>(function, Tuple(arguments...));
  } else {
    return Call<kHasAux, Function, Tuple, kPositions...>(function, Tuple(arguments...));
  }
}

/// Likewise, by all the arguments, as the one tuple that they are in.
template <bool kHasAux, typename Function, typename... Arguments>
auto call_on_all(const Function& function, const std::tuple<Arguments...>& arguments) {
  return call_of<kHasAux>(
      [function](const std::tuple<Arguments...>& all) { return std::apply(function, all); },
      arguments);
}

}  // namespace detail

namespace func {

/// A function of one example becomes one of many. With `chunk_size`, it takes so many at a time.
template <typename Function>
auto vmap(Function function, BatchDims in_dims = 0, BatchDims out_dims = 0,
          Randomness randomness = Randomness::kError, std::optional<int64_t> chunk_size = {}) {
  return [=](const auto&... given) {
    const std::tuple<std::decay_t<decltype(given)>...> arguments(given...);
    std::optional<std::decay_t<decltype(function(given...))>> returned;
    const detail::Tensors results = detail::vmap(
        [&](const detail::Tensors& examples) {
          returned = std::apply(function, detail::refilled(arguments, examples));
          return detail::with_dims(*returned, out_dims);
        },
        detail::with_dims(arguments, in_dims), randomness, chunk_size);
    return detail::refilled(*returned, results);
  };
}

/// Gives a pair of the gradient and the value, or of the gradient and a pair of the value and aux.
template <size_t... kPositions, typename Function, bool kHasAux = false>
auto grad_and_value(Function function, HasAux<kHasAux> /*aux*/ = {}) {
  return [=](const auto&... arguments) {
    auto call = detail::call_of<kHasAux, kPositions...>(function, arguments...);
    const auto [results, gradients] = detail::grad(call.flat(), call.inputs());
    return std::pair(detail::refilled(call.chosen(), gradients),
                     call.with_aux(results.outputs[0], results));
  };
}

/// The function returns a 0-d tensor.
template <size_t... kPositions, typename Function, bool kHasAux = false>
auto grad(Function function, HasAux<kHasAux> /*aux*/ = {}) {
  return [=](const auto&... arguments) {
    auto call = detail::call_of<kHasAux, kPositions...>(function, arguments...);
    const auto [results, gradients] = detail::grad(call.flat(), call.inputs());
    return call.with_aux(detail::refilled(call.chosen(), gradients), results);
  };
}

/// Gives the result, and a function from its cotangent to a tuple of the arguments' gradients; and
/// then any aux.
template <typename Function, bool kHasAux, typename... Arguments>
auto vjp(Function function, HasAux<kHasAux> /*aux*/, const Arguments&... primals) {
  auto call = detail::call_on_all<kHasAux>(function, std::tuple<Arguments...>(primals...));
  const detail::Pulled pulled = detail::vjp(call.flat(), call.inputs());
  auto output = detail::refilled(call.output(), pulled.results.outputs);
  auto pull_back = [flat = pulled.pull_back,
                    all = call.chosen()](const decltype(output)& cotangent) {
    return detail::refilled(all, flat(detail::tensors_in(cotangent), std::nullopt));
  };
  if constexpr (kHasAux) {
    return std::tuple(output, pull_back, call.aux(pulled.results));
  } else {
    return std::pair(output, pull_back);
  }
}
template <typename Function, typename First, typename... Arguments>
  requires(!std::is_same_v<First, HasAux<true>> && !std::is_same_v<First, HasAux<false>>)
auto vjp(Function function, const First& first, const Arguments&... primals) {
  return vjp(function, HasAux<false>(), first, primals...);
}

/// Gives the result and its tangent; and then any aux.
template <typename Function, typename... Arguments, bool kHasAux = false>
auto jvp(Function function, const std::tuple<Arguments...>& primals,
         const std::tuple<Arguments...>& tangents, HasAux<kHasAux> /*aux*/ = {}) {
  auto call = detail::call_on_all<kHasAux>(function, primals);
  const auto [results, found] =
      detail::jvp(call.flat(), call.inputs(), detail::tensors_in(tangents), false);
  auto output = detail::refilled(call.output(), results.outputs);
  auto tangent = detail::refilled(call.output(), found);
  if constexpr (kHasAux) {
    return std::tuple(output, tangent, call.aux(results));
  } else {
    return std::pair(output, tangent);
  }
}

/// The result's containers, with the argument's in the place of each tensor. A block has the dims
/// of its result and then those of its input. `jacrev` takes a row at a time, and `jacfwd` a
/// column.
template <size_t... kPositions, typename Function, bool kHasAux = false>
auto jacrev(Function function, HasAux<kHasAux> /*aux*/ = {},
            std::optional<int64_t> chunk_size = {}) {
  return [=](const auto&... arguments) {
    auto call = detail::call_of<kHasAux, kPositions...>(function, arguments...);
    return call.jacobians(detail::jacrev(call.flat(), call.inputs(), chunk_size));
  };
}
template <size_t... kPositions, typename Function, bool kHasAux = false>
auto jacfwd(Function function, HasAux<kHasAux> /*aux*/ = {},
            Randomness randomness = Randomness::kError) {
  return [=](const auto&... arguments) {
    auto call = detail::call_of<kHasAux, kPositions...>(function, arguments...);
    return call.jacobians(detail::jacfwd(call.flat(), call.inputs(), randomness));
  };
}
template <size_t... kPositions, typename Function>
auto hessian(Function function) {
  return jacfwd<kPositions...>(jacrev<kPositions...>(function));
}

/// The module's `forward`, with `members` in the place of its parameters and buffers of those
/// names. No other thread may use the module meanwhile.
template <typename Module, typename... Arguments>
auto functional_call(const Module& module, const TensorMap& members, Arguments&&... arguments) {
  Module handle = module;
  std::optional<std::decay_t<decltype(handle->forward(std::forward<Arguments>(arguments)...))>>
      result;
  detail::with_members(*handle, members,
                       [&] { result = handle->forward(std::forward<Arguments>(arguments)...); });
  return *std::move(result);
}

/// The parameters and the buffers of modules of one make, each stacked along a new first dim.
std::pair<TensorMap, TensorMap> stack_module_state(const std::vector<nn::Module::Pointer>& modules);
template <typename Holder>
std::pair<TensorMap, TensorMap> stack_module_state(const std::vector<Holder>& modules) {
  std::vector<nn::Module::Pointer> pointers;
  pointers.reserve(modules.size());
  for (const Holder& module : modules) pointers.push_back(module->shared_from_this());
  return stack_module_state(pointers);
}

}  // namespace func

/// Forward mode without a function: ops on a *dual* tensor also compute its tangent.
namespace forward_ad {

/// Tangents last as long as the level in which they were made.
class DualLevelGuard {
 public:
  DualLevelGuard();
  ~DualLevelGuard();
  DualLevelGuard(const DualLevelGuard&) = delete;
  DualLevelGuard& operator=(const DualLevelGuard&) = delete;

 private:
  std::unique_ptr<DualLevel> level_;
};

struct Unpacked {
  Tensor primal;
  Tensor tangent;  ///< Undefined if there is none.
};

Tensor make_dual(const Tensor& primal, const Tensor& tangent);
Unpacked unpack_dual(const Tensor& tensor);

}  // namespace forward_ad

namespace autograd {

struct GradcheckOptions {
  double eps = 1e-6, atol = 1e-5, rtol = 1e-3;
  bool check_backward_ad = true, check_forward_ad = false, check_batched_grad = false;
};

/// Compares the derivatives by each input that requires grad with finite differences, for which the
/// inputs should be float64. Gives the first difference, or nothing.
std::string gradcheck_problem(const std::function<variable_list(const variable_list&)>& function,
                              const variable_list& inputs, const GradcheckOptions& options = {});

/// Throws that instead.
inline bool gradcheck(const std::function<variable_list(const variable_list&)>& function,
                      const variable_list& inputs, const GradcheckOptions& options = {}) {
  if (const std::string problem = gradcheck_problem(function, inputs, options); !problem.empty())
    throw Error(problem);
  return true;
}

}  // namespace autograd
}  // namespace weft
#pragma GCC visibility pop
