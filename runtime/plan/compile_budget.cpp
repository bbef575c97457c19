#include "runtime/plan/compile_budget.h"

#include <algorithm>

#include "runtime/plan/plan_cache.h"
#include "runtime/settings.h"
#include "support/lru_cache.h"

namespace weft {
namespace {

// All are in microseconds, rounded from bench/peers/loops.py on one x86 core.
//
// The passes take a time for each node. Kernels take far more, but a graph of many nodes repeats
// them.
constexpr double kPlanCost = 2000, kPassCost = 25, kKernelCost = 150;
constexpr size_t kNodesWithNewKernels = 400;
// What running op by op adds for each node.
constexpr double kNodeCost = 2;
// Fusion saves about half of the memory traffic, which goes at 10 GB/s.
constexpr double kSavingPerByte = 0.5 / 10'000;

// Short enough to pass for a program's start-up.
constexpr double kMaxDebt = 150'000;
// Ops that run uncompiled repay a little, so a program that goes on to something else can compile
// that.
constexpr double kRepaidShare = 0.1;
// The third time that a structure comes, it is probably in a loop. It then gets its first two
// plans, with constant and with symbolic sizes, from a second allowance.
constexpr int kRunsThatShowALoop = 2, kPlansOnTrust = 2;
// As many as the cache of plans has.
constexpr size_t kStructuresRemembered = 1024;

constinit thread_local double debt = 0;

struct Record {
  int plans = 0;
  // Op by op, since the last of those.
  int runs = 0;
  double lost = 0;
};

// By hash, since a structure that never recurs may be huge.
Record& record_of(const Signature& signature) {
  static auto& records = *new LruCache<size_t, Record>(kStructuresRemembered);
  return records[std::hash<std::u32string>()(signature.structure)];
}

double compile_cost(size_t nodes) {
  return kPlanCost + kPassCost * static_cast<double>(nodes) +
         kKernelCost * static_cast<double>(std::min(nodes, kNodesWithNewKernels));
}

// What the ops would read and write one by one. A write or a gather touches only a part of its
// first operand, and views and sources never reach memory.
double eager_bytes(const Walk& walk) {
  double bytes = 0;
  for (const Walk::Visit& visit : walk.visits) {
    const OpKind kind = kind_of(visit.op);
    if (kind == OpKind::kSource || visit.op == Op::kView) continue;
    if (kind != OpKind::kWrite) bytes += static_cast<double>(visit.node->bytes());
    const bool skips_first = kind == OpKind::kWrite || kind == OpKind::kGather;
    for (const int operand : walk.operands_of(visit).subspan(skips_first ? 1 : 0))
      bytes += static_cast<double>(walk.visits[operand].node->bytes());
  }
  return bytes;
}

void repay(double amount) { debt = std::max(debt - amount, 0.0); }

}  // namespace

bool should_compile(const Walk& walk, const Signature& signature) {
  if (compile_policy() != CompilePolicy::kPaying) return compile_policy() == CompilePolicy::kAlways;
  // Op by op, a packed weight's floats would be stored, and each shape would need a plan anyway.
  if (std::ranges::count(walk.visits, Op::kDequantize, &Walk::Visit::op) != 0) return true;
  const double cost = compile_cost(walk.visits.size());
  const double fusion_saving = kSavingPerByte * eager_bytes(walk);
  const double overhead = kNodeCost * static_cast<double>(walk.visits.size());
  Record& record = record_of(signature);
  // A structure whose sizes keep missing its plans must wait longer for each new one.
  const bool has_paid = record.lost + fusion_saving >= cost * (1 + record.plans);
  const bool is_in_a_loop = record.runs >= kRunsThatShowALoop && record.plans < kPlansOnTrust;
  if (has_paid || debt + cost <= kMaxDebt || (is_in_a_loop && debt <= 2 * kMaxDebt)) {
    if (!has_paid) debt += cost;
    record = {.plans = record.plans + 1};
    return true;
  }
  // So a loop whose sizes change needs no plan with constant ones first.
  if (++record.runs == kRunsThatShowALoop) note_sizes(signature);
  record.lost += overhead + fusion_saving;
  repay(kRepaidShare * (overhead + fusion_saving));
  return false;
}

void note_plan_reused(size_t nodes) { repay(kNodeCost * static_cast<double>(nodes)); }

}  // namespace weft
