#pragma once
#include <string>

#include "codegen/cpu_compiler.h"
#include "ir/graph.h"
#include "weft/device.h"
#include "weft/runtime.h"

namespace weft {

/// Takes a graph as far as `stage`, running nothing, and prints it.
std::string stage_text(Graph graph, Stage stage, Device device);

/// The code of one step, of a program that was built for that kind of device.
std::string cpu_listing(const Program& program, const Step& step, Listing listing);
std::string cuda_listing(const Program& program, const Step& step);

}  // namespace weft
