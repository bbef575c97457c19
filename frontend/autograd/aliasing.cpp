#include "frontend/autograd/aliasing.h"

#include "frontend/autograd/tangents.h"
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
  // It is derived once, whatever the modes are now.
  const AutoGradMode tracked(true);
  const DualLevel::Limit none(DualLevel::newest());
  const bool is_dead_end = view.viewed_without_grad && is_tracked(base.history);
  const HistoryRef source = is_dead_end ? untracked(base.history) : base.history;
  const HistoryRef history = view_history(storage_history(base, source), view.stored_layout());
  replace_history(view, is_dead_end ? dead_end_history(view, history) : history);
}

HistoryRef dead_end_history(const TensorImpl& tensor, const HistoryRef& tangents) {
  const Layout whole = Layout::contiguous(tensor.stored_layout().sizes);
  HistoryRef history =
      HistoryRef::make(Operation{Op::kInput, tensor.storage->dtype(), whole.sizes});
  if (tangents) map_tangents(*tangents, history, [&](const Variable& x) { return x.view(whole); });
  return history;
}

void check_write_is_trackable(TensorImpl& target, const HistoryRef& written) {
  if (!GradMode::is_enabled()) return;
  const HistoryRef& history = target.base ? target.base->history : target.history;
  WEFT_CHECK(!is_tracked(history) || !history->is_leaf(),
             "cannot change {}a leaf tensor that requires grad in place. Do it with gradients off, "
             "or on a clone().",
             target.base ? "a view of " : "");
  WEFT_CHECK(!target.viewed_without_grad || (!is_tracked(history) && !is_tracked(written)),
             "this view was made with gradients off and cannot be changed in place with them on. "
             "Take the view and change it both with gradients off, or both with them on.");
}

void rebase_history(const Tensor& tensor, HistoryRef written) {
  TensorImpl& target = impl_of(tensor);
  if (target.base && target.base->storage != target.storage) target.base = nullptr;
  TensorImpl& base = target.base ? *target.base : target;
  if (!is_differentiating() || (!base.history && !written)) return;
  const HistoryRef before = in_grad_mode(base.history);
  written = in_grad_mode(written);
  if (!before && !written) return;
  const ScalarType dtype = base.storage->dtype();
  const Layout stored = base.stored_layout();
  HistoryRef history;
  if (!target.base) {
    history = update_history(dtype, stored.sizes, before, Layout::contiguous(stored.sizes),
                             std::move(written));
  } else if (is_row_major(base)) {
    history =
        update_history(dtype, stored.sizes, before, target.stored_layout(), std::move(written));
  } else {
    history =
        view_history(update_history(dtype, {base.storage->numel()}, storage_history(base, before),
                                    target.stored_layout(), std::move(written)),
                     stored);
  }
  journal_form(target.base ? target.base : detail::TensorAccess::pointer(tensor));
  if (GradMode::is_enabled() || !is_tracked(base.history)) {
    replace_history(base, std::move(history));
  } else if (history) {
    // With gradients off, only its tangents follow the write.
    base.history->tangents = history->tangents;
  }
  ++base.revision;
}

void make_leaf(const Tensor& tensor, bool requires_grad) {
  TensorImpl& impl = any_impl_of(tensor);
  history_of(impl);
  impl.base = nullptr;
  impl.viewed_without_grad = false;
  ++impl.revision;
  impl.history = untracked(impl.history);
  if (!requires_grad) return;
  impl.history = dead_end_history(impl, impl.history);
  impl.history->has_tensor = true;
  impl.history->receiver = detail::TensorAccess::pointer(tensor);
}

}  // namespace weft
