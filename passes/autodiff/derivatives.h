// The derivative table. A rule builds ordinary IR, so gradients fuse and differentiate again.
#pragma once
#include <array>
#include <span>

#include "ir/builder.h"

namespace weft {

/// The values that the forward computation saw, as values of the IR being built.
class Primals {
 public:
  virtual ~Primals() = default;
  virtual Value operand(NodeId node, int position) = 0;
  virtual Value result(NodeId node) = 0;
  /// What a `custom` node passes on to an operand; perhaps no value.
  virtual Value custom_gradient(NodeId, int /*position*/, Value /*grad*/) { return {}; }
};

/// What a rule is given.
struct Backward {
  std::span<const Node> forward;
  NodeId id;
  Primals* primals;
  Value grad;    ///< The gradient of the node's result.
  int position;  ///< The operand whose gradient is asked for.

  const Node& node() const { return forward[id]; }
  const Type& operand_type(int k) const { return forward[node().operands[k]].type; }
  Value operand(int k) const { return widen(primals->operand(id, k)); }
  Value result() const { return widen(primals->result(id)); }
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
  Op op;
  Value (*rule)(const Backward&);
  /// What the rule reads when asked for each operand's gradient. Only that is kept alive for it.
  std::array<Saved, 3> saves{};
};

/// Null for an op that passes no gradient on: sources, comparisons, integer ops.
const Derivative* find_derivative(Op op);

/// The gradient of the operand at `b.position`; perhaps no value.
Value operand_gradient(Backward b);

}  // namespace weft
