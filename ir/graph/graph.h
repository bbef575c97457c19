#pragma once
#include <absl/functional/function_ref.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "ir/graph/attributes.h"
#include "ir/graph/conv_dims.h"
#include "ir/graph/window.h"
#include "ir/op_table.h"
#include "ir/origin.h"

namespace weft {

/// A node's position in its graph.
using NodeId = int;

/// A signature keeps a rank in one byte.
inline constexpr int kMaxRank = 255;

/// Values have no strides: each is its elements in row-major order.
struct Type {
  ScalarType dtype = kFloat32;
  Shape shape;
  /// The results of a routine that gives a tuple. That has the first one's dtype, and no dims.
  std::vector<Type> parts;
};
std::string to_string(const Type& type);

/// One op applied to earlier nodes. Its row in the op table says which attribute counts.
///
///     input                    the next buffer; `donated` if the graph may overwrite it, and
///     `steady`
///                              if it has been the same for several runs
///     scalar                   the next run-time number; passes never read its example `literal`
///     constant                 `literal` at every position
///     iota                     each element's row-major position
///     empty                    elements that nothing reads before they are written
///     random seed, draw, i     see ir/philox.h
///     view x                   what `window` shows of x
///     contiguous x             x, in memory of its own
///     packed x                 likewise, for a reader that needs it so. No pass removes it, and if
///                              x depends only on a steady input, it is kept between runs
///     unpacked x               x, which the one matmul that reads it computes a block at a time
///     dot x                    a sum of products, whose factors may be fused and regrouped
///     pair_dot a, b            the dot product, in int32, of the two int16 in each one's low bits
///     dequantize codes, ...    the matrix that quantised parts stand for; see dequantize.h
///     update x, v              x with what `window` shows replaced by v; it shows no element twice
///     gather x, i              x with its coordinate along `axes` (one dim) taken from i
///     scatter x, i, v          x with v put, in order, where `gather x, i` would read
///     scatter_add x, i, v      likewise, combining v with what is there; so do _mul, _max and _min
///     smallest x, largest x    for each row along the last dim, the positions of as many such
///                              elements as the result has, in order. Stable; NaN is the largest
///     poisson rate, u          a Poisson draw, for which the bits of u are the seed
///     custom ...               a user's function with its own derivative; in histories only
///     example x                what `vmap` shows of the batch x; in the trace and histories only
///     matmul a, b              [..., m, k] by [..., k, n], with equal leading dims
///     conv x, w                images [N, G, C, sizes...] by filters [G, O, C, taps...], which
///                              gives y of [N, G, O, counts...]. G counts the groups of channels
///     conv_input y, w          the gradients of `sum(conv(x, w) * y)` by x...
///     conv_weight x, y         ...and by w
///     patches x                [..., C, sizes...] as a matrix with a row for each tap of each
///                              channel and a column for each window. Only a matmul reads one,
///                              or its transpose
///     result t                 one part of the tuple t
///     checked x, witness       x; the runtime fails its readers if the witness found a bad element
///
/// The other routines are described in their files in ir/routines/.
struct Node {
  Op op = Op::kInput;
  std::vector<NodeId> operands;
  Type type;
  Window window;
  Axes axes = 0;
  Literal literal;
  bool donated = false, steady = false;
  ConvDims conv_dims;
  RoutineOptions options;
  ResultNumber result;
  Check check;
  Provenance provenance;

  /// The one dim in `axes`.
  int dim() const { return __builtin_ctzll(axes); }
  Size element_count() const { return weft::element_count(type.shape); }
};

/// A pure computation in SSA form, in an order where operands come first. It holds no buffers:
/// inputs and scalars are each numbered by their order of appearance. Passes make new graphs.
struct Graph {
  std::vector<Node> nodes;
  std::vector<NodeId> outputs;
  std::shared_ptr<Symbols> symbols = std::make_shared<Symbols>();

  const Node& operator[](NodeId id) const { return nodes[id]; }
  NodeId size() const { return static_cast<NodeId>(nodes.size()); }
};

/// Whether the node is part of the graph's signature, which no pass changes.
inline bool is_parameter(const Node& node) {
  return node.op == Op::kInput || node.op == Op::kScalar;
}

/// Replaces each of the node's sizes, strides and offsets.
void change_sizes(Node& node, absl::FunctionRef<Size(const Size&)> change);

/// The type that `node` has, given its operands' types. A source's own type is returned as it is.
/// Throws `Error` if the operands or attributes do not suit the op. Adds no guard.
Type infer_type(const Node& node, const std::vector<const Type*>& operands);

/// Throws `Error`, naming the node's op, unless the two have one dtype and, but along `except`, one
/// shape.
void check_match(const Node& node, const Type& a, const Type& b, Axes except = 0);

/// Throws `InternalError`, showing the graph, unless it is well formed.
void verify(const Graph& graph);

}  // namespace weft
