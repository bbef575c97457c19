// What the compiler knows of a routine, whatever the device. routine_table.h lists them.
#pragma once
#include <optional>
#include <span>
#include <vector>

#include "ir/graph/derivative.h"

namespace weft {

/// One use of a routine in a program: what it needs to know besides where its buffers are.
struct Call {
  struct Argument {
    ScalarType dtype = kFloat32;
    Shape sizes;
    Shape strides;
    /// If there are any, windows slide over the images that the rest describe. A matmul reads
    /// their `patches`, or the transpose of those.
    ConvDims conv_dims;
    bool is_transposed = false;
  };

  Op op = Op::kMatmul;
  RoutineOptions options;
  std::vector<Argument> operands;
  /// They are dense.
  std::vector<Type> results;
};
std::string to_string(const Call& call);

/// The call that a routine's node makes, if its operands are dense.
Call dense_call(const Graph& graph, const Node& node);

/// Each convolution, and the routine that has a library do it.
inline constexpr std::array<std::pair<Op, Op>, 3> kLibraryConvs{
    {{Op::kConv, Op::kLibraryConv},
     {Op::kConvInput, Op::kLibraryConvInput},
     {Op::kConvWeight, Op::kLibraryConvWeight}}};

using OperandTypes = std::span<const Type* const>;
/// Throws `Error` if the operands do not suit the routine.
using TypeRule = std::vector<Type>(const Node& node, OperandTypes operands);
/// For profiles. A multiply-add is two.
using FlopCount = double(const Call& call, std::span<const int64_t> symbols);
/// The same results in other ops. It is the routine's reference, and stands in for it where a
/// device lacks it.
using Decomposition = std::vector<Value>(const Node& node, const std::vector<Value>& operands);

struct RoutineRules {
  TypeRule* types;
  FlopCount* flops;
  const Derivative* derivative;
  Decomposition* decomposition;
};
const RoutineRules& routine_rules(Op op);
bool has_decomposition(Op op);

// NOLINTBEGIN(readability-redundant-declaration): rows share rules
#define WEFT_DECLARE_RULES(identifier, name, arity, domain, attribute, shape, flags, types, flops, \
                           derivative, decomposition, ...)                                         \
  TypeRule types;                                                                                  \
  FlopCount flops;                                                                                 \
  extern const Derivative derivative;                                                              \
  Decomposition decomposition;
WEFT_ROUTINES(WEFT_DECLARE_RULES)
#undef WEFT_DECLARE_RULES
// NOLINTEND(readability-redundant-declaration)

}  // namespace weft
