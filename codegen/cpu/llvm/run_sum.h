#pragma once
#include "codegen/cpu/dots.h"
#include "codegen/cpu/llvm/lanes.h"

namespace weft {

/// The sum of one run of a `dot`'s terms (codegen/cpu/dots.h). It starts at 0 where it is made.
class RunSum {
 public:
  RunSum(FunctionWriter& writer, Factors factors, const Lanes& zero, size_t parts);

  /// `values` are the instructions'. With a `mask`, only its parts and lanes count.
  void add(const std::vector<Lanes>& values, const Lanes& mask);
  Lanes result(const std::vector<Lanes>& values);

 private:
  FunctionWriter& writer_;
  Factors factors_;
  std::vector<llvm::AllocaInst*> sums_;
  size_t used_ = 0;
};

}  // namespace weft
