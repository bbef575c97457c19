#pragma once
#include <span>

#include "runtime/device/buffer.h"
#include "tests/fuzz/kernels/random_case.h"

namespace weft::fuzz {

/// New copies, since a plan may overwrite its inputs.
std::vector<BufferRef> input_buffers(const Case& example);

/// Throws `Error` unless `outputs` are what the reference interpreter gives.
///
/// A comparison or a cast can turn a last bit's difference into any other. So an approximate node
/// is checked by itself, within the error that its op may have, and the interpreter goes on with
/// the value from `outputs`. Everything else must then agree to the bit, NaN payloads aside.
void compare_with_reference(const Case& example, std::span<const BufferRef> outputs);

/// Throws `Error` unless the two tiers' outputs have the same bits, NaN payloads aside.
void compare_tiers(const Graph& graph, std::span<const BufferRef> quick,
                   std::span<const BufferRef> full);

}  // namespace weft::fuzz
