// `vmap` in the trace. The function sees an `example` node, which has one example's sizes and the
// whole batch as its operand. An op on such nodes is at once recorded for the whole batch, by the
// rule of passes/transforms/batch.h, and its result is an example again:
//
//     exp(example(x[B, n]))   is recorded as   example(exp(x))
//
// So no graph has an example in it, and the ops, views, writes and derivatives above the trace need
// not know. Where calls of `vmap` nest, the batch of an inner one is an example of the outer.
#pragma once
#include "runtime/trace/recipe.h"
#include "runtime/trace/trace.h"

namespace weft {
namespace func {
enum class Randomness : uint8_t;
}

/// The examples of one call of `vmap`.
struct Batch {
  Batch(int64_t size, func::Randomness randomness);

  bool has(const Operation& operation) const {
    return operation.op == Op::kExample && operation.get<ResultNumber>().value == number;
  }
  bool has(const NodeRef& value) const {
    return value && value->is_example && has(value->operation);
  }
  /// One of the examples that `all` has along its first dim.
  NodeRef example_of(NodeRef all) const;
  /// The reverse. A value that is not one of its examples is repeated.
  NodeRef all_of(const NodeRef& value) const;
  Dims sizes_of_all(IntArrayRef sizes) const;

  int number;
  int64_t size;
  func::Randomness randomness;
};

/// While it lives, the thread may compute with the batch's examples. A backward pass opens a batch
/// again, perhaps within another than the first time.
class OpenBatch {
 public:
  explicit OpenBatch(const Batch& batch);
  ~OpenBatch() { current = outer_; }
  OpenBatch(const OpenBatch&) = delete;
  OpenBatch& operator=(const OpenBatch&) = delete;

  static const OpenBatch* innermost() { return current; }
  const OpenBatch* outer() const { return outer_; }
  const Batch& batch() const { return batch_; }
  Moment start() const { return start_; }

 private:
  static constinit inline thread_local const OpenBatch* current = nullptr;
  const Batch batch_;
  const OpenBatch* outer_;
  Moment start_;
};

/// The node that holds all the examples of every batch; the value itself if it is no example.
inline const NodeRef& all_examples(const NodeRef& value) {
  const NodeRef* node = &value;
  while ((*node)->is_example) [[unlikely]]
    node = (*node)->operands.data();
  return *node;
}
/// The same example of what `change` makes of them all, which must keep the batches' dims.
NodeRef with_all_examples(const NodeRef& value, absl::FunctionRef<NodeRef(const NodeRef&)> change);

/// What `record` and `record_tuple` do if an operand is an example.
NodeRefs record_on_examples(const Operation& operation, const NodeRefs& operands);

struct BatchedOperand {
  ScalarType dtype;
  const Dims* sizes;  ///< Of one example.
  bool is_batched;
};
/// The steps that compute an op for `count` examples. They are given the operands, by position.
std::shared_ptr<const Recipe> batching_recipe(const Operation& operation,
                                              std::span<const BatchedOperand> operands,
                                              int64_t count);

/// Throws if the elements are of a batch that the storage, with its value, has no room for.
void check_has_room_for(const NodeRef& elements, const NodeRef& value, Moment born);
/// `why` is as for `evaluate_nodes`.
[[noreturn]] void refuse_to_read_example(const char* why);

}  // namespace weft
