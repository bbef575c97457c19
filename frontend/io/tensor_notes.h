// What a safetensors entry cannot say about its tensor: that it requires grad, has a dtype that the
// format lacks, or is a view. Every entry still has all its own elements, so a reader that knows
// nothing of the notes gets the right values under every name. docs/files.md describes the JSON.
#pragma once
#include "support/os/file.h"
#include "weft/ordered_dict.h"
#include "weft/tensor.h"

namespace weft::io {

/// The tensor in a dtype that the format has: complex128 as pairs, and a quantised one as its
/// codes.
Tensor as_entry(const Tensor& tensor);

/// Empty if the entries say all.
std::string notes_on(const TensorMap& tensors);

/// Turns entries back into the tensors that the notes are on. Some entries may have been left out.
void apply_notes(const std::string& notes, TensorMap& entries, InputFile& file);

}  // namespace weft::io
