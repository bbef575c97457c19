// How a value came to be, as far as gradients are concerned.
//
// Autograd identity is not value identity: `x.detach().requires_grad_()` has x's value and a
// history of its own, and a write under `NoGradGuard` changes a value but not its history. So
// histories form a graph beside the trace, and refer to a value only if a derivative needs it.
// Forward mode keeps its tangents in the same place (tangents.h).
#pragma once
#include <functional>
#include <memory>
#include <vector>

#include "runtime/trace/trace.h"
#include "weft/tensor.h"

namespace weft {

class Segment;
struct OwnDerivative;
struct History;
using HistoryRef = Ref<History>;

/// How many transforms (frontend/func/) have started. Each looks only at histories of its own time.
inline constinit std::atomic<uint64_t> transform_count{0};

struct History final : RefCounted<History> {
  struct Edge {
    HistoryRef source;  ///< Null if no gradient flows to this operand.
    NodeRef saved;      ///< The operand's value, if a derivative needs it.
    ScalarType dtype;
    Dims sizes;
  };

  struct Tangent {
    uint64_t level;
    int part;  ///< Of a tuple or a call; else 0.
    NodeRef value;
    HistoryRef history;
  };

  explicit History(const Operation& operation);
  ~History();
  bool is_leaf() const { return operation.op == Op::kInput; }
  /// The value of something that it has saved; see recompute.h.
  NodeRef recall(const NodeRef& saved) const;
  /// Lets go of what it has saved, unless it is reusable.
  void free_saved_values();

  Operation operation;
  absl::InlinedVector<Edge, 2> edges;
  /// Several only for a tuple.
  absl::InlinedVector<NodeRef, 1> saved_results;
  /// Set if what it saved may be computed again.
  std::shared_ptr<Segment> segment;
  std::vector<Tangent> tangents;
  const uint64_t epoch = transform_count.load(std::memory_order_relaxed);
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
  /// Whether it requires grad. If not, it only carries tangents, and has no edges.
  bool is_tracked = true;
  bool is_released = false;
  bool is_reusable = false;  ///< Whether saved values outlive a backward pass.
  /// The device to which the gradient is moved when it reaches this history.
  std::optional<Device> moves_to;
  /// Set on the `custom` history of a call. Each output has one more, with the call as its operand
  /// and its own `ResultNumber`.
  std::unique_ptr<OwnDerivative> call;
};

inline bool is_tracked(const HistoryRef& history) { return history && history->is_tracked; }

/// Whether ops make histories: in grad mode, or in forward mode.
bool is_differentiating();
/// A history with the same tangents that does not require grad. Null if there are none.
HistoryRef untracked(const HistoryRef& history);
/// What an op takes from its operand's history: with gradients off, just the tangents.
HistoryRef in_grad_mode(const HistoryRef& history);

/// Call on a new history once it has its edges. It works out the tangents, and drops all that no
/// backward pass will need. Gives null if nothing is left.
HistoryRef completed(HistoryRef history);

// Each of these may give null, as `completed` does.

/// The history of what `window` shows of `source`, whose elements are counted in row-major order.
HistoryRef view_history(const HistoryRef& source, const Layout& window);
/// The history of a part of a tuple or of a call, whose value is `part`.
HistoryRef part_history(const HistoryRef& whole, int number, const Operation& part);
/// The history of a copy, on `target`, of a value that is on `origin`.
HistoryRef transfer_history(const HistoryRef& source, Device origin, Device target);
/// The history of a value of `sizes` that had `before` until `window` was given `written`.
/// Either may be null.
HistoryRef update_history(ScalarType dtype, const Dims& sizes, HistoryRef before,
                          const Layout& window, HistoryRef written);

}  // namespace weft
