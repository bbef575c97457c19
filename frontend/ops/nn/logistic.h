#pragma once
#include "frontend/tensor/variable.h"

namespace weft {

/// The sigmoids of x and of -x, as two shares of a total. One share is 1 and the other exp(-|x|),
/// so nothing overflows, and the smaller sigmoid is not found by taking the larger from 1.
class Logistic {
 public:
  explicit Logistic(const Variable& x)
      : x_(x), is_low_(x < 0), smaller_(choose(is_low_, x, -x).map(Op::kExp)) {}

  Variable share() const { return choose(is_low_, smaller_, x_.constant(1)); }
  Variable opposite_share() const { return choose(is_low_, x_.constant(1), smaller_); }
  Variable total() const { return 1 + smaller_; }
  Variable log_sigmoid() const {
    return choose(is_low_, x_, x_.constant(0)) - smaller_.map(Op::kLog1p);
  }

 private:
  Variable x_, is_low_, smaller_;
};

}  // namespace weft
