#include "codegen/cpu/llvm/lanes.h"

#include <numeric>

namespace weft {

Lanes Lanes::filled(double value) const { return {writer, {llvm::ConstantFP::get(type(), value)}}; }

Lanes Lanes::filled(int64_t value) const {
  if (is_float()) return filled(static_cast<double>(value));
  const llvm::APInt bits = llvm::APInt(64, value).trunc(type()->getScalarSizeInBits());
  return {writer, {llvm::ConstantInt::get(type(), bits)}};
}

Lanes Lanes::cast(llvm::Instruction::CastOps op, llvm::Type* element) const {
  llvm::Type* result = type()->getWithNewType(element);
  return each_part([&](llvm::Value* x) { return writer->CreateCast(op, x, result); }, *this);
}

Lanes binary(llvm::Instruction::BinaryOps op, const Lanes& a, const Lanes& b) {
  return each_part([&](auto* x, auto* y) { return a.writer->CreateBinOp(op, x, y); }, a, b);
}

Lanes compare(llvm::CmpInst::Predicate predicate, const Lanes& a, const Lanes& b) {
  return each_part([&](auto* x, auto* y) { return a.writer->CreateCmp(predicate, x, y); }, a, b);
}

Lanes select(const Lanes& condition, const Lanes& if_true, const Lanes& if_false) {
  return each_part([&](auto... xs) { return condition.writer->CreateSelect(xs...); }, condition,
                   if_true, if_false);
}

Lanes intrinsic(llvm::Intrinsic::ID id, const Lanes& x) {
  return each_part([&](auto* part) { return x.writer->CreateUnaryIntrinsic(id, part); }, x);
}

Lanes fma(const Lanes& a, const Lanes& b, const Lanes& c) {
  return each_part(
      [&](auto... xs) {
        return a.writer->CreateIntrinsic(a.type(), llvm::Intrinsic::fma, {xs...});
      },
      a, b, c);
}

Lanes constant_lanes(FunctionWriter& writer, int lanes, ScalarType dtype, Literal literal) {
  llvm::Type* element = writer.register_type(dtype);
  llvm::Value* bits = writer.getIntN(element->getScalarSizeInBits(), literal.bits);
  return {&writer, {writer.CreateVectorSplat(lanes, writer.CreateBitCast(bits, element))}};
}

llvm::Value* resize(FunctionWriter& writer, llvm::Value* vector, int count, int lanes) {
  const auto present =
      static_cast<int>(llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements());
  if (present == lanes && count == lanes) return vector;
  std::vector<int> sources(lanes, present);
  std::iota(sources.begin(), sources.begin() + count, 0);
  return writer.CreateShuffleVector(vector, llvm::Constant::getNullValue(vector->getType()),
                                    sources);
}

// Each round swaps one bit of the part's number with the same bit of the lane's number.
Lanes transpose(Lanes square, int count) {
  const int size = square.count();
  square.parts.resize(size, llvm::Constant::getNullValue(square.type()));
  for (int bit = 1; bit < size; bit *= 2) {
    llvm::SmallVector<int> low;
    llvm::SmallVector<int> high;
    for (int lane = 0; lane < size; ++lane) {
      const int from = (lane & bit) != 0 ? size : 0;
      low.push_back(from + (lane & ~bit));
      high.push_back(from + (lane | bit));
    }
    for (int part = 0; part < size; ++part) {
      if ((part & bit) != 0) continue;
      llvm::Value* first = square.parts[part];
      llvm::Value* second = square.parts[part | bit];
      square.parts[part] = square.writer->CreateShuffleVector(first, second, low);
      square.parts[part | bit] = square.writer->CreateShuffleVector(first, second, high);
    }
  }
  square.parts.resize(count);
  return square;
}

}  // namespace weft
