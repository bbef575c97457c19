#pragma once
#include <string>

#include "ir/graph/graph.h"

namespace weft {

/// Parses a file, or for `-` standard input. It may be UTF-8 or, with a byte-order mark, UTF-16.
Graph read_graph(const std::string& path);

}  // namespace weft
