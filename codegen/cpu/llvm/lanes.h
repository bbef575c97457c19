#pragma once
#include <llvm/ADT/SmallVector.h>

#include <algorithm>
#include <concepts>

#include "codegen/cpu/llvm/function_writer.h"

namespace weft {

/// A value across one unrolled iteration: a few native vectors, its *parts*. Each operation is
/// emitted for all parts before the next, so a formula written once runs as interleaved chains.
/// A value with one part stands for the same vector in every part.
struct Lanes {
  FunctionWriter* writer = nullptr;
  llvm::SmallVector<llvm::Value*, 4> parts;

  explicit operator bool() const { return !parts.empty(); }
  llvm::Value* operator[](size_t part) const { return parts[parts.size() == 1 ? 0 : part]; }
  llvm::FixedVectorType* type() const {
    return llvm::cast<llvm::FixedVectorType>(parts[0]->getType());
  }
  int count() const { return static_cast<int>(type()->getNumElements()); }
  llvm::Type* element_type() const { return type()->getElementType(); }
  bool is_float() const { return element_type()->isFloatingPointTy(); }

  /// A constant of this value's type.
  Lanes filled(double value) const;
  Lanes filled(int64_t value) const;
  /// Converts or reinterprets each element.
  Lanes cast(llvm::Instruction::CastOps op, llvm::Type* element) const;
};

/// Applies `emit` to each part of its arguments.
template <typename Emit, typename... Rest>
Lanes each_part(Emit emit, const Lanes& first, const Rest&... rest) {
  Lanes result{first.writer, {}};
  for (size_t k = 0; k < std::max({first.parts.size(), rest.parts.size()...}); ++k) {
    result.parts.push_back(emit(first[k], rest[k]...));
  }
  return result;
}

Lanes binary(llvm::Instruction::BinaryOps op, const Lanes& a, const Lanes& b);
Lanes compare(llvm::CmpInst::Predicate predicate, const Lanes& a, const Lanes& b);
Lanes select(const Lanes& condition, const Lanes& if_true, const Lanes& if_false);
Lanes intrinsic(llvm::Intrinsic::ID id, const Lanes& x);
/// `a * b + c`, rounded once.
Lanes fma(const Lanes& a, const Lanes& b, const Lanes& c);

// Integers wrap, compare as signed and shift in zeros. A comparison with NaN is false.
#define WEFT_LANES_OPERATOR(symbol, emit, for_floats, for_integers)          \
  inline Lanes operator symbol(const Lanes& a, const Lanes& b) {             \
    return emit(a.is_float() ? llvm::for_floats : llvm::for_integers, a, b); \
  }                                                                          \
  inline Lanes operator symbol(const Lanes& a, std::floating_point auto b) { \
    return a symbol a.filled(double{b});                                     \
  }                                                                          \
  inline Lanes operator symbol(const Lanes& a, std::integral auto b) {       \
    return a symbol a.filled(static_cast<int64_t>(b));                       \
  }
WEFT_LANES_OPERATOR(+, binary, Instruction::FAdd, Instruction::Add)
WEFT_LANES_OPERATOR(-, binary, Instruction::FSub, Instruction::Sub)
WEFT_LANES_OPERATOR(*, binary, Instruction::FMul, Instruction::Mul)
WEFT_LANES_OPERATOR(/, binary, Instruction::FDiv, Instruction::SDiv)
// NOLINTBEGIN(bugprone-branch-clone): bitwise operators have no float form
WEFT_LANES_OPERATOR(&, binary, Instruction::And, Instruction::And)
WEFT_LANES_OPERATOR(|, binary, Instruction::Or, Instruction::Or)
WEFT_LANES_OPERATOR(^, binary, Instruction::Xor, Instruction::Xor)
WEFT_LANES_OPERATOR(<<, binary, Instruction::Shl, Instruction::Shl)
WEFT_LANES_OPERATOR(>>, binary, Instruction::LShr, Instruction::LShr)
// NOLINTEND(bugprone-branch-clone)
WEFT_LANES_OPERATOR(<, compare, CmpInst::FCMP_OLT, CmpInst::ICMP_SLT)
WEFT_LANES_OPERATOR(>, compare, CmpInst::FCMP_OGT, CmpInst::ICMP_SGT)
#undef WEFT_LANES_OPERATOR

inline Lanes equal(const Lanes& a, const Lanes& b) {
  return compare(a.is_float() ? llvm::CmpInst::FCMP_OEQ : llvm::CmpInst::ICMP_EQ, a, b);
}
inline Lanes is_nan(const Lanes& x) { return compare(llvm::CmpInst::FCMP_UNO, x, x); }
inline Lanes magnitude(const Lanes& x) { return intrinsic(llvm::Intrinsic::fabs, x); }

/// `literal` in each of `lanes` lanes.
Lanes constant_lanes(FunctionWriter& writer, int lanes, ScalarType dtype, Literal literal);

/// The first `count` lanes of a vector, with zeros after them up to `lanes`.
///
/// Padding must not repeat a lane. LLVM 19 turns each use of a loaded vector's lane as a scalar
/// into a load of its own. If it does so twice for one lane, it can make a cycle in its graph, and
/// then recurses until the stack ends.
llvm::Value* resize(FunctionWriter& writer, llvm::Value* vector, int count, int lanes);

/// The first `count` parts of a square's transpose. Parts that the square lacks are zeros.
Lanes transpose(Lanes square, int count);

}  // namespace weft
