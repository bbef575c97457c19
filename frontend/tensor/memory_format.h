// PyTorch's rules for the strides of a result.
#pragma once
#include <optional>

#include "ir/layout.h"
#include "weft/tensor_options.h"

namespace weft {

/// A dense layout whose dims are in the order that the operands' strides suggest.
Layout result_layout(const Dims& sizes, ArrayRef<const Layout*> operands);

/// The layout of a copy. With no format, or `Preserve`, it has the source's order of dims.
Layout copy_layout(const Layout& source, std::optional<MemoryFormat> format = {});

bool has_format(const Layout& layout, MemoryFormat format);
MemoryFormat closest_format(const Layout& layout);

}  // namespace weft
