#include "frontend/tensor/tensor_undo.h"

#include "runtime/trace/journal.h"

namespace weft {
namespace {

std::function<void()> gradient_restorer(const std::shared_ptr<TensorImpl>& tensor) {
  return [weak = std::weak_ptr(tensor), before = tensor->grad] {
    if (const std::shared_ptr<TensorImpl> alive = weak.lock()) alive->grad = before;
  };
}

}  // namespace

void journal_form(const std::shared_ptr<TensorImpl>& tensor, Replaces replaces) {
  StorageImpl& storage = *tensor->storage;
  if (storage.born() == Clock::now() || storage.value()->is_example) return;
  const bool loses_storage = replaces == Replaces::kStorage;
  const auto undo = [weak = std::weak_ptr(tensor), own = &storage,
                     kept = loses_storage ? tensor->storage : Ref<StorageImpl>(),
                     layout = tensor->layout, dtype = tensor->dtype, quantizer = tensor->quantizer,
                     pattern = tensor->pattern, history = tensor->history] {
    const std::shared_ptr<TensorImpl> alive = weak.lock();
    if (!alive) return;
    if (alive->history && history && alive->history != history)
      history->receiver = alive->history->receiver;
    alive->storage = Ref(own);
    alive->layout = layout;
    alive->dtype = dtype;
    alive->quantizer = quantizer;
    alive->pattern = pattern;
    alive->history = history;
    // Its views derive their histories again, and so does it if it is one.
    alive->revision += alive->base ? -1 : 1;
  };
  add_to_journal({.storage = JournalRef(storage),
                  .after = loses_storage ? NodeRef() : storage.value(),
                  .born = tensor->storage->born(),
                  .undo = undo,
                  .kept_bytes = loses_storage ? storage.value()->bytes() : 0});
}

void assign_gradient(const std::shared_ptr<TensorImpl>& tensor, Tensor gradient) {
  StorageImpl& storage = *any_impl_of(gradient).storage;
  add_to_journal({.storage = JournalRef(storage),
                  .after = storage.value(),
                  .born = tensor->storage->born(),
                  .is_due = true,
                  .undo = gradient_restorer(tensor)});
  tensor->grad = std::move(gradient);
}

// Keeping any gradient would keep its memory, or get it stored where it could fuse away. One that
// a pending pass is adding to costs neither, and holds earlier batches that could not be had again.
void drop_gradient(const std::shared_ptr<TensorImpl>& tensor) {
  if (any_impl_of(tensor->grad).storage->is_being_updated())
    add_to_journal({.born = tensor->storage->born(), .undo = gradient_restorer(tensor)});
  tensor->grad = {};
}

}  // namespace weft
