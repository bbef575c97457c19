#pragma once
#include "weft/func.h"

namespace weft::detail {

using BatchFunction =
    std::function<MappedTensors(const MappedTensors&, int64_t count, func::Randomness)>;

/// For a function with a batching rule of its own. Calls that on the whole of the innermost batch
/// that the tensors are of, with no derivatives. Gives nothing if they are of none.
std::optional<Tensors> on_whole_batch(const BatchFunction& function, const Tensors& tensors);

}  // namespace weft::detail
