#include "codegen/cpu/llvm/run_sum.h"

namespace weft {

RunSum::RunSum(FunctionWriter& writer, Factors factors, const Lanes& zero, size_t parts)
    : writer_(writer), factors_(std::move(factors)), sums_(parts) {
  for (llvm::AllocaInst*& sum : sums_) {
    sum = writer.variable(zero.type());
    writer.CreateStore(zero[0], sum);
  }
}

void RunSum::add(const std::vector<Lanes>& values, const Lanes& mask) {
  const size_t parts = mask ? mask.parts.size() : sums_.size();
  used_ = std::max(used_, parts);
  for (size_t k = 0; k < parts; ++k) {
    llvm::Value* before = writer_.get(sums_[k]);
    llvm::Value* first = values[factors_.terms.front()][k];
    llvm::Value* after =
        factors_.terms.size() == 1
            ? writer_.CreateFAdd(first, before)
            : writer_.CreateIntrinsic(before->getType(), llvm::Intrinsic::fmuladd,
                                      {first, values[factors_.terms.back()][k], before});
    writer_.CreateStore(mask ? writer_.CreateSelect(mask[k], after, before) : after, sums_[k]);
  }
}

Lanes RunSum::result(const std::vector<Lanes>& values) {
  Lanes total{&writer_, {}};
  for (size_t k = 0; k < used_; ++k) total.parts.push_back(writer_.get(sums_[k]));
  for (const int scale : factors_.scales) total = total * values[scale];
  return total;
}

}  // namespace weft
