#include "frontend/ops/creation/random_field.h"

#include "ir/philox.h"
#include "runtime/trace/capturing.h"
#include "runtime/trace/examples.h"
#include "weft/func.h"

namespace weft {
namespace {

// Each run of a captured program must draw anew, so there the number comes from its state.
Variable number_of_draw(const Variable& positions, uint64_t seed, uint64_t number) {
  if (!is_capturing()) return positions.scalar(number);
  Ref<StorageImpl>& first = capturing->first_draw;
  if (!first) {
    BufferRef bits = BufferRef::make(byte_width(kInt64));
    store_element(bits->data(), kInt64, 0, {philox::bits(seed, number, 0)});
    first = Ref<StorageImpl>::make(
        evaluated_node(kInt64, {}, copy_of_bytes(*bits, 0, bits->bytes(), RecordOn::device())));
    capturing->adopt(first);
  }
  return Variable{first->value()}.expand(positions.sizes()) + positions.scalar(capturing->draws++);
}

// Within `vmap`, examples that must differ draw at positions of their own.
Variable positions_to_draw_at(IntArrayRef sizes) {
  Variable positions = iota(sizes);
  int64_t taken = product(sizes);
  for (const OpenBatch* open = OpenBatch::innermost(); open != nullptr; open = open->outer()) {
    const Batch& batch = open->batch();
    WEFT_CHECK(batch.randomness != func::Randomness::kError,
               "vmap: the function draws random numbers. Set randomness to \"same\" or "
               "\"different\", to say whether the examples share them.");
    if (batch.randomness == func::Randomness::kSame) continue;
    const Variable example{batch.example_of(iota(batch.size).value)};
    positions = positions + (example * example.scalar(taken)).expand(sizes);
    taken *= batch.size;
  }
  return positions;
}

}  // namespace

RandomField::RandomField(IntArrayRef sizes, const std::optional<Generator>& source) {
  const Variable positions = positions_to_draw_at(sizes);
  const auto [seed, number] = detail::GeneratorImpl::next(source);
  operands_ = {positions.scalar(seed), number_of_draw(positions, seed, number), positions};
}

Variable RandomField::whole(ScalarType dtype) const {
  return record_op({Op::kRandom, dtype, to_dims(operands_[0].sizes())}, operands_);
}

Variable RandomField::part(ScalarType dtype, const Layout& window) const {
  Variables parts;
  for (const Variable& operand : operands_) parts.push_back(operand.view(window));
  return record_op({Op::kRandom, dtype, window.sizes}, parts);
}

}  // namespace weft
