#include "passes/fusion/split_loops.h"

namespace weft {
namespace {

struct Split {
  int loop;
  Size outer, inner;
};

// In `(stride * i + ...) / divisor`, the quotient steps once for each `divisor / stride` of i.
std::optional<Split> split_for(const Atom& division) {
  for (const auto& [atom, stride] : division.operand->terms()) {
    if (atom.kind != Atom::Kind::kLoop) continue;
    const std::optional<Size> inner =
        divide_exactly(division.size, stride.hint() < 0 ? 0 - stride : stride);
    if (!inner || inner->is(1) || inner->hint() <= 0) continue;
    const std::optional<Size> outer = divide_exactly(atom.size, *inner);
    if (outer && !outer->is(1)) return Split{atom.id, *outer, *inner};
  }
  return std::nullopt;
}

std::optional<Split> find_split(const Kernel& kernel) {
  std::optional<Split> split;
  for (const Instruction& instruction : kernel.body) {
    instruction.index.for_each_atom([&](const Atom& atom) {
      if (!split && atom.operand) split = split_for(atom);
    });
  }
  return split;
}

void apply(const Split& split, Kernel& kernel) {
  kernel.loops[split.loop].extent = split.inner;
  kernel.loops.insert(kernel.loops.begin() + split.loop,
                      Loop{split.outer, kernel.loops[split.loop].serial});
  for (Instruction& instruction : kernel.body) {
    instruction.index = instruction.index.substitute([&](const Atom& atom) {
      if (atom.kind == Atom::Kind::kValue) return Index::value(atom.id, atom.size);
      if (atom.id != split.loop) {
        return Index::loop(atom.id > split.loop ? atom.id + 1 : atom.id, atom.size);
      }
      return Index::loop(atom.id, split.outer) * split.inner +
             Index::loop(atom.id + 1, split.inner);
    });
  }
}

}  // namespace

Kernel split_loops(Kernel kernel) {
  while (const std::optional<Split> split = find_split(kernel)) apply(*split, kernel);
  return kernel;
}

std::optional<int> split_off_rows(Kernel& kernel, const Size& count) {
  Size left = count;
  for (int loop = 0; loop < kernel.loop_count() && !kernel.loops[loop].serial; ++loop) {
    const Size extent = kernel.loops[loop].extent;
    if (const std::optional<Size> inner = divide_exactly(extent, left)) {
      if (!inner->is(1)) apply({loop, left, *inner}, kernel);
      return loop + 1;
    }
    const std::optional<Size> rest = divide_exactly(left, extent);
    if (!rest) break;
    left = *rest;
  }
  return std::nullopt;
}

}  // namespace weft
