// The archives of `torch.export.save`: a zip with the graph in `models/model.json`, and each
// storage of the weights and constants as raw bytes, with JSON for the tensors that are views of
// it.
#pragma once
#include "frontend/programs/program_body.h"

namespace weft {

/// It runs no code from the file. The ops that weft lacks are listed in one error.
std::shared_ptr<detail::ProgramBody> read_pt2(const std::filesystem::path& path);

}  // namespace weft
