#include "runtime/trace/known_values.h"

#include <absl/functional/function_ref.h>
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
// Scanning takes about as long as the copy to a GPU. This is far more than a batch's labels or
// tokens.
constexpr int64_t kMaxScannedForGpu = 1 << 22;
// Enough for an `argmax`, joined to the tokens before it.
constexpr int kMaxVisits = 24;

// Both ends are included. It is wide enough for any product of two int64s.
struct Range {
  __int128 low, high;

  bool holds(const Range& part) const { return low <= part.low && part.high <= high; }
  Range joined(const Range& other) const {
    return {std::min(low, other.low), std::max(high, other.high)};
  }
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
                          std::optional<int64_t> exempt, int64_t limit = kMaxScanned) {
  if (end - begin > limit) return std::nullopt;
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

std::optional<Range> combine(Op op, const Range& a, const Range& b) {
  if (op == Op::kFmod)
    return a.low >= 0 && b.low > 0 ? std::optional(Range{0, b.high - 1}) : std::nullopt;
  if (op == Op::kAdd) return Range{a.low + b.low, a.high + b.high};
  if (op == Op::kSub) return Range{a.low - b.high, a.high - b.low};
  const auto [low, high] =
      std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return Range{low, high};
}

// The operands whose elements are all that the op's result can have.
std::span<const NodeRef> sources_of(const TraceNode& node) {
  const std::span<const NodeRef> all = node.operands;
  switch (node.operation.op) {
    case Op::kWhere: return all.subspan(1);
    case Op::kCat:
    case Op::kUpdate:
    case Op::kMaximum:
    case Op::kMinimum: return all;
    case Op::kGather:
    case Op::kChecked: return all.first(1);
    case Op::kAmax:
    case Op::kAmin: return all.first(all[0]->numel() > 0 ? 1 : 0);
    default: return all.first(only_moves(node.operation.op) ? 1 : 0);
  }
}

// Interval arithmetic on the trace. It gives up after a few nodes.
class RangeFinder {
 public:
  std::optional<Range> of(const TraceNode& node, std::optional<int64_t> exempt = {}) {
    if (++visits_ > kMaxVisits) return std::nullopt;
    return with_integer_type(node.operation.dtype, [&]<typename T>(T) {
      const std::optional<Range> range =
          node.is_evaluated() ? in_memory(node, exempt) : unwrapped(node, exempt);
      const Range of_type{std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
      return range && of_type.holds(*range) ? range : std::nullopt;
    });
  }

 private:
  static std::optional<Range> in_memory(const TraceNode& node, std::optional<int64_t> exempt) {
    if (is_readable(node))
      return scan(node.operation.dtype, node.buffer->data(), 0, node.numel(), exempt);
    const IntegerBounds* known = node.failure ? nullptr : node.buffer->bounds.get();
    if (known == nullptr || known->dtype != node.operation.dtype) return std::nullopt;
    return Range{known->low == exempt ? known->above_low : known->low,
                 known->high == exempt ? known->below_high : known->high};
  }

  // As if integers had no bounds.
  std::optional<Range> unwrapped(const TraceNode& node, std::optional<int64_t> exempt) {
    const Operation& operation = node.operation;
    const Op op = operation.op;
    if (op == Op::kIota) return Range{0, node.numel() - 1};
    if (op == Op::kRandom && operation.dtype == kInt64) return Range{0, INT64_MAX};
    if (is_number(op)) return scan(operation.dtype, &operation.get<Literal>(), 0, 1, exempt);
    if (node.operands.empty()) return std::nullopt;
    const TraceNode& first = *node.operands[0];
    if (op == Op::kSmallest || op == Op::kLargest)
      return Range{0, first.operation.sizes.back() - 1};
    if (op == Op::kView && is_readable(first)) {
      const auto& [strides, offset] = operation.get<Strided>();
      const auto [begin, end] = span_of({operation.sizes, strides, offset});
      return scan(operation.dtype, first.buffer->data(), begin, end, exempt);
    }
    // A narrowing cast might change the exempt value.
    if (op == Op::kCast && operation.dtype != kInt64) return of(first);
    if (!is_arithmetic(op) && op != Op::kFmod) return of_any(sources_of(node), exempt);
    const std::optional<Range> a = of(first);
    const std::optional<Range> b = a ? of(*node.operands[1]) : std::nullopt;
    return a && b ? combine(op, *a, *b) : std::nullopt;
  }

  std::optional<Range> of_any(std::span<const NodeRef> nodes, std::optional<int64_t> exempt) {
    std::optional<Range> all;
    for (const NodeRef& node : nodes) {
      const std::optional<Range> own = of(*node, exempt);
      if (!own) return std::nullopt;
      all = own->joined(all.value_or(*own));
    }
    return all;
  }

  int visits_ = 0;
};

// `range_without` leaves out the elements that equal its argument.
std::unique_ptr<const IntegerBounds> bounds_from(
    ScalarType dtype,
    absl::FunctionRef<std::optional<Range>(std::optional<int64_t>)> range_without) {
  const std::optional<Range> all =
      dtype == kInt64 || dtype == kInt32 ? range_without({}) : std::nullopt;
  if (!all) return nullptr;
  const auto low = static_cast<int64_t>(all->low);
  const auto high = static_cast<int64_t>(all->high);
  return std::make_unique<const IntegerBounds>(
      dtype, low, static_cast<int64_t>(range_without(low).value_or(*all).low),
      static_cast<int64_t>(range_without(high).value_or(*all).high), high);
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
  const std::optional<Range> range = RangeFinder().of(*value, exempt);
  return range && Range{low, high}.holds(*range);
}

std::unique_ptr<const IntegerBounds> measure_bounds(ScalarType dtype, const void* elements,
                                                    int64_t count) {
  return bounds_from(dtype, [&](std::optional<int64_t> exempt) {
    return scan(dtype, elements, 0, count, exempt, kMaxScannedForGpu);
  });
}

OutputBounds infer_output_bounds(const Walk& walk) {
  OutputBounds all;
  if (walk.visits[0].node->device.is_cpu()) return all;
  for (const Walk::Visit& visit : walk.visits) {
    if (!visit.stored || visit.is_input()) continue;
    const auto range_without = [&](std::optional<int64_t> exempt) {
      return RangeFinder().of(*visit.node, exempt);
    };
    all.push_back(bounds_from(visit.node->operation.dtype, range_without));
  }
  return all;
}

bool is_at_hand(const NodeRef& value) {
  const Lock lock(evaluation_lock);
  return value->device.is_cpu() && is_at_hand(*value, kMaxDepth);
}

}  // namespace weft
