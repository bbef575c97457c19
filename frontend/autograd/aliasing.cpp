#include "frontend/autograd/aliasing.h"

#include "frontend/tensor/tensor_undo.h"
#include "support/check.h"
#include "weft/autograd.h"

namespace weft {
namespace {

bool is_row_major(const TensorImpl& base) {
  return base.layout.offset == 0 && base.layout.is_contiguous() &&
         base.layout.numel() == base.capacity();
}

// A retained gradient belongs to the tensor as it is now, so it moves to the new history.
void replace_history(TensorImpl& tensor, HistoryRef history) {
  if (tensor.history && history) history->receiver = std::exchange(tensor.history->receiver, {});
  if (history) history->has_tensor = true;
  tensor.history = std::move(history);
}

}  // namespace

HistoryRef storage_history(const TensorImpl& tensor, const HistoryRef& history) {
  if (!history || is_row_major(tensor)) return history;
  const ScalarType dtype = tensor.storage->dtype();
  const Dims whole{tensor.storage->numel()};
  const Layout stored = tensor.stored_layout();
  if (!stored.may_overlap()) return update_history(dtype, whole, {}, stored, history);
  // Elements that share a place each stand for their part of it.
  const AutoGradMode tracked(true);
  const RecordOn place(tensor.storage->device());
  const Variable elements =
      Variable{record({Op::kEmpty, dtype, stored.sizes}), history}.reshape(stored.numel());
  const Variable places = iota(whole).view(stored).reshape(stored.numel());
  const auto collect = [&](const Variable& x) {
    return constant(dtype, whole, 0).scatter(Op::kScatterAdd, 0, places, x);
  };
  return (collect(elements) / collect(elements.constant(1))).history;
}

void refresh_view_history(TensorImpl& view) {
  const TensorImpl& base = *view.base;
  view.revision = base.revision;
  // A base that was given other memory no longer speaks for its old views.
  if (base.storage != view.storage) return;
  if (!base.history || view.viewed_without_grad) {
    replace_history(view, base.history ? dead_end_history(view) : HistoryRef());
    return;
  }
  replace_history(view, view_history(storage_history(base, base.history), view.stored_layout()));
}

HistoryRef dead_end_history(const TensorImpl& tensor) {
  return HistoryRef::make(
      Operation{Op::kInput, tensor.storage->dtype(), tensor.stored_layout().sizes});
}

void check_write_is_trackable(TensorImpl& target, bool source_needs_grad) {
  if (!GradMode::is_enabled()) return;
  const HistoryRef& history = target.base ? target.base->history : target.history;
  WEFT_CHECK(!history || !history->is_leaf(),
             "cannot change {}a leaf tensor that requires grad in place. Do it with gradients off, "
             "or on a clone().",
             target.base ? "a view of " : "");
  WEFT_CHECK(!target.viewed_without_grad || (!history && !source_needs_grad),
             "this view was made with gradients off and cannot be changed in place with them on. "
             "Take the view and change it both with gradients off, or both with them on.");
}

void rebase_history(const Tensor& tensor, HistoryRef written) {
  TensorImpl& target = impl_of(tensor);
  if (target.base && target.base->storage != target.storage) target.base = nullptr;
  TensorImpl& base = target.base ? *target.base : target;
  if (!GradMode::is_enabled() || (!base.history && !written)) return;
  const ScalarType dtype = base.storage->dtype();
  const Layout stored = base.stored_layout();
  HistoryRef history;
  if (!target.base) {
    history = update_history(dtype, stored.sizes, base.history, Layout::contiguous(stored.sizes),
                             std::move(written));
  } else if (is_row_major(base)) {
    history = update_history(dtype, stored.sizes, base.history, target.stored_layout(),
                             std::move(written));
  } else {
    history = view_history(
        update_history(dtype, {base.storage->numel()}, storage_history(base, base.history),
                       target.stored_layout(), std::move(written)),
        stored);
  }
  journal_form(target.base ? target.base : detail::TensorAccess::pointer(tensor));
  replace_history(base, std::move(history));
  ++base.revision;
}

void make_leaf(const Tensor& tensor, bool requires_grad) {
  TensorImpl& impl = any_impl_of(tensor);
  impl.base = nullptr;
  impl.viewed_without_grad = false;
  ++impl.revision;
  impl.history = {};
  if (!requires_grad) return;
  impl.history = dead_end_history(impl);
  impl.history->has_tensor = true;
  impl.history->receiver = detail::TensorAccess::pointer(tensor);
}

}  // namespace weft
