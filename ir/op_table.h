// Every op of the graph IR and the kernel IR, one row each.
#pragma once
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ir/dtype.h"
#include "weft/array_ref.h"

namespace weft {

enum class OpKind : uint8_t {
  kSource,       ///< No operands.
  kElementwise,  ///< Operands of one shape, combined position by position.
  kLayout,       ///< The operand's elements, selected or copied.
  kReduce,       ///< Combines along `axes`, which keep size 1.
  kScan,         ///< Each element combined with those before it along `axes`.
  kWrite,        ///< The first operand with some elements replaced; can happen in place.
  kGather,
  kMatmul,
  kSliding,  ///< Works on the windows that `slides` describe.
  kSort,
  kComposite,  ///< Has a derivative of its own and is then rewritten into other ops.
  kMemory,     ///< In kernels only.
};

/// The dtypes that an op's operands may have.
enum class Domain : uint8_t { kAny, kNumbers, kFloats, kIntegers };

/// Costs are rough counts of vector instructions. Fusion weighs them against memory traffic.
inline constexpr int kPolynomialCost = 20;
inline constexpr int kLibraryCallCost = 200;
inline constexpr int kVariadic = -1;

// clang-format off
// identifier, name, kind, operands, domain, cost
#define WEFT_OPS(X)                                                              \
  X(kInput,       "input",       kSource,      0, kAny,      0)                  \
  X(kScalar,      "scalar",      kSource,      0, kAny,      0)                  \
  X(kConstant,    "constant",    kSource,      0, kAny,      0)                  \
  X(kIota,        "iota",        kSource,      0, kAny,      1)                  \
  X(kEmpty,       "empty",       kSource,      0, kAny,      0)                  \
  X(kCast,        "cast",        kElementwise, 1, kAny,      1)                  \
  X(kNeg,         "neg",         kElementwise, 1, kNumbers,  1)                  \
  X(kAbs,         "abs",         kElementwise, 1, kNumbers,  1)                  \
  X(kNot,         "not",         kElementwise, 1, kIntegers, 1)                  \
  X(kFloor,       "floor",       kElementwise, 1, kFloats,   1)                  \
  X(kCeil,        "ceil",        kElementwise, 1, kFloats,   1)                  \
  X(kRound,       "round",       kElementwise, 1, kFloats,   1)                  \
  X(kTrunc,       "trunc",       kElementwise, 1, kFloats,   1)                  \
  X(kSqrt,        "sqrt",        kElementwise, 1, kFloats,   8)                  \
  X(kExp,         "exp",         kElementwise, 1, kFloats,   kPolynomialCost)    \
  X(kLog,         "log",         kElementwise, 1, kFloats,   kPolynomialCost)    \
  X(kTanh,        "tanh",        kElementwise, 1, kFloats,   kPolynomialCost)    \
  X(kErf,         "erf",         kElementwise, 1, kFloats,   kPolynomialCost)    \
  X(kSin,         "sin",         kElementwise, 1, kFloats,   kPolynomialCost)    \
  X(kCos,         "cos",         kElementwise, 1, kFloats,   kPolynomialCost)    \
  X(kTan,         "tan",         kElementwise, 1, kFloats,   kLibraryCallCost)   \
  X(kExpm1,       "expm1",       kElementwise, 1, kFloats,   kLibraryCallCost)   \
  X(kLog1p,       "log1p",       kElementwise, 1, kFloats,   kPolynomialCost)    \
  X(kExp2,        "exp2",        kElementwise, 1, kFloats,   kLibraryCallCost)   \
  X(kLog2,        "log2",        kElementwise, 1, kFloats,   kLibraryCallCost)   \
  X(kLog10,       "log10",       kElementwise, 1, kFloats,   kLibraryCallCost)   \
  X(kAsin,        "asin",        kElementwise, 1, kFloats,   kLibraryCallCost)   \
  X(kAcos,        "acos",        kElementwise, 1, kFloats,   kLibraryCallCost)   \
  X(kAtan,        "atan",        kElementwise, 1, kFloats,   kLibraryCallCost)   \
  X(kSinh,        "sinh",        kElementwise, 1, kFloats,   kLibraryCallCost)   \
  X(kCosh,        "cosh",        kElementwise, 1, kFloats,   kLibraryCallCost)   \
  X(kAsinh,       "asinh",       kElementwise, 1, kFloats,   kLibraryCallCost)   \
  X(kAcosh,       "acosh",       kElementwise, 1, kFloats,   kLibraryCallCost)   \
  X(kAtanh,       "atanh",       kElementwise, 1, kFloats,   kLibraryCallCost)   \
  X(kAtan2,       "atan2",       kElementwise, 2, kFloats,   kLibraryCallCost)   \
  X(kHypot,       "hypot",       kElementwise, 2, kFloats,   kLibraryCallCost)   \
  X(kPoisson,     "poisson",     kElementwise, 2, kFloats,   kLibraryCallCost)   \
  X(kAdd,         "add",         kElementwise, 2, kNumbers,  1)                  \
  X(kSub,         "sub",         kElementwise, 2, kNumbers,  1)                  \
  X(kMul,         "mul",         kElementwise, 2, kNumbers,  1)                  \
  X(kDiv,         "div",         kElementwise, 2, kNumbers,  6)                  \
  X(kFmod,        "fmod",        kElementwise, 2, kNumbers,  kLibraryCallCost)   \
  X(kPow,         "pow",         kElementwise, 2, kNumbers,  kLibraryCallCost)   \
  X(kMaximum,     "maximum",     kElementwise, 2, kAny,      2)                  \
  X(kMinimum,     "minimum",     kElementwise, 2, kAny,      2)                  \
  X(kAnd,         "and",         kElementwise, 2, kIntegers, 1)                  \
  X(kOr,          "or",          kElementwise, 2, kIntegers, 1)                  \
  X(kXor,         "xor",         kElementwise, 2, kIntegers, 1)                  \
  X(kShl,         "shl",         kElementwise, 2, kIntegers, 2)                  \
  X(kShr,         "shr",         kElementwise, 2, kIntegers, 2)                  \
  X(kEq,          "eq",          kElementwise, 2, kAny,      1)                  \
  X(kNe,          "ne",          kElementwise, 2, kAny,      1)                  \
  X(kLt,          "lt",          kElementwise, 2, kAny,      1)                  \
  X(kLe,          "le",          kElementwise, 2, kAny,      1)                  \
  X(kWhere,       "where",       kElementwise, 3, kAny,      1)                  \
  X(kRandom,      "random",      kElementwise, 3, kIntegers, kLibraryCallCost)   \
  X(kView,        "view",        kLayout,      1, kAny,      0)                  \
  X(kContiguous,  "contiguous",  kLayout,      1, kAny,      0)                  \
  X(kSum,         "sum",         kReduce,      1, kNumbers,  1)                  \
  X(kProd,        "prod",        kReduce,      1, kNumbers,  1)                  \
  X(kAmax,        "amax",        kReduce,      1, kAny,      2)                  \
  X(kAmin,        "amin",        kReduce,      1, kAny,      2)                  \
  X(kCumsum,      "cumsum",      kScan,        1, kNumbers,  2)                  \
  X(kCumprod,     "cumprod",     kScan,        1, kNumbers,  2)                  \
  X(kUpdate,      "update",      kWrite,       2, kAny,      0)                  \
  X(kScatter,     "scatter",     kWrite,       3, kAny,      4)                  \
  X(kScatterAdd,  "scatter_add", kWrite,       3, kNumbers,  4)                  \
  X(kScatterMul,  "scatter_mul", kWrite,       3, kNumbers,  4)                  \
  X(kScatterMax,  "scatter_max", kWrite,       3, kAny,      4)                  \
  X(kScatterMin,  "scatter_min", kWrite,       3, kAny,      4)                  \
  X(kGather,      "gather",      kGather,      2, kAny,      8)                  \
  X(kMatmul,      "matmul",      kMatmul,      2, kNumbers,  0)                  \
  X(kConv,        "conv",        kSliding,     2, kNumbers,  0)                  \
  X(kConvInput,   "conv_input",  kSliding,     2, kNumbers,  0)                  \
  X(kConvWeight,  "conv_weight", kSliding,     2, kNumbers,  0)                  \
  X(kPatches,     "patches",     kSliding,     1, kNumbers,  0)                  \
  X(kSmallest,    "smallest",    kSort,        1, kAny,      0)                  \
  X(kLargest,     "largest",     kSort,        1, kAny,      0)                  \
  X(kCat,         "cat",         kComposite,   kVariadic, kAny, kLibraryCallCost) \
  X(kSigmoid,     "sigmoid",     kComposite,   1, kFloats,   kPolynomialCost)    \
  X(kSoftmax,     "softmax",     kComposite,   1, kFloats,   kLibraryCallCost)   \
  X(kLogSoftmax,  "log_softmax", kComposite,   1, kFloats,   kLibraryCallCost)   \
  X(kChecked,     "checked",     kComposite,   2, kAny,      0)                  \
  X(kCustom,      "custom",      kComposite,   kVariadic, kAny,      0)          \
  X(kLoad,        "load",        kMemory,      0, kAny,      1)                  \
  X(kStore,       "store",       kMemory,      1, kAny,      1)                  \
  X(kAccumulate,  "accumulate",  kMemory,      1, kAny,      1)
// clang-format on

enum class Op : uint8_t {
#define WEFT_OP_IDENTIFIER(identifier, ...) identifier,
  WEFT_OPS(WEFT_OP_IDENTIFIER)
#undef WEFT_OP_IDENTIFIER
};

struct OpDef {
  Op op;
  std::string_view name;
  OpKind kind;
  int arity;
  Domain domain;
  int cost;
};

inline constexpr std::array kOpTable{
#define WEFT_OP_ROW(identifier, name, kind, arity, domain, cost) \
  OpDef{Op::identifier, name, OpKind::kind, arity, Domain::domain, cost},
    WEFT_OPS(WEFT_OP_ROW)
#undef WEFT_OP_ROW
};

constexpr const OpDef& op_def(Op op) { return kOpTable[static_cast<size_t>(op)]; }
constexpr OpKind kind_of(Op op) { return op_def(op).kind; }
constexpr bool is_comparison(Op op) { return op >= Op::kEq && op <= Op::kLe; }
/// Whether the op's result dtype is an attribute, not a consequence of its operands.
constexpr bool chooses_dtype(Op op) { return op == Op::kCast || op == Op::kRandom; }

constexpr bool is_scatter(Op op) { return op >= Op::kScatter && op <= Op::kScatterMin; }
/// Whether the runtime computes the op with a routine of its own, and not in a fused kernel.
constexpr bool is_routine(Op op) {
  return kind_of(op) == OpKind::kMatmul || kind_of(op) == OpKind::kSort;
}
/// Whether the op looks at its operands' values. On 16-bit floats, such an op computes in float32
/// and rounds its result; the others only move or convert elements.
constexpr bool does_arithmetic(Op op) {
  switch (kind_of(op)) {
    case OpKind::kElementwise: return op != Op::kCast && op != Op::kWhere;
    case OpKind::kWrite: return op != Op::kUpdate && op != Op::kScatter;
    case OpKind::kSliding: return op != Op::kPatches;
    case OpKind::kComposite: return op >= Op::kSigmoid && op <= Op::kLogSoftmax;
    default:
      return kind_of(op) == OpKind::kReduce || kind_of(op) == OpKind::kScan || is_routine(op);
  }
}

constexpr bool accepts(Domain domain, ScalarType dtype) {
  if (domain == Domain::kNumbers) return dtype != kBool;
  return domain == Domain::kAny || isFloatingType(dtype) == (domain == Domain::kFloats);
}

std::optional<Op> find_op(std::string_view name);
inline std::string to_string(Op op) { return std::string(op_def(op).name); }

/// The binary op that a reduction, scan or scatter folds with, and the value that leaves it as it
/// is. A plain `scatter` has `store`, which keeps the newer value.
Op combiner_of(Op fold);
Literal identity_of(Op fold, ScalarType dtype);

/// The dtype that an element-wise op gives; `chosen` counts only if `chooses_dtype(op)`.
/// Throws `Error` if the operands do not suit the op.
ScalarType elementwise_dtype(Op op, ArrayRef<ScalarType> operands, ScalarType chosen);

}  // namespace weft
