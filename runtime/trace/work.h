#pragma once
#include "ir/routines/attention.h"
#include "ir/routines/sort.h"
#include "runtime/trace/trace.h"

namespace weft {

/// Roughly how many element-wise ops on one element an op costs, beyond the writing of its result.
inline double inner_work(const Operation& operation, const NodeRefs& operands) {
  // A multiply-add in a matmul takes about a sixteenth of the time of an op that goes through
  // memory.
  constexpr double kMultiplyAddWork = 1.0 / 16;
  const OpKind kind = kind_of(operation.op);
  if (kind != OpKind::kReduce && kind != OpKind::kRoutine && kind != OpKind::kConvolution) return 0;
  const auto first = static_cast<double>(operands[0]->numel());
  if (kind == OpKind::kReduce) return first;
  const Dims& last = operands.back()->operation.sizes;
  if (is_sort(operation.op)) return first;
  if (operation.op == Op::kAttention || operation.op == Op::kAttentionGradient) {
    const Dims& keys = operands[attention::kKeys]->operation.sizes;
    return 2 * kMultiplyAddWork * first * static_cast<double>(keys[keys.size() - 2]);
  }
  if (kind == OpKind::kRoutine) return kMultiplyAddWork * first * static_cast<double>(last.back());
  const Dims& filters = operation.op == Op::kConvWeight ? operation.sizes : last;
  return kMultiplyAddWork * first *
         static_cast<double>(filters[1] * product(IntArrayRef(filters).slice(3)));
}

}  // namespace weft
