#include "passes/cuda/split_scans.h"

#include <bit>

#include "ir/graph/builder.h"
#include "ir/layout.h"

namespace weft {
namespace {

// A block of threads scans a contiguous row, so this many rows fill a large GPU. One thread scans a
// strided one.
constexpr int64_t kEnoughContiguousRows = 256, kEnoughStridedRows = int64_t{1} << 15;
constexpr int64_t kContiguousPiece = 4096, kStridedPiece = 128;
// With fewer, the two added launches cost as much as they save.
constexpr int64_t kMinPieces = 8;

Value positions(Builder& builder, const Shape& shape) {
  Window along{shape, Shape(shape.size(), 0)};
  along.strides[1] = 1;
  return view(builder.source(Op::kIota, {kInt64, {shape[1]}}), along);
}

// Of [outer, length, inner], along the middle. Gives no value if it is best left whole.
Value scan_in_pieces(Op op, Value x) {
  const Shape shape = x.shape();
  const auto& [outer, length, inner] = std::tie(shape[0], shape[1], shape[2]);
  const bool is_contiguous = inner.is(1);
  const int64_t piece = is_contiguous ? kContiguousPiece : kStridedPiece;
  if ((outer * inner).hint() >= (is_contiguous ? kEnoughContiguousRows : kEnoughStridedRows) ||
      (outer * inner).hint() == 0 || length < kMinPieces * piece)
    return {};
  // A length that varies gets a plan for each power of two. What follows its end is never read.
  const int64_t room = length.is_constant()
                           ? round_up(length.hint(), piece)
                           : static_cast<int64_t>(std::bit_ceil<uint64_t>(length.hint()));
  if (length > room || 2 * length <= room) return {};
  Builder& builder = *x.builder;
  const ScalarType dtype = x.dtype();
  if (!length.is(room)) {
    const Shape padded{outer, room, inner};
    const Value last =
        view(builder.source(Op::kIota, {kInt64, {length}}), {padded, {0, 0, 0}, length - 1});
    x = apply(Op::kGather, {x, apply(Op::kMinimum, {positions(builder, padded), last})},
              axis_bit(1));
  }
  const Shape cut{outer, room / piece, piece, inner};
  const Shape ends{outer, room / piece, inner};
  const Value pieces = reshape(cast(x, dtype == kFloat32 ? kFloat64 : dtype), cut);
  const Value totals =
      reshape(apply(op == Op::kCumsum ? Op::kSum : Op::kProd, {pieces}, axis_bit(2)), ends);
  Value running = scan_in_pieces(op, totals);
  if (!running) running = apply(op, {totals}, axis_bit(1));
  const Value number = positions(builder, ends);
  const Value previous =
      apply(Op::kGather, {running, apply(Op::kMaximum, {number - 1, constant_like(number, 0)})},
            axis_bit(1));
  const Value before =
      where(equals(number, 0), constant_like(running, op == Op::kCumsum ? 0 : 1), previous);
  const Value whole =
      apply(combiner_of(op), {expand(reshape(before, {outer, room / piece, 1, inner}), cut),
                              apply(op, {pieces}, axis_bit(2))});
  return view(cast(whole, dtype), Window::narrowed({outer, room, inner}, 1, 0, length));
}

}  // namespace

Graph split_scans(const Graph& graph) {
  return rewrite(graph, [](GraphBuilder& builder, Node node) {
    if (kind_of(node.op) != OpKind::kScan ||
        node.type.shape[node.dim()].hint() < kMinPieces * kStridedPiece)
      return builder.add(std::move(node));
    const Shape& shape = node.type.shape;
    const auto dim = shape.begin() + node.dim();
    const Shape folded{element_count({shape.begin(), dim}), *dim,
                       element_count({dim + 1, shape.end()})};
    const Value result = scan_in_pieces(node.op, reshape(builder.value(node.operands[0]), folded));
    return result ? reshape(result, shape) : builder.add(std::move(node));
  });
}

}  // namespace weft
