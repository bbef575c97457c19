#pragma once
#include <vector>

#include "codegen/cpu/llvm/lanes.h"
#include "ir/op_table.h"

namespace weft {

/// The running value of one reduction or scan.
///
/// A long sum must not drift, as adding floats one by one does. A float32 sum runs in float64, and
/// a float64 sum carries its rounding errors along and adds them back at the end. A short sum needs
/// neither.
class Accumulator {
 public:
  /// If `folds_lanes`, all lanes of all parts belong to one row; if not, each lane is a row.
  Accumulator(FunctionWriter& writer, Op op, ScalarType dtype, int lanes, size_t parts,
              bool folds_lanes, bool is_long);

  /// What a lane that takes no part must hold.
  const Lanes& identity() const { return identity_; }
  void add(Lanes value);
  /// The fold so far; if lanes are folded, in every lane.
  Lanes result();

 private:
  using Variables = std::vector<llvm::AllocaInst*>;
  Variables start(const Lanes& initial, size_t parts);
  Lanes get(const Variables& variables);
  void set(const Variables& variables, const Lanes& value);
  Lanes combine(const Lanes& a, const Lanes& b) const;
  Lanes widen(const Lanes& value) const;
  Lanes fold_lanes(Lanes value) const;
  bool folds_at_once() const { return folds_lanes_ && op_ == Op::kMul && identity_.is_float(); }
  Lanes multiply_neighbours(Lanes value) const;

  FunctionWriter& writer_;
  Op op_;  // The combiner.
  ScalarType dtype_;
  bool folds_lanes_;
  bool is_careful_;
  Lanes identity_;
  Variables total_;
  Variables lost_;  // Empty unless this is a float64 sum.
};

}  // namespace weft
