// The form of a derivative rule. A rule builds ordinary IR, so gradients fuse and differentiate
// again. The rules of routines are in ir/routines/, and the rest in passes/transforms/.
#pragma once
#include <array>
#include <span>

#include "ir/graph/builder.h"

namespace weft {

/// The values that the forward computation saw, as values of the IR being built.
class Primals {
 public:
  virtual ~Primals() = default;
  virtual Value operand(NodeId node, int position) = 0;
  /// `number` counts only for a routine that gives a tuple.
  virtual Value result(NodeId node, int number) = 0;
};

/// What a rule is given.
struct Backward {
  std::span<const Node> forward;
  NodeId id;
  Primals* primals;
  Value grad;    ///< The gradient of the node's result.
  int position;  ///< The operand whose gradient is asked for.
  /// For a tuple, these take the place of `grad`. A result that got no gradient may be left out.
  std::span<const Value> result_grads;
  Size start;  ///< For a `cat`: where that operand starts along the dim.

  const Node& node() const { return forward[id]; }
  const Type& operand_type(int k) const { return forward[node().operands[k]].type; }
  Value operand(int k) const { return widen(primals->operand(id, k)); }
  Value result(int number = 0) const { return widen(primals->result(id, number)); }
  /// Perhaps no value.
  Value grad_of(size_t number) const {
    return number < result_grads.size() ? result_grads[number] : Value{};
  }
  /// A rule of several steps gets 16-bit floats as float32, so that its gradient is rounded once.
  Value widen(Value x) const;
};

/// A set of forward values: operand `k` is bit `k`.
using Saved = uint8_t;
inline constexpr Saved kSavesFirst = 1;
inline constexpr Saved kSavesSecond = 2;
inline constexpr Saved kSavesBoth = kSavesFirst | kSavesSecond;
inline constexpr Saved kSavesAll = 7;
inline constexpr Saved kSavesResult = 8;

struct Derivative {
  Value (*rule)(const Backward&) = nullptr;
  /// What the rule reads when asked for each operand's gradient. Only that is kept alive for it.
  std::array<Saved, 3> saves{};
};

}  // namespace weft
