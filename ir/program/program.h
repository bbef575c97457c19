// What a graph becomes: kernels and calls of routines in order, over numbered buffers.
#pragma once
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/kernel/kernel.h"
#include "ir/routines/matmul.h"

namespace weft {

/// Memory for one value. Only `initial` lets a buffer's contents predate the step that writes it.
struct BufferDef {
  ScalarType dtype = kFloat32;
  Size elements;
  /// The graph input that it is, if any, and whether that may be overwritten.
  std::optional<int> input;
  bool donated = false;
  /// The buffer that this one starts out equal to, if its step writes only part of it.
  std::optional<int> initial;
  /// The buffer whose allocation this one reuses (often itself). Set by memory planning. Unless it
  /// is an input's, an allocation is as large as the largest of its buffers.
  std::optional<int> allocation;
  /// Whether only one chain uses it, so that memory need hold just the rows being worked on.
  bool is_private = false;

  Size bytes() const { return elements * byte_width(dtype); }
};

/// A place in a buffer. Offsets are bound at launch, so one kernel serves every slice.
struct Pointer {
  int buffer = 0;
  Size offset;
  bool written = false;
};

struct Step {
  std::variant<Kernel, Call> work;
  /// One for each of the kernel's buffers; or a routine's operands and then its results.
  std::vector<Pointer> pointers;
  /// The graph's scalar that each of the kernel's scalars is.
  std::vector<int> scalars;
  /// The chain that it belongs to, if any. A kernel's first `row_loops` loops then go through the
  /// chain's rows in order, and spend equally long on each.
  std::optional<int> chain;
  int row_loops = 0;
  /// On a GPU, neighbouring kernels that have the same number here run at once.
  std::optional<int> launch;
  /// Whether it writes the `unpacked` panels of a matmul. In a chain, its rows are those panels.
  bool is_prologue = false;
  /// The fused group that it runs all or part of, and the recorded nodes that went into that. A
  /// copy that memory planning adds has none of those.
  int group = 0;
  std::vector<int> recorded;

  /// Null for a call.
  const Kernel* kernel() const { return std::get_if<Kernel>(&work); }
  /// Null for a kernel.
  const Call* call() const { return std::get_if<Call>(&work); }
  std::optional<MatmulDef> matmul() const { return call() ? as_matmul(*call()) : std::nullopt; }
};

/// Consecutive steps that are tiled together: they take turns on a few rows at a time, so that what
/// passes between them is still in cache. Each such buffer is cut into `rows` equal parts, and the
/// work on one row touches only its own part of them.
struct Chain {
  Size rows;
  /// A routine such as matmul, and after it one element-wise kernel, whose last loop is over the
  /// last dim of the routine's result. The kernel can follow the routine on any rectangle.
  bool has_epilogue = false;
  /// A matmul, and before it the kernel that computes its second operand, a few panels at a time.
  bool has_prologue = false;

  /// Whether a routine calls the other steps, which then do not take turns by rows.
  bool is_led_by_routine() const { return has_epilogue || has_prologue; }
};

struct Program {
  std::vector<BufferDef> buffers;
  std::vector<Step> steps;
  std::vector<Chain> chains;
  std::vector<int> outputs;
  std::shared_ptr<Symbols> symbols;

  int add_buffer(BufferDef buffer);
};

/// For each buffer: its uses by pointers, as an output, and as an initial value.
std::vector<int> count_uses(const Program& program);

std::string to_string(const Step& step);
std::string to_string(const Program& program);

/// Throws `InternalError` unless each kernel is well formed and each step finds the buffers that it
/// reads written and, once memory is planned, not yet overwritten.
void verify(const Program& program);

}  // namespace weft
