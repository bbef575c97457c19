#pragma once
#include "ir/graph/graph.h"
#include "weft/device.h"

namespace weft {

/// Whether to copy in the source lines that nodes came from. A graph from text may name any file.
enum class Sources : uint8_t { kQuoted, kOnlyNamed };

/// One page that needs no other file: the kernels as a picture, each pass, and each kernel's code.
std::string report_html(Graph graph, DeviceType device, Sources sources);

/// That page, with `REPORT_DATA` where its JSON goes.
std::string_view report_page();

}  // namespace weft
