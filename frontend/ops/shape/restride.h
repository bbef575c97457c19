#pragma once
#include "frontend/tensor/tensor_impl.h"

namespace weft {

/// A view whose effect on a layout does not depend on the strides that it finds.
inline Tensor restride(const Tensor& source, absl::FunctionRef<Layout(Layout)> change) {
  return make_view(source, change(layout_of(source)), source.scalar_type(),
                   [&](const Variable& x) { return x.view(change(x.layout())); });
}

inline void erase_dim(Layout& layout, int64_t dim) {
  layout.sizes.erase(layout.sizes.begin() + dim);
  layout.strides.erase(layout.strides.begin() + dim);
}

}  // namespace weft
