#include "frontend/autograd/aliasing.h"

#include "ir/check.h"
#include "weft/autograd.h"

namespace weft {
namespace {

bool is_row_major(const TensorImpl& base) {
  return base.layout.offset == 0 && base.layout.is_contiguous();
}

// A view's layout counts elements of the storage, so the base's history is first put in those
// terms.
HistoryRef storage_history(const TensorImpl& base) {
  if (!base.history || is_row_major(base)) return base.history;
  return update_history(base.dtype, {base.layout.end()}, {}, base.layout, base.history);
}

// A retained gradient belongs to the tensor as it is now, so it moves to the new history.
void replace_history(TensorImpl& tensor, HistoryRef history) {
  if (tensor.history && history) history->receiver = std::exchange(tensor.history->receiver, {});
  tensor.history = std::move(history);
}

}  // namespace

void refresh_view_history(TensorImpl& view) {
  const TensorImpl& base = *view.base;
  view.revision = base.revision;
  const bool is_tracked = base.history && !view.viewed_without_grad;
  replace_history(view,
                  is_tracked ? view_history(storage_history(base), view.layout) : HistoryRef());
}

void check_write_is_trackable(const char* op, TensorImpl& target, bool source_needs_grad) {
  if (!GradMode::is_enabled()) return;
  const HistoryRef& history = target.base ? target.base->history : target.history;
  WEFT_CHECK(!history || !history->is_leaf(),
             "{}: cannot change {}a leaf tensor that requires grad in place. Do it under a "
             "NoGradGuard, or on a clone().",
             op, target.base ? "a view of " : "");
  WEFT_CHECK(!target.viewed_without_grad || (!history && !source_needs_grad),
             "{}: this view was made under a NoGradGuard and cannot be changed in place with "
             "gradients on. Take the view and change it both inside the guard, or both outside.",
             op);
}

void rebase_history(TensorImpl& target, HistoryRef written) {
  TensorImpl& base = target.base ? *target.base : target;
  if (!GradMode::is_enabled() || (!base.history && !written)) return;
  const Layout whole = Layout::contiguous(base.layout.sizes);
  HistoryRef history;
  if (!target.base) {
    history = update_history(base.dtype, whole.sizes, base.history, whole, std::move(written));
  } else if (is_row_major(base)) {
    history =
        update_history(base.dtype, whole.sizes, base.history, target.layout, std::move(written));
  } else {
    history = view_history(update_history(base.dtype, {base.layout.end()}, storage_history(base),
                                          target.layout, std::move(written)),
                           base.layout);
  }
  replace_history(base, std::move(history));
  ++base.revision;
}

}  // namespace weft
