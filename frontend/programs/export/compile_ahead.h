#pragma once
#include "ir/graph/graph.h"
#include "ir/program/manifest.h"

namespace weft {

/// The best of the named targets that this machine runs.
std::string best_named_target();

/// An object file for the manifest's processor, whose one global symbol is the `weft_program` of
/// weft/exported.h.
///
/// A schedule holds only for the sizes that meet its guards, and there will be no compiler to make
/// another. So it has as many *variants* as cover the symbols' ranges, and they share their
/// kernels.
std::string compile_ahead(const Graph& graph, const Manifest& manifest);

}  // namespace weft
