#include "runtime/trace/known_values.h"

#include <algorithm>
#include <limits>

#include "runtime/trace/capturing.h"
#include "runtime/trace/walk.h"
#include "support/lock.h"

namespace weft {
namespace {

// Enough for a slice of `arange`, which is `iota * step + start`, with an offset added.
constexpr int kMaxDepth = 6;
// Scanning this many takes about 10 microseconds. For more, a kernel is faster by more than its
// launch costs.
constexpr int64_t kMaxScanned = 1 << 14;

// Both ends are included. It is wide enough for any product of two int64s.
struct Range {
  __int128 low, high;

  bool holds(const Range& part) const { return low <= part.low && part.high <= high; }
};

template <typename Visit>
std::optional<Range> with_integer_type(ScalarType dtype, Visit visit) {
  switch (dtype) {
    case kUInt8: return visit(uint8_t{});
    case kInt8: return visit(int8_t{});
    case kInt16: return visit(int16_t{});
    case kInt32: return visit(int32_t{});
    case kInt64: return visit(int64_t{});
    default: return std::nullopt;
  }
}

std::optional<Range> scan(ScalarType dtype, const void* memory, int64_t begin, int64_t end,
                          std::optional<int64_t> exempt) {
  if (end - begin > kMaxScanned) return std::nullopt;
  return with_integer_type(dtype, [&]<typename T>(T) {
    int64_t low = INT64_MAX;
    int64_t high = INT64_MIN;
    for (const T element : std::span(static_cast<const T*>(memory) + begin, end - begin)) {
      if (element == exempt) continue;
      low = std::min<int64_t>(low, element);
      high = std::max<int64_t>(high, element);
    }
    return Range{low, high};
  });
}

// The run of elements that a view reaches. A flipped dim goes backwards from the offset.
std::pair<int64_t, int64_t> span_of(const Layout& window) {
  if (window.numel() == 0) return {0, 0};
  int64_t first = window.offset;
  int64_t last = first;
  for (int64_t dim = 0; dim < window.rank(); ++dim) {
    const int64_t reach = (window.sizes[dim] - 1) * window.strides[dim];
    (reach < 0 ? first : last) += reach;
  }
  return {first, last + 1};
}

bool is_readable(const TraceNode& node) {
  return node.is_evaluated() && !node.failure && node.device.is_cpu();
}

bool only_moves(Op op) {
  return op == Op::kView || op == Op::kContiguous || op == Op::kCast || op == Op::kExample;
}
bool is_arithmetic(Op op) { return op == Op::kAdd || op == Op::kSub || op == Op::kMul; }
bool is_number(Op op) { return op == Op::kScalar || op == Op::kConstant; }

Range combine(Op op, const Range& a, const Range& b) {
  if (op == Op::kAdd) return {a.low + b.low, a.high + b.high};
  if (op == Op::kSub) return {a.low - b.high, a.high - b.low};
  const auto [low, high] =
      std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return {low, high};
}

std::optional<Range> range_of(const TraceNode& node, std::optional<int64_t> exempt, int depth);

// As if integers had no bounds.
std::optional<Range> exact_range_of(const TraceNode& node, std::optional<int64_t> exempt,
                                    int depth) {
  const Operation& operation = node.operation;
  if (node.is_evaluated()) {
    if (!is_readable(node)) return std::nullopt;
    return scan(operation.dtype, node.buffer->data(), 0, node.numel(), exempt);
  }
  if (operation.op == Op::kIota) return Range{0, node.numel() - 1};
  if (is_number(operation.op))
    return scan(operation.dtype, &operation.get<Literal>(), 0, 1, exempt);
  if (depth == 0 || node.operands.empty()) return std::nullopt;
  const TraceNode& first = *node.operands[0];
  if (operation.op == Op::kView && is_readable(first)) {
    const auto& [strides, offset] = operation.get<Strided>();
    const auto [begin, end] = span_of({operation.sizes, strides, offset});
    return scan(operation.dtype, first.buffer->data(), begin, end, exempt);
  }
  // A narrowing cast might change the exempt value.
  const bool keeps_values = operation.op != Op::kCast || operation.dtype == kInt64;
  if (only_moves(operation.op))
    return range_of(first, keeps_values ? exempt : std::nullopt, depth - 1);
  if (!is_arithmetic(operation.op)) return std::nullopt;
  const std::optional<Range> a = range_of(first, {}, depth - 1);
  const std::optional<Range> b = a ? range_of(*node.operands[1], {}, depth - 1) : std::nullopt;
  return b ? std::optional(combine(operation.op, *a, *b)) : std::nullopt;
}

std::optional<Range> range_of(const TraceNode& node, std::optional<int64_t> exempt, int depth) {
  return with_integer_type(node.operation.dtype, [&]<typename T>(T) {
    const std::optional<Range> range = exact_range_of(node, exempt, depth);
    const Range of_type{std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
    return range && of_type.holds(*range) ? range : std::nullopt;
  });
}

bool is_at_hand(const TraceNode& node, int depth) {
  if (is_capturing()) return false;
  if (node.is_evaluated()) return !node.failure;
  const Op op = node.operation.op;
  if (is_number(op) || op == Op::kIota) return true;
  const bool is_cheap =
      only_moves(op) || (is_arithmetic(op) && !isFloatingType(node.operation.dtype));
  return depth > 0 && is_cheap && std::ranges::all_of(node.operands, [&](const NodeRef& operand) {
           return is_at_hand(*operand, depth - 1);
         });
}

}  // namespace

bool is_plainly_within(const NodeRef& value, int64_t low, int64_t high,
                       std::optional<int64_t> exempt) {
  if (is_capturing()) return false;
  const Lock lock(evaluation_lock);
  const std::optional<Range> range = range_of(*value, exempt, kMaxDepth);
  return range && Range{low, high}.holds(*range);
}

bool is_at_hand(const NodeRef& value) {
  const Lock lock(evaluation_lock);
  return value->device.is_cpu() && is_at_hand(*value, kMaxDepth);
}

}  // namespace weft
