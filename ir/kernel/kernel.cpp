#include "ir/kernel/kernel.h"

#include <algorithm>
#include <limits>

#include "support/check.h"

namespace weft {
namespace {

void verify_loops(const Kernel& kernel) {
  WEFT_CHECK(kernel.loop_count() < std::numeric_limits<LoopSet>::digits, "too many loops");
  WEFT_CHECK(std::ranges::is_sorted(kernel.loops, {}, &Loop::serial),
             "a parallel loop follows a serial one");
  for (const Loop& loop : kernel.loops) WEFT_CHECK(loop.extent.hint() > 0, "a loop is empty");
  if (const auto shared = kernel.split_loop) {
    WEFT_CHECK(
        *shared < kernel.loop_count() && kernel.loops[*shared].serial && !kernel.loops[0].serial,
        "only a serial loop can be shared out, and only by a parallel one");
  }
}

void verify_instruction(const Kernel& kernel, int id) {
  const Instruction& instruction = kernel.body[id];
  const OpDef& def = op_def(instruction.op);
  WEFT_CHECK(std::ssize(instruction.operands) == def.arity, "%{} has the wrong arity", id);
  for (const int used : instruction.dependencies()) {
    WEFT_CHECK(used >= 0 && used < id && !kernel.body[used].writes(),
               "%{} uses %{}, which has no value there", id, used);
  }
  instruction.index.for_each_atom([&](const Atom& atom) {
    if (atom.kind == Atom::Kind::kLoop) {
      WEFT_CHECK(
          atom.id < kernel.loop_count() && identical(atom.size, kernel.loops[atom.id].extent),
          "%{} uses a loop that the kernel lacks", id);
    } else if (atom.kind == Atom::Kind::kValue) {
      WEFT_CHECK(kernel.body[atom.id].dtype == kInt64, "%{} is indexed by a non-integer", id);
    }
  });
  std::vector<ScalarType> dtypes;
  dtypes.reserve(instruction.operands.size());
  for (const int operand : instruction.operands) dtypes.push_back(kernel.body[operand].dtype);
  ScalarType expected = instruction.dtype;
  switch (def.kind) {
    case OpKind::kElementwise:
      expected = elementwise_dtype(instruction.op, dtypes, expected);
      break;
    case OpKind::kReduce:
    case OpKind::kScan:
      WEFT_CHECK(kernel.has_serial_loop(), "%{} has no serial loop to reduce over", id);
      expected = dtypes[0];
      break;
    case OpKind::kMemory:
      WEFT_CHECK(instruction.argument < std::ssize(kernel.buffers), "%{} has no buffer", id);
      expected = kernel.buffers[instruction.argument];
      WEFT_CHECK(dtypes.empty() || dtypes[0] == expected, "%{} writes the wrong dtype", id);
      break;
    default:
      WEFT_CHECK(def.op == Op::kConstant || def.op == Op::kScalar || def.op == Op::kIota,
                 "{} belongs in a graph, not in a kernel", def.op);
      if (def.op == Op::kIota) expected = kInt64;
  }
  WEFT_CHECK(instruction.dtype == expected, "%{} should be {}", id, ir_name(expected));
}

}  // namespace

std::vector<int> Instruction::dependencies() const {
  std::vector<int> result = operands;
  index.for_each_atom([&](const Atom& atom) {
    if (atom.kind == Atom::Kind::kValue) result.push_back(atom.id);
  });
  return result;
}

bool Kernel::is_ordered() const {
  return std::ranges::any_of(body, [](const Instruction& instruction) {
    return instruction.op == Op::kAccumulate || kind_of(instruction.op) == OpKind::kScan;
  });
}

Size Kernel::iteration_count() const {
  Size count = 1;
  for (int loop = split_loop ? 1 : 0; loop < loop_count(); ++loop) {
    count = count * loops[loop].extent;
  }
  return count;
}

int Kernel::cost() const {
  int total = 0;
  for (const Instruction& instruction : body) total += op_def(instruction.op).cost;
  return total;
}

LoopSet serial_loops(const Kernel& kernel) {
  LoopSet loops = 0;
  for (int loop = 0; loop < kernel.loop_count(); ++loop) {
    if (kernel.loops[loop].serial) loops |= loop_bit(loop);
  }
  return loops;
}

LoopSet loops_of(const Atom& atom, const std::vector<Placement>& placements) {
  if (atom.kind == Atom::Kind::kLoop) return loop_bit(atom.id);
  if (atom.kind == Atom::Kind::kValue) return placements[atom.id].loops;
  LoopSet loops = 0;
  for (const Index::Term& term : atom.operand->terms()) loops |= loops_of(term.atom, placements);
  return loops;
}

std::vector<Placement> place_instructions(const Kernel& kernel) {
  const LoopSet parallel = (loop_bit(kernel.loop_count()) - 1) & ~serial_loops(kernel);
  std::vector<Placement> placements;
  for (const Instruction& instruction : kernel.body) {
    Placement placement;
    for (const int used : instruction.dependencies()) {
      placement.loops |= placements[used].loops;
      placement.sweep = std::max(placement.sweep, placements[used].sweep);
    }
    for (const Index::Term& term : instruction.index.terms()) {
      placement.loops |= loops_of(term.atom, placements);
    }
    if (kind_of(instruction.op) == OpKind::kReduce) placement = {parallel, placement.sweep + 1};
    if (kind_of(instruction.op) == OpKind::kScan) placement.loops = parallel | serial_loops(kernel);
    if (instruction.op == Op::kAccumulate) placement.loops |= serial_loops(kernel);
    placements.push_back(placement);
  }
  return placements;
}

std::vector<bool> needed_for(const Kernel& kernel, const std::vector<int>& roots,
                             const std::function<bool(int)>& is_known) {
  std::vector<bool> needed(kernel.body.size());
  for (const int root : roots) needed[root] = true;
  for (int id = kernel.size() - 1; id >= 0; --id) {
    if (!needed[id] || is_known(id)) continue;
    for (const int used : kernel.body[id].dependencies()) needed[used] = true;
  }
  return needed;
}

void verify(const Kernel& kernel) {
  try {
    verify_loops(kernel);
    for (int id = 0; id < kernel.size(); ++id) verify_instruction(kernel, id);
    WEFT_CHECK(std::ranges::any_of(kernel.body, &Instruction::writes), "nothing is written");
  } catch (const Error& error) {
    WEFT_BUG("malformed kernel: {}\n{}", error.what(), kernel);
  }
}

}  // namespace weft
