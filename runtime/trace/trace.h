// The trace: values that are pending or evaluated, and what the pending ones wait on.
//
// It is kept apart from `Graph` because it lives on the hot path. Its sizes are plain numbers, its
// nodes hold buffers and are freed one by one, and a `Graph` is built from it only for a new plan.
#pragma once
#include <algorithm>
#include <bit>
#include <memory>
#include <string>

#include "runtime/device/buffer.h"
#include "runtime/inspect/watch.h"
#include "runtime/trace/clock.h"
#include "runtime/trace/operation.h"

namespace weft {

struct TraceNode;
using NodeRef = Ref<TraceNode>;
using NodeRefs = absl::InlinedVector<NodeRef, 3>;
/// Why a value could not be computed.
struct DataError {
  std::string message;
  ErrorKind kind;
  Moment moment = 0;  ///< Of the op that failed.
};
using Failure = std::shared_ptr<const DataError>;

/// One immutable value. Once evaluated, it holds a buffer in place of its operands.
struct TraceNode final : RefCounted<TraceNode> {
  enum class State : uint8_t { kPending, kClaimed, kEvaluated };

  TraceNode(Operation&& operation, NodeRefs&& operands, Device device)
      : device(device),
        operation(std::move(operation)),
        count(product(this->operation.sizes)),
        operands(std::move(operands)) {
    measure();
  }
  /// With the sizes, dtype and device of `model`. It moves nothing, for the ops that are recorded
  /// most.
  template <typename... Operands>
  TraceNode(Op op, const TraceNode& model, std::optional<Literal> literal, Operands&&... given)
      : device(model.device),
        operation(operation_like(op, model.operation, literal)),
        count(model.count) {
    (operands.emplace_back(std::forward<Operands>(given)), ...);
    measure();
  }

  bool is_evaluated() const { return state.load(std::memory_order_acquire) == State::kEvaluated; }
  bool has_failed() const { return is_evaluated() && failure; }
  /// False only if evaluating it cannot meet an error in data.
  bool may_fail() const { return is_evaluated() ? failure != nullptr : waits_on_check_; }
  /// Threads that race here may lose a count, which only moves a cut.
  void add_holders(int32_t change) {
    holders.store(holders.load(std::memory_order_relaxed) + change, std::memory_order_relaxed);
  }
  /// The node stays pending, but now as a view of an evaluated one, which has its elements in
  /// another order. It swaps its operands for `memory`. Call under the evaluation lock.
  void become_view(Strided& window, NodeRefs& memory) {
    operation.op = Op::kView;
    operation.attribute = std::move(window);
    operands.swap(memory);
    measure();
  }
  int64_t numel() const { return count; }
  int64_t bytes() const { return count * byte_width(operation.dtype); }

  /// That of its operands too. A GPU has its index, and the CPU has none.
  const Device device;
  Operation operation;  ///< Only `become_view` changes it, and not its type.
  const int64_t count;
  const Moment moment = Clock::now();
  std::atomic<State> state{State::kPending};
  std::atomic<bool> ends_op{false};  ///< See `Provenance`.
  /// The bit width of the most bytes that it, or any value that it waits on or reads, has.
  uint8_t widest_bits = 0;
  /// See examples.h. Such a node is never evaluated.
  const bool is_example = operation.op == Op::kExample;
  /// How many storages have this as their current value.
  std::atomic<int32_t> holders{0};
  /// Upper bounds on the longest chain of pending nodes that ends here, and on how many it waits
  /// on.
  std::atomic<int32_t> depth{0}, weight{0};
  /// An estimate.
  std::atomic<int64_t> pinned_bytes{0};

  std::atomic<const char*> cause{nullptr};  ///< See `Provenance`.
  std::atomic<const Origin*> origin{current_origin()};

  // Set once, before `state` says evaluated.
  BufferRef buffer;
  Failure failure;

  // Guarded by the evaluation lock.
  NodeRefs operands;
  int32_t visit = -1;  ///< Its place in the walk under way.
  uint8_t times_computed = 0;

  /// A product or convolution on a GPU, recorded while the user asked for all of float32's bits.
  bool forbids_tf32 = false;

  int32_t place_in_log = -1;  ///< See twins.h.

 private:
  bool waits_on_check_ = operation.op == Op::kChecked;

  // For a braced list, GCC would first clear the whole struct with a slow string instruction.
  static Operation operation_like(Op op, const Operation& model, std::optional<Literal> literal) {
    Operation operation;
    operation.op = op;
    operation.dtype = model.dtype;
    operation.sizes = model.sizes;
    if (literal) operation.attribute.emplace<Literal>(*literal);
    return operation;
  }

  void measure() {
    int32_t deepest = 0;
    int64_t total = 1;
    int64_t pinned_before = 0;
    int64_t pinned_here = 0;
    auto widest = static_cast<uint64_t>(bytes());
    uint8_t widest_before = 0;
    for (const NodeRef& operand : operands) {
      if (operand->is_evaluated()) {
        widest |= operand->bytes();
        pinned_here += operand->bytes();
        waits_on_check_ |= operand->failure != nullptr;
      } else {
        widest_before = std::max(widest_before, operand->widest_bits);
        waits_on_check_ |= operand->waits_on_check_;
        deepest = std::max(deepest, operand->depth.load(std::memory_order_relaxed));
        total += operand->weight.load(std::memory_order_relaxed);
        pinned_before =
            std::max(pinned_before, operand->pinned_bytes.load(std::memory_order_relaxed));
      }
    }
    widest_bits = std::max(widest_before, static_cast<uint8_t>(std::bit_width(widest)));
    depth.store(deepest + 1, std::memory_order_relaxed);
    weight.store(static_cast<int32_t>(std::min<int64_t>(total, INT32_MAX)),
                 std::memory_order_relaxed);
    pinned_bytes.store(pinned_before + pinned_here, std::memory_order_relaxed);
  }
};

/// Says, for a scope, on which device the thread's new nodes are that have no operands.
class RecordOn {
 public:
  explicit RecordOn(Device device) : previous_(std::exchange(current, device)) {}
  ~RecordOn() { current = previous_; }
  RecordOn(const RecordOn&) = delete;
  RecordOn& operator=(const RecordOn&) = delete;

  static Device device() { return current; }

 private:
  static constinit inline thread_local Device current = kCPU;
  Device previous_;
};

/// Roughly how many element-wise ops on one element the thread has recorded since it last
/// evaluated.
inline constinit thread_local double recorded_work = 0;

/// Adds a pending node. The caller has checked the operands.
NodeRef record(Operation&& operation, NodeRefs&& operands = {});

/// Adds a routine that gives a tuple, and gives its results, which have the types `parts`.
///
/// The routine must run once, though its results may be read at different times. So each is a view
/// of its `result` node that also holds the others, as *companions* after its true operand. A walk
/// to any then meets them all, and stores those that are still wanted. No graph has the companions.
NodeRefs record_tuple(Operation operation, NodeRefs operands, std::span<const Type> parts);

/// A node whose elements are already in `buffer`.
NodeRef evaluated_node(ScalarType dtype, Dims sizes, BufferRef buffer);

/// What `window` shows of `value`; `value` itself if that is the same.
NodeRef record_view(const NodeRef& value, const Layout& window);

}  // namespace weft
