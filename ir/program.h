// What a graph becomes: kernels, matrix products and sorts in order, over numbered buffers.
#pragma once
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/kernel.h"
#include "ir/slide.h"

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
  /// Set by memory planning: the buffer that owns the memory which this one uses (often itself).
  std::optional<int> home;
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

/// An operand of a matmul that is the `patches` of images in memory.
struct PatchesDef {
  int operand = 0;
  Slides slides;
  Size channels;
  Shape strides;  ///< For the channels, then for each slide.
};

/// `c = a @ b` for each batch entry; `c` is dense.
struct MatmulDef {
  Shape batch;
  Size m, n, k;
  /// A stride for each batch dim, then for rows and for columns, which are 0 for patches.
  Shape a_strides, b_strides;
  std::optional<PatchesDef> patches;
};

/// The positions of the `count` smallest or largest elements in each row; both buffers are dense.
struct SortDef {
  Size rows, length, count;
  bool largest = false;
};

struct Step {
  std::variant<Kernel, MatmulDef, SortDef> work;
  /// One for each of the kernel's buffers; or a routine's operands and then its result.
  std::vector<Pointer> pointers;
  /// The graph's scalar that each of the kernel's scalars is.
  std::vector<int> scalars;
  /// The chain that it belongs to, if any. A kernel's first `row_loops` loops then go through the
  /// chain's rows in order, and spend equally long on each.
  std::optional<int> chain;
  int row_loops = 0;
  /// The fused group that it runs all or part of, and the recorded nodes that went into that. A
  /// copy that memory planning adds has none of those.
  int group = 0;
  std::vector<int> recorded;
};

/// Consecutive steps that can run a few rows at a time, so that what passes between them is still
/// in cache. Each such buffer is cut into `rows` equal parts, and the work on one row touches only
/// its own part of them.
struct Chain {
  Size rows;
  /// A matmul and one element-wise kernel, whose last loop is over the product's columns. The
  /// kernel can follow the matmul on any rectangle.
  bool is_epilogue = false;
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
