// A safetensors entry is one array, but a packed weight is several, and so is a tensor that is
// quantised by channel. Their parts become entries of their own, and JSON says what they make up.
#pragma once
#include <absl/functional/function_ref.h>

#include "weft/serialize.h"

namespace weft::io {

/// Replaces such tensors by entries. Gives the JSON, which is empty if there were none.
std::string take_quantized_apart(TensorMap& tensors);

/// The way back, for those that are among `entries`. `read` gives a part that is not.
void put_quantized_together(const std::string& notes, TensorMap& entries,
                            absl::FunctionRef<Tensor(const std::string&)> read);

}  // namespace weft::io
