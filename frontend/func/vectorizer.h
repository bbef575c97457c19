// The border of one call of `vmap`: between values that have all the examples, outside the
// function, and one example of them, within it.
//
// Ops within the function make histories of one example, which is what a `grad` within it needs. A
// backward pass from outside needs those of the whole batch. So on the way out, each history is
// batched too, by the same rules as its value was.
#pragma once
#include <unordered_map>

#include "frontend/tensor/variable.h"
#include "runtime/trace/examples.h"

namespace weft {

class Vectorizer {
 public:
  explicit Vectorizer(const Batch& batch) : open_(batch), epoch_(++transform_count) {}

  const Batch& batch() const { return open_.batch(); }
  /// `all` has the examples along its first dim.
  Variable enter(const Variable& all) const;
  /// The reverse. What the examples share is repeated.
  Variable leave(const Variable& example);

 private:
  struct Lifted {
    HistoryRef inner;  ///< Held so that its address stays its own.
    HistoryRef outer;  ///< Null if the examples share the history.
  };

  void lift(const HistoryRef& root);
  /// Null if the examples share it. It has been lifted.
  HistoryRef batched(const HistoryRef& inner) const;
  HistoryRef batched_or_repeated(const HistoryRef& inner);
  bool differs(const Variable& x) const { return batch().has(x.value) || batched(x.history); }
  bool has_batched_tangent(const History& history) const;
  Variable all_of(const Variable& x);

  HistoryRef lift_one(const History& history);
  HistoryRef lift_op(const History& history);
  HistoryRef lift_call(const History& history);
  HistoryRef adopt(HistoryRef made);
  void carry_tangents();

  OpenBatch open_;
  uint64_t epoch_;
  std::unordered_map<const History*, Lifted> lifted_;
  /// What `leave` has yet to give tangents: lifted histories, and the views that lead up to them.
  std::vector<const Lifted*> with_tangents_;
  std::vector<HistoryRef> views_;
};

}  // namespace weft
