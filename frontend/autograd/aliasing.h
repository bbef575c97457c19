// Histories of tensors that share memory: a write through one view changes what all the others are.
#pragma once
#include "frontend/tensor_impl.h"

namespace weft {

/// Derives a view's history from its base's present one.
void refresh_view_history(TensorImpl& view);

/// Throws unless autograd can follow a write to `target`.
void check_write_is_trackable(const char* op, TensorImpl& target, bool source_needs_grad);

/// Records that all of `target` was given elements whose history is `written` (perhaps null).
void rebase_history(TensorImpl& target, HistoryRef written);

}  // namespace weft
