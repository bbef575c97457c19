// Every op of the trace, the graph IR and the kernel IR, one row each. ir/graph/graph.h says what
// they mean.
#pragma once
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ir/dtype.h"
#include "ir/routines/routine_table.h"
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
  kConvolution,  ///< Works on the sliding windows that `conv_dims` describe.
  kRoutine,      ///< Runs as a call, and not in a generated loop nest; see routine_table.h.
  kResult,       ///< One of the results of a routine that has several.
  kComposite,    ///< Has a derivative of its own and is then rewritten into other ops.
  kMemory,       ///< In kernels only.
};

/// The dtypes that an op's operands may have.
enum class Domain : uint8_t { kAny, kNumbers, kFloats, kIntegers };

/// The one attribute that an op has besides its type; see ir/graph/attributes.h.
enum class AttributeKind : uint8_t {
  kNone,
  kLiteral,
  kAxes,
  kWindow,
  kConvDims,
  kOptions,
  kResultNumber,
  kCheck,
};

/// How the result's shape follows from the operands'; see ir/graph/shape_rule.h.
enum class ShapeRule : uint8_t {
  kStated,   ///< It does not: whoever makes the node gives it.
  kFirst,    ///< The first operand's.
  kSecond,   ///< The second operand's.
  kReduced,  ///< The operand's, with 1 along `axes`.
  kJoined,   ///< The operands' end to end along `axes`.
  kProduct,  ///< The first operand's, with the second's last dim.
  kSpecial,  ///< By a rule of the op's own, which only `infer_type` applies.
};

using OpFlags = uint8_t;
/// The op looks at its operands' values. On 16-bit floats, it computes in float32 and rounds its
/// result. The other ops only move or convert elements, or take no such floats.
inline constexpr OpFlags kComputes = 1;
/// It gives bools.
inline constexpr OpFlags kCompares = 2;
/// Its result's dtype is stated, not a consequence of its operands.
inline constexpr OpFlags kChoosesDtype = 4;
/// It writes where an operand of indices says.
inline constexpr OpFlags kScatters = 8;
/// A routine that reads an operand through any strides. The others need theirs dense.
inline constexpr OpFlags kReadsStrided = 16;
/// A routine whose value is a tuple, which `result` nodes take apart.
inline constexpr OpFlags kGivesTuple = 32;
/// A routine that, on a CPU, can hand each finished part of its result to an epilogue.
inline constexpr OpFlags kTakesEpilogue = 64;

/// Costs are rough counts of vector instructions. Fusion weighs them against memory traffic. An
/// inline maths function is a range reduction and a polynomial...
inline constexpr int kPolynomialCost = 20;
/// ...and a call into libm does about as much for each of the lanes.
inline constexpr int kLibraryCallCost = 200;
inline constexpr int kVariadic = -1;

// clang-format off
// identifier, name, operands, domain, cost, flags
#define WEFT_ELEMENTWISE_OPS(X)                                                     \
  X(kCast,    "cast",    1, kAny,      1,                kChoosesDtype)             \
  X(kNeg,     "neg",     1, kNumbers,  1,                kComputes)                 \
  X(kAbs,     "abs",     1, kNumbers,  1,                kComputes)                 \
  X(kNot,     "not",     1, kIntegers, 1,                kComputes)                 \
  X(kFloor,   "floor",   1, kFloats,   1,                kComputes)                 \
  X(kCeil,    "ceil",    1, kFloats,   1,                kComputes)                 \
  X(kRound,   "round",   1, kFloats,   1,                kComputes)                 \
  X(kTrunc,   "trunc",   1, kFloats,   1,                kComputes)                 \
  X(kSqrt,    "sqrt",    1, kFloats,   8,                kComputes)                 \
  X(kExp,     "exp",     1, kFloats,   kPolynomialCost,  kComputes)                 \
  X(kLog,     "log",     1, kFloats,   kPolynomialCost,  kComputes)                 \
  X(kTanh,    "tanh",    1, kFloats,   kPolynomialCost,  kComputes)                 \
  X(kErf,     "erf",     1, kFloats,   kPolynomialCost,  kComputes)                 \
  X(kSin,     "sin",     1, kFloats,   kPolynomialCost,  kComputes)                 \
  X(kCos,     "cos",     1, kFloats,   kPolynomialCost,  kComputes)                 \
  X(kTan,     "tan",     1, kFloats,   kLibraryCallCost, kComputes)                 \
  X(kExpm1,   "expm1",   1, kFloats,   kLibraryCallCost, kComputes)                 \
  X(kLog1p,   "log1p",   1, kFloats,   kPolynomialCost,  kComputes)                 \
  X(kExp2,    "exp2",    1, kFloats,   kLibraryCallCost, kComputes)                 \
  X(kLog2,    "log2",    1, kFloats,   kLibraryCallCost, kComputes)                 \
  X(kLog10,   "log10",   1, kFloats,   kLibraryCallCost, kComputes)                 \
  X(kAsin,    "asin",    1, kFloats,   kLibraryCallCost, kComputes)                 \
  X(kAcos,    "acos",    1, kFloats,   kLibraryCallCost, kComputes)                 \
  X(kAtan,    "atan",    1, kFloats,   kLibraryCallCost, kComputes)                 \
  X(kSinh,    "sinh",    1, kFloats,   kLibraryCallCost, kComputes)                 \
  X(kCosh,    "cosh",    1, kFloats,   kLibraryCallCost, kComputes)                 \
  X(kAsinh,   "asinh",   1, kFloats,   kLibraryCallCost, kComputes)                 \
  X(kAcosh,   "acosh",   1, kFloats,   kLibraryCallCost, kComputes)                 \
  X(kAtanh,   "atanh",   1, kFloats,   kLibraryCallCost, kComputes)                 \
  X(kAtan2,   "atan2",   2, kFloats,   kLibraryCallCost, kComputes)                 \
  X(kHypot,   "hypot",   2, kFloats,   kLibraryCallCost, kComputes)                 \
  X(kPoisson, "poisson", 2, kFloats,   kLibraryCallCost, kComputes)                 \
  X(kAdd,     "add",     2, kNumbers,  1,                kComputes)                 \
  X(kSub,     "sub",     2, kNumbers,  1,                kComputes)                 \
  X(kMul,     "mul",     2, kNumbers,  1,                kComputes)                 \
  X(kDiv,     "div",     2, kNumbers,  6,                kComputes)                 \
  X(kFmod,    "fmod",    2, kNumbers,  kLibraryCallCost, kComputes)                 \
  X(kPow,     "pow",     2, kNumbers,  kLibraryCallCost, kComputes)                 \
  X(kMaximum, "maximum", 2, kAny,      2,                kComputes)                 \
  X(kMinimum, "minimum", 2, kAny,      2,                kComputes)                 \
  X(kAnd,     "and",     2, kIntegers, 1,                kComputes)                 \
  X(kOr,      "or",      2, kIntegers, 1,                kComputes)                 \
  X(kXor,     "xor",     2, kIntegers, 1,                kComputes)                 \
  X(kShl,     "shl",     2, kIntegers, 2,                kComputes)                 \
  X(kShr,     "shr",     2, kIntegers, 2,                kComputes)                 \
  X(kPairDot, "pair_dot", 2, kIntegers, 1,               kComputes)                 \
  X(kEq,      "eq",      2, kAny,      1,                kComputes | kCompares)     \
  X(kNe,      "ne",      2, kAny,      1,                kComputes | kCompares)     \
  X(kLt,      "lt",      2, kAny,      1,                kComputes | kCompares)     \
  X(kLe,      "le",      2, kAny,      1,                kComputes | kCompares)     \
  X(kWhere,   "where",   3, kAny,      1,                0)                         \
  X(kRandom,  "random",  3, kIntegers, kLibraryCallCost, kComputes | kChoosesDtype)

// identifier, name, kind, operands (-1 for any number), domain, attribute, shape, cost, flags
#define WEFT_STRUCTURAL_OPS(X)                                                                                                \
  X(kInput,      "input",       kSource,      0,  kAny,     kNone,         kStated,  0,                0)                     \
  X(kScalar,     "scalar",      kSource,      0,  kAny,     kLiteral,      kStated,  0,                0)                     \
  X(kConstant,   "constant",    kSource,      0,  kAny,     kLiteral,      kStated,  0,                0)                     \
  X(kIota,       "iota",        kSource,      0,  kAny,     kNone,         kStated,  1,                0)                     \
  X(kEmpty,      "empty",       kSource,      0,  kAny,     kNone,         kStated,  0,                0)                     \
  X(kView,       "view",        kLayout,      1,  kAny,     kWindow,       kStated,  0,                0)                     \
  X(kContiguous, "contiguous",  kLayout,      1,  kAny,     kNone,         kFirst,   0,                0)                     \
  X(kPacked,     "packed",      kLayout,      1,  kAny,     kNone,         kFirst,   0,                0)                     \
  X(kUnpacked,   "unpacked",    kLayout,      1,  kAny,     kNone,         kFirst,   0,                0)                     \
  X(kSum,        "sum",         kReduce,      1,  kNumbers, kAxes,         kReduced, 1,                kComputes)             \
  X(kDot,        "dot",         kReduce,      1,  kFloats,  kAxes,         kReduced, 1,                kComputes)             \
  X(kProd,       "prod",        kReduce,      1,  kNumbers, kAxes,         kReduced, 1,                kComputes)             \
  X(kAmax,       "amax",        kReduce,      1,  kAny,     kAxes,         kReduced, 2,                kComputes)             \
  X(kAmin,       "amin",        kReduce,      1,  kAny,     kAxes,         kReduced, 2,                kComputes)             \
  X(kCumsum,     "cumsum",      kScan,        1,  kNumbers, kAxes,         kFirst,   2,                kComputes)             \
  X(kCumprod,    "cumprod",     kScan,        1,  kNumbers, kAxes,         kFirst,   2,                kComputes)             \
  X(kUpdate,     "update",      kWrite,       2,  kAny,     kWindow,       kFirst,   0,                0)                     \
  X(kScatter,    "scatter",     kWrite,       3,  kAny,     kAxes,         kFirst,   4,                kScatters)             \
  X(kScatterAdd, "scatter_add", kWrite,       3,  kNumbers, kAxes,         kFirst,   4,                kScatters | kComputes) \
  X(kScatterMul, "scatter_mul", kWrite,       3,  kNumbers, kAxes,         kFirst,   4,                kScatters | kComputes) \
  X(kScatterMax, "scatter_max", kWrite,       3,  kAny,     kAxes,         kFirst,   4,                kScatters | kComputes) \
  X(kScatterMin, "scatter_min", kWrite,       3,  kAny,     kAxes,         kFirst,   4,                kScatters | kComputes) \
  X(kGather,     "gather",      kGather,      2,  kAny,     kAxes,         kSecond,  8,                0)                     \
  X(kConv,       "conv",        kConvolution, 2,  kNumbers, kConvDims,     kSpecial, 0,                kComputes)             \
  X(kConvInput,  "conv_input",  kConvolution, 2,  kNumbers, kConvDims,     kSpecial, 0,                kComputes)             \
  X(kConvWeight, "conv_weight", kConvolution, 2,  kNumbers, kConvDims,     kSpecial, 0,                kComputes)             \
  X(kPatches,    "patches",     kConvolution, 1,  kNumbers, kConvDims,     kSpecial, 0,                0)                     \
  X(kResult,     "result",      kResult,      1,  kAny,     kResultNumber, kSpecial, 0,                0)                     \
  X(kCat,        "cat",         kComposite,   -1, kAny,     kAxes,         kJoined,  kLibraryCallCost, 0)                     \
  X(kSigmoid,    "sigmoid",     kComposite,   1,  kFloats,  kNone,         kFirst,   kPolynomialCost,  kComputes)             \
  X(kSoftmax,    "softmax",     kComposite,   1,  kFloats,  kAxes,         kFirst,   kLibraryCallCost, kComputes)             \
  X(kLogSoftmax, "log_softmax", kComposite,   1,  kFloats,  kAxes,         kFirst,   kLibraryCallCost, kComputes)             \
  X(kDequantize, "dequantize",  kComposite,   -1, kIntegers, kOptions,     kSpecial, kPolynomialCost,  0)                     \
  X(kChecked,    "checked",     kComposite,   2,  kAny,     kCheck,        kFirst,   0,                0)                     \
  X(kCustom,     "custom",      kComposite,   -1, kAny,     kResultNumber, kStated,  0,                0)                     \
  X(kExample,    "example",     kComposite,   1,  kAny,     kResultNumber, kStated,  0,                0)                     \
  X(kLoad,       "load",        kMemory,      0,  kAny,     kNone,         kStated,  1,                0)                     \
  X(kStore,      "store",       kMemory,      1,  kAny,     kNone,         kStated,  1,                0)                     \
  X(kAccumulate, "accumulate",  kMemory,      1,  kAny,     kNone,         kStated,  1,                0)
// clang-format on

enum class Op : uint8_t {
#define WEFT_OP_IDENTIFIER(identifier, ...) identifier,
  WEFT_STRUCTURAL_OPS(WEFT_OP_IDENTIFIER) WEFT_ELEMENTWISE_OPS(WEFT_OP_IDENTIFIER)
      WEFT_ROUTINES(WEFT_OP_IDENTIFIER)
#undef WEFT_OP_IDENTIFIER
};

struct OpDef {
  Op op;
  std::string_view name;
  OpKind kind;
  int arity;
  Domain domain;
  AttributeKind attribute;
  ShapeRule shape;
  int cost;
  OpFlags flags;
};

// clang-format off
#define WEFT_OP_ROW(identifier, name, kind, arity, domain, attribute, shape, cost, flags)   \
  OpDef{Op::identifier, name, OpKind::kind, arity, Domain::domain, AttributeKind::attribute, \
        ShapeRule::shape, cost, flags},
#define WEFT_ELEMENTWISE_ROW(identifier, name, arity, domain, cost, flags) \
  WEFT_OP_ROW(identifier, name, kElementwise, arity, domain, kNone, kFirst, cost, flags)
#define WEFT_ROUTINE_ROW(identifier, name, arity, domain, attribute, shape, flags, ...) \
  WEFT_OP_ROW(identifier, name, kRoutine, arity, domain, attribute, shape, 0, flags)
inline constexpr std::array kOpTable{
    WEFT_STRUCTURAL_OPS(WEFT_OP_ROW)
    WEFT_ELEMENTWISE_OPS(WEFT_ELEMENTWISE_ROW)
    WEFT_ROUTINES(WEFT_ROUTINE_ROW)
};
#undef WEFT_OP_ROW
#undef WEFT_ELEMENTWISE_ROW
#undef WEFT_ROUTINE_ROW
// clang-format on

constexpr const OpDef& op_def(Op op) { return kOpTable[static_cast<size_t>(op)]; }
constexpr OpKind kind_of(Op op) { return op_def(op).kind; }
constexpr AttributeKind attribute_of(Op op) { return op_def(op).attribute; }
constexpr bool is_routine(Op op) { return kind_of(op) == OpKind::kRoutine; }

constexpr bool has_flag(Op op, OpFlags flag) { return (op_def(op).flags & flag) != 0; }
constexpr bool does_arithmetic(Op op) { return has_flag(op, kComputes); }
constexpr bool is_comparison(Op op) { return has_flag(op, kCompares); }
constexpr bool chooses_dtype(Op op) { return has_flag(op, kChoosesDtype); }
constexpr bool is_scatter(Op op) { return has_flag(op, kScatters); }
constexpr bool gives_tuple(Op op) { return has_flag(op, kGivesTuple); }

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
