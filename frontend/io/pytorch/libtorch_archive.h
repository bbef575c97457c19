// What libtorch's `torch::save` writes: a TorchScript archive of nested modules that have
// attributes and no methods. Its code only declares those attributes, and is not read.
#pragma once
#include "frontend/io/formats.h"
#include "frontend/io/pytorch/torch_builder.h"

namespace weft::io {

/// The tensors of the archive's pickle, by their paths. An optimiser's come with the names that its
/// `load_state_dict` takes.
TensorMap read_libtorch(std::string_view pickle, TorchBuilder::MakeStorage make);

}  // namespace weft::io
