#include "frontend/autograd/tangents.h"
#include "frontend/tensor/tensor_impl.h"
#include "weft/autograd.h"
#include "weft/func.h"

namespace weft::forward_ad {
namespace {

// As in PyTorch, a dual tensor and its primal share their memory.
Tensor alias_with(const Tensor& x, HistoryRef history) {
  Tensor alias = make_alias(x, layout_of(x), x.scalar_type());
  if (history) history->has_tensor = true;
  impl_of(alias).history = std::move(history);
  return alias;
}

}  // namespace

DualLevelGuard::DualLevelGuard() : level_(std::make_unique<DualLevel>()) {}
DualLevelGuard::~DualLevelGuard() = default;

Tensor make_dual(const Tensor& primal, const Tensor& tangent) {
  DualLevel* level = DualLevel::innermost();
  WEFT_CHECK(level != nullptr, "make_dual: it needs a dual level to be open");
  WEFT_CHECK_AS(
      ValueError, is_inexact(primal.scalar_type()) && is_inexact(tangent.scalar_type()),
      "make_dual: the tensor is {} and its tangent {}, but both must be floats or complex",
      primal.scalar_type(), tangent.scalar_type());
  WEFT_CHECK(primal.sizes() == tangent.sizes(),
             "make_dual: the tensor has shape {}, but its tangent {}", primal.sizes(),
             tangent.sizes());
  const DualLevel::Limit limit(level->outer());
  const RecordOn place(primal.device());
  const Operation type{Op::kInput, real_type(primal.scalar_type()),
                       impl_of(primal).stored_layout().sizes};
  HistoryRef history =
      view_history(in_grad_mode(history_of(impl_of(primal))), Layout::contiguous(type.sizes));
  if (!history) {
    history = HistoryRef::make(type);
    history->is_tracked = false;
  }
  level->set_tangent(
      history,
      level->primal_of(read_on(tangent, primal.device())).cast(primal.scalar_type()).parts());
  return alias_with(primal, std::move(history));
}

Unpacked unpack_dual(const Tensor& tensor) {
  const DualLevel* level = DualLevel::innermost();
  const HistoryRef& history = history_of(any_impl_of(tensor));
  Variable tangent = level != nullptr ? level->tangent_of(history) : Variable();
  if (!tangent.value) return {tensor, {}};
  const DualLevel::Limit limit(level->outer());
  tangent.is_complex = tensor.is_complex();
  return {alias_with(tensor, level->primal_of({{}, history}).history),
          make_tensor(level->primal_of(tangent), copy_layout(layout_of(tensor)))};
}

}  // namespace weft::forward_ad
