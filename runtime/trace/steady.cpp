#include "runtime/trace/steady.h"

#include <ranges>

#include "ir/routines/matmul.h"
#include "runtime/device/counters.h"
#include "runtime/device/derived.h"

namespace weft {
namespace {

// A training step may be cut after its forward pass, and within its backward one.
constexpr int kUsesBeforeSteady = 3;
// Packing less takes about a microsecond, which is not worth another plan.
constexpr int64_t kMinBytes = int64_t{16} << 10;

bool has_weight(const Walk::Visit& visit) {
  if (visit.op != Op::kMatmul) return visit.op == Op::kConv || visit.op == Op::kConvInput;
  const Operation& product = visit.node->operation;
  return product.sizes.size() == 2 && product.sizes[0] > 1 &&
         product.sizes[0] <= kMaxRowsForKeeping && product.sizes[1] > 1 &&
         (product.dtype == kFloat32 || product.dtype == kFloat64 || product.dtype == kInt32);
}

// `room` is what is left for the forms that are still to be derived.
bool count_use(Buffer& buffer, int64_t bytes, int64_t& room) {
  if (buffer.has_derived) return true;
  if (buffer.uses_as_weight < kUsesBeforeSteady) {
    ++buffer.uses_as_weight;
    return false;
  }
  if (room < 0) room = std::max<int64_t>(derived_limit() - counters().kept_bytes, 0);
  if (bytes > room) return false;
  room -= bytes;
  return true;
}

}  // namespace

// Readers come first, and each marks its weight as a candidate.
void mark_steady_inputs(Walk& walk) {
  int64_t room = -1;
  for (Walk::Visit& visit : walk.visits | std::views::reverse) {
    if (visit.donated) visit.node->buffer->forget_contents();
    if (visit.steady && visit.is_input()) {
      visit.steady = !visit.donated && visit.node->device.is_cpu() &&
                     visit.node->bytes() >= kMinBytes &&
                     count_use(*visit.node->buffer, visit.node->bytes(), room);
    } else if (has_weight(visit)) {
      Walk::Visit* weight = &walk.visits[walk.operands_of(visit)[1]];
      const bool is_widened = visit.op != Op::kMatmul || visit.node->operation.dtype == kInt32;
      while (weight->op == Op::kView || (weight->op == Op::kCast && is_widened))
        weight = &walk.visits[walk.operands_of(*weight)[0]];
      weight->steady = weight->is_input();
    }
  }
}

}  // namespace weft
