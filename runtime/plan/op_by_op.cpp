#include "runtime/plan/op_by_op.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <unordered_map>

#include "runtime/device/size_class.h"
#include "runtime/plan/plan_cache.h"

namespace weft {
namespace {

// Memory for pieces that have not run yet. It cannot go back to the allocator once its last reader
// has been bound, but a later piece can have it.
class Pool {
 public:
  explicit Pool(Device device) : device_(device) {}

  BufferRef take(int64_t bytes) {
    const auto size = static_cast<int64_t>(size_class(bytes).bytes);
    std::vector<BufferRef>& spare = spare_[size];
    if (spare.empty()) return all_.emplace_back(BufferRef::make(size, device_));
    BufferRef buffer = std::move(spare.back());
    spare.pop_back();
    return buffer;
  }

  void give(BufferRef buffer) { spare_[buffer->bytes()].push_back(std::move(buffer)); }

 private:
  Device device_;
  std::vector<BufferRef> all_;
  std::unordered_map<int64_t, std::vector<BufferRef>> spare_;
};

struct BoundPiece {
  BoundPlan bound;
  Frame frame;
};

class Binder {
 public:
  Binder(const Pieces& pieces, std::span<const BufferRef> inputs, Device device)
      : pieces_(pieces), pool_(device), slots_(pieces.last_use.size()) {
    for (size_t k = 0; k < inputs.size(); ++k) slots_[pieces.inputs[k]] = inputs[k];
  }

  BoundPiece bind(int number) {
    const Piece& piece = pieces_.in_order[number];
    BoundPlan bound = find_plan(piece.signature);
    if (!bound.plan) bound = build_plan(piece.signature, {});

    absl::InlinedVector<BufferRef, 3> inputs;
    for (const int slot : piece.reads) inputs.push_back(slots_[slot]);
    absl::InlinedVector<BufferRef, 6> ending;
    const auto allocate = [&](int64_t bytes) { return ending.emplace_back(pool_.take(bytes)); };
    results_.clear();
    Frame frame =
        bound.plan->bind({inputs, piece.signature.scalars, bound.symbols}, allocate, results_);

    const auto end_if_last = [&](int slot) {
      if (pieces_.last_use[slot] == number && slots_[slot])
        ending.push_back(std::exchange(slots_[slot], {}));
    };
    for (const int slot : piece.reads) {
      if (std::ranges::count(piece.writes, slot) == 0) end_if_last(slot);
    }
    for (size_t k = 0; k < results_.size(); ++k) {
      ending.erase(std::ranges::remove(ending, results_[k]).begin(), ending.end());
      slots_[piece.writes[k]] = std::move(results_[k]);
      end_if_last(piece.writes[k]);
    }
    for (BufferRef& buffer : ending) pool_.give(std::move(buffer));
    return {std::move(bound), std::move(frame)};
  }

  std::vector<BufferRef> outputs() const {
    std::vector<BufferRef> buffers;
    buffers.reserve(pieces_.outputs.size());
    for (const int slot : pieces_.outputs) buffers.push_back(slots_[slot]);
    return buffers;
  }

 private:
  const Pieces& pieces_;
  Pool pool_;
  std::vector<BufferRef> slots_;
  std::vector<BufferRef> results_;
};

}  // namespace

std::vector<BufferRef> run_op_by_op(const Pieces& pieces, std::span<const BufferRef> inputs,
                                    bool allows_tf32, bool& has_started) {
  const Device device = pieces.in_order[0].signature.device;
  Binder binder(pieces, inputs, device);
  std::vector<BoundPiece> ready;
  ready.reserve(pieces.in_order.size());
  int64_t scratch_bytes = 0;
  for (int number = 0; number < std::ssize(pieces.in_order); ++number) {
    auto& [bound, frame] = ready.emplace_back(binder.bind(number));
    frame.allows_tf32 = allows_tf32;
    scratch_bytes = std::max(scratch_bytes, bound.plan->scratch_bytes(frame));
  }
  const BufferRef scratch = BufferRef::make(scratch_bytes, device);
  std::vector<BufferRef> outputs = binder.outputs();

  has_started = true;
  for (auto& [bound, frame] : ready) {
    frame.scratch = scratch->data();
    bound.plan->launch(frame);
  }
  return outputs;
}

}  // namespace weft
