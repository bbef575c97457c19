#pragma once
#include <string>

#include "ir/graph.h"
#include "weft/device.h"
#include "weft/runtime.h"

namespace weft {

/// Takes a graph as far as `stage`, running nothing, and prints it.
std::string stage_text(Graph graph, Stage stage, Device device);

}  // namespace weft
