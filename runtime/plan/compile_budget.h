// Whether a graph that has no plan is worth compiling, or had better run op by op (op_by_op.h).
//
// A plan pays by being reused, or by saving much in one run. Nobody knows beforehand which graphs
// will come again, so each thread may *owe* a fraction of a second for plans that have not paid
// yet. Past that, a graph runs op by op until it has shown that it recurs. So a loop that repeats
// is compiled at once, and one that never does soon stops compiling.
//
// Costs are estimated from counts and sizes, never from a clock: the two ways may round a sum
// differently, and a program must give the same bits on every run.
#pragma once
#include "runtime/plan/signature.h"

namespace weft {

/// Call under the evaluation lock, when no plan covers the walk. Saying yes charges the thread.
bool should_compile(const Walk& walk, const Signature& signature);

/// Credits the thread with what a cached plan of so many nodes has saved.
void note_plan_reused(size_t nodes);

}  // namespace weft
