// Histories of tensors that share memory: a write through one view changes what all the others are.
#pragma once
#include "frontend/tensor/tensor_impl.h"

namespace weft {

/// The history of the tensor's whole storage, as far as the tensor's own `history` tells it. A
/// view's layout counts elements of that.
HistoryRef storage_history(const TensorImpl& tensor, const HistoryRef& history);

/// Derives a view's history from its base's present one.
void refresh_view_history(TensorImpl& view);

/// A leaf's history that hands its gradient to no tensor. A view that was made with gradients off
/// has one, since it requires grad whenever its base does, yet passes nothing back. It has
/// the tangents of `tangents`, which may be null.
HistoryRef dead_end_history(const TensorImpl& tensor, const HistoryRef& tangents);

/// Throws unless autograd can follow a write to `target`, of elements whose history is `written`.
void check_write_is_trackable(TensorImpl& target, const HistoryRef& written = {});

/// Records that all of the tensor was given elements whose history is `written` (perhaps null).
void rebase_history(const Tensor& tensor, HistoryRef written);

/// Forgets the tensor's history, but not its tangents. A view is a base from now on.
void make_leaf(const Tensor& tensor, bool requires_grad);

}  // namespace weft
