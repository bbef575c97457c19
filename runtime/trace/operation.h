#pragma once
#include <variant>

#include "ir/graph/graph.h"
#include "ir/layout.h"

namespace weft {

/// A `Window` without its sizes. A view has those itself, and an update's are its second operand's.
struct Strided {
  Dims strides;
  int64_t offset = 0;
};

/// The op's row in the op table says which it takes; these are in the order of `AttributeKind`.
using Attribute = std::variant<std::monostate, Literal, Axes, Strided, ConvDims, RoutineOptions,
                               ResultNumber, Check>;

/// An op with its attribute and result type: a `Node` of plain numbers, without its operands. A
/// tuple has its first part's dtype, and no dims.
struct Operation {
  Op op = Op::kInput;
  ScalarType dtype = kFloat32;
  Dims sizes;
  Attribute attribute;

  template <typename T>
  const T& get() const {
    return std::get<T>(attribute);
  }
};
// Recording an op writes one.
static_assert(sizeof(Operation) <= 104);

inline Operation view_operation(ScalarType dtype, const Layout& window) {
  return {Op::kView, dtype, window.sizes, Strided{window.strides, window.offset}};
}

/// The update of what `window` shows of a value of `sizes`.
inline Operation update_operation(ScalarType dtype, const Dims& sizes, const Layout& window) {
  return {Op::kUpdate, dtype, sizes, Strided{window.strides, window.offset}};
}

/// With each size at its hint.
Operation to_operation(const Node& node);
/// With no operands yet. `shown` is the sizes of a window, if it has one.
Node to_node(const Operation& operation, IntArrayRef shown = {});

}  // namespace weft
