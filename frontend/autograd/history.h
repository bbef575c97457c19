// How a value came to be, as far as gradients are concerned.
//
// Autograd identity is not value identity: `x.detach().requires_grad_()` has x's value and a
// history of its own, and a write under `NoGradGuard` changes a value but not its history. So
// histories form a graph beside the trace, and refer to a value only if a derivative needs it.
#pragma once
#include <functional>
#include <memory>
#include <vector>

#include "runtime/trace/trace.h"
#include "weft/tensor.h"

namespace weft {

namespace detail {
class CustomCall;
}

struct History;
using HistoryRef = Ref<History>;

struct History final : RefCounted<History> {
  struct Edge {
    HistoryRef source;  ///< Null if no gradient flows to this operand.
    NodeRef saved;      ///< The operand's value, if a derivative needs it.
    ScalarType dtype;
    Dims sizes;
  };

  explicit History(std::convertible_to<Operation> auto&& operation)
      : operation(std::forward<decltype(operation)>(operation)) {}
  bool is_leaf() const { return operation.op == Op::kInput; }

  Operation operation;
  absl::InlinedVector<Edge, 2> edges;
  /// Several only for a tuple.
  absl::InlinedVector<NodeRef, 1> saved_results;
  /// The tensor whose `grad()` gets this gradient: a leaf, or one that retains it.
  std::weak_ptr<detail::TensorImpl> receiver;
  /// If defined, this is a leaf that stands for these rows of `receiver`, whose gradient is sparse.
  Tensor rows;
  std::vector<std::function<Tensor(const Tensor&)>> hooks;
  /// The public op that this is the result of, if any. Static.
  const char* name = nullptr;
  const Origin* origin = current_origin();
  /// Each tensor needs a history of its own, since hooks and `receiver` belong to the tensor.
  bool has_tensor = false;
  bool is_reusable = false;  ///< Whether saved values outlive a backward pass.
  /// The device to which the gradient is moved when it reaches this history.
  std::optional<Device> moves_to;
  /// Set on the `custom` history of a call. Each output has one more, with the call as its operand
  /// and its own `ResultNumber`.
  std::shared_ptr<detail::CustomCall> call;
};

/// The history of what `window` shows of `source`, whose elements are counted in row-major order.
HistoryRef view_history(const HistoryRef& source, const Layout& window);
/// The history of a part of `tuple`, whose value is `part`.
HistoryRef part_history(const HistoryRef& tuple, int number, const Operation& part);

/// The history of a copy, on another device, of a value that is on `origin`.
HistoryRef transfer_history(const HistoryRef& source, Device origin);
/// The history of a value of `sizes` that had `before` until `window` was given `written`.
/// Either may be null.
HistoryRef update_history(ScalarType dtype, const Dims& sizes, HistoryRef before,
                          const Layout& window, HistoryRef written);

}  // namespace weft
