// The kernel IR, shared by every back end: loops, index expressions and a scalar body.
//
// The body says what is computed, not where: an instruction varies with the loops that its index
// and operands mention. A reduction folds its operand over all the serial loops, so its result
// varies with the parallel loops only, and later instructions may use it (as softmax does). The
// order, tiling, vectors and threads are each back end's to choose.
#pragma once
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/op_table.h"
#include "ir/symbolic/index.h"

namespace weft {

struct Loop {
  Size extent;
  /// A parallel loop's iterations are independent. A serial loop is reduced or accumulated over.
  bool serial = false;
};

/// Besides element-wise ops and reductions:
///
///     constant             `literal`
///     scalar               run-time number `argument`
///     iota                 the value of `index`
///     load                 buffer `argument` at `index`
///     store x              writes x there. Loads see memory as it was before the kernel
///     accumulate x         combines x with what is there, in the order of the serial loops
///     cumsum x, cumprod x  the fold of x over the serial iterations so far, this one included
struct Instruction {
  Op op = Op::kConstant;
  ScalarType dtype = kFloat32;
  std::vector<int> operands;
  Index index;
  int argument = 0;
  Literal literal;
  Op combiner = Op::kStore;  ///< Of `accumulate`.

  bool writes() const { return op == Op::kStore || op == Op::kAccumulate; }
  /// The operands, and the instructions whose values the index uses.
  std::vector<int> dependencies() const;
};

struct Kernel {
  std::vector<ScalarType> buffers;
  /// Parallel loops come first. No extent is 0.
  std::vector<Loop> loops;
  std::vector<Instruction> body;
  /// For a split reduction: each iteration of loop 0 covers one piece of this serial loop's range.
  std::optional<int> split_loop;

  int loop_count() const { return static_cast<int>(loops.size()); }
  int size() const { return static_cast<int>(body.size()); }
  bool has_serial_loop() const { return !loops.empty() && loops.back().serial; }
  /// Whether the serial loops must run one iteration after another.
  bool is_ordered() const;
  /// The product of the extents, counting a split loop's range once.
  Size iteration_count() const;
  /// A rough count of the vector instructions in one pass over the body.
  int cost() const;
};

/// A set of a kernel's loops, one bit each.
using LoopSet = uint64_t;
constexpr LoopSet loop_bit(int loop) { return LoopSet{1} << loop; }

/// When an instruction can be computed. A *sweep* is one pass over the serial loops. Softmax makes
/// three over each row: for its maximum, for its sum, and to write it.
struct Placement {
  LoopSet loops = 0;  ///< The loops that it varies with.
  int sweep = 0;      ///< How many sweeps must finish first.
};
std::vector<Placement> place_instructions(const Kernel& kernel);
/// The loops that an atom varies with.
LoopSet loops_of(const Atom& atom, const std::vector<Placement>& placements);
LoopSet serial_loops(const Kernel& kernel);

/// Marks the instructions that `roots` depend on, and the roots. The search does not go past an
/// instruction for which `is_known` holds.
std::vector<bool> needed_for(const Kernel& kernel, const std::vector<int>& roots,
                             const std::function<bool(int)>& is_known);

/// Throws `InternalError`, showing the kernel, unless it is well formed.
void verify(const Kernel& kernel);

/// Its main ops and a hash, such as `weft_exp_sum_div_3fa2c1`. Profilers and debuggers show it.
std::string kernel_name(const Kernel& kernel);

/// Kernels as text; docs/ir.md gives the grammar. Symbols appear by name, without their hints.
std::string to_string(const Kernel& kernel);
/// Reads what `to_string` writes, after any `symbol` declarations.
Kernel parse_kernel(std::string_view text);

}  // namespace weft
