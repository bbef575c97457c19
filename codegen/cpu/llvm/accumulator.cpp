#include "codegen/cpu/llvm/accumulator.h"

#include <cmath>

#include "codegen/cpu/llvm/elementwise.h"

namespace weft {

Accumulator::Accumulator(FunctionWriter& writer, Op op, ScalarType dtype, int lanes, size_t parts,
                         bool folds_lanes, bool is_long)
    : writer_(writer),
      op_(combiner_of(op)),
      dtype_(dtype),
      folds_lanes_(folds_lanes),
      is_careful_(op_ == Op::kAdd && is_long),
      identity_(constant_lanes(writer, lanes, dtype, identity_of(op, dtype))) {
  if (folds_lanes) parts = 1;
  total_ = start(widen(identity_), parts);
  if (is_careful_ && dtype == kFloat64) lost_ = start(identity_, parts);
}

Accumulator::Variables Accumulator::start(const Lanes& initial, size_t parts) {
  Variables variables(parts);
  for (auto& variable : variables) variable = writer_.variable(initial.type());
  set(variables, initial);
  return variables;
}

Lanes Accumulator::get(const Variables& variables) {
  Lanes value{&writer_, {}};
  for (llvm::AllocaInst* variable : variables) value.parts.push_back(writer_.get(variable));
  return value;
}

void Accumulator::set(const Variables& variables, const Lanes& value) {
  for (size_t k = 0; k < variables.size(); ++k) writer_.CreateStore(value[k], variables[k]);
}

Lanes Accumulator::combine(const Lanes& a, const Lanes& b) const {
  return emit_elementwise(op_, dtype_, dtype_, {a, b});
}

Lanes Accumulator::widen(const Lanes& value) const {
  if (!is_careful_ || dtype_ != kFloat32) return value;
  return value.cast(llvm::Instruction::FPExt, writer_.getDoubleTy());
}

// Every partial product is of a run of neighbours. A lane's own product would not be: of factors
// that are large and small in turn, one lane would overflow while the next underflowed.
Lanes Accumulator::multiply_neighbours(Lanes value) const {
  std::vector<int> partners(value.count());
  for (int distance = 1; distance < value.count(); distance *= 2) {
    for (int lane = 0; lane < value.count(); ++lane) partners[lane] = lane ^ distance;
    const auto swap = [&](llvm::Value* part) {
      return writer_.CreateShuffleVector(part, partners);
    };
    value = combine(value, each_part(swap, value));
  }
  return value;
}

void Accumulator::add(Lanes value) {
  if (folds_at_once()) value = multiply_neighbours(value);
  // Parts are first combined in pairs, so that the slower, careful step runs once for all of them.
  while (folds_lanes_ && value.parts.size() > 1) {
    const Lanes pair = combine({&writer_, {value[0]}}, {&writer_, {value[1]}});
    value.parts.erase(value.parts.begin(), value.parts.begin() + 2);
    value.parts.push_back(pair[0]);
  }
  const Lanes before = get(total_);
  const Lanes after = combine(widen(value), before);
  set(total_, after);
  if (lost_.empty()) return;
  // Knuth's two-sum: what rounding dropped from each addend.
  const Lanes taken = after - before;
  set(lost_, get(lost_) + ((before - (after - taken)) + (value - taken)));
}

// Each round combines every lane with a partner, which leaves the whole result in lane 0.
Lanes Accumulator::fold_lanes(Lanes value) const {
  const int lanes = value.count();
  std::vector<int> partners(lanes);
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    for (int lane = 0; lane < lanes; ++lane)
      partners[lane] = lane < distance ? lane + distance : lane;
    value = combine(value, {&writer_, {writer_.CreateShuffleVector(value[0], partners)}});
  }
  return {&writer_, {writer_.CreateShuffleVector(value[0], std::vector<int>(lanes, 0))}};
}

Lanes Accumulator::result() {
  Lanes total = get(total_);
  if (!lost_.empty()) total = select(magnitude(total) < INFINITY, total + get(lost_), total);
  if (folds_lanes_ && !folds_at_once()) total = fold_lanes(total);
  if (total.type() == identity_.type()) return total;
  return total.cast(llvm::Instruction::FPTrunc, identity_.element_type());
}

}  // namespace weft
