#pragma once
#include <string>

#include "codegen/cpu/compiler.h"
#include "ir/graph/graph.h"
#include "runtime/trace/evaluate.h"
#include "weft/device.h"
#include "weft/runtime.h"

namespace weft {

/// Takes graphs as far as `stage`, running nothing, and prints them. The code of all their steps is
/// one unit, which that stage's compiler or assembler accepts.
std::string stage_text(std::vector<PendingGraph> graphs, Stage stage);
std::string stage_text(Graph graph, Stage stage, Device device);

/// The code of one step, of a program that was built for that kind of device.
std::string cpu_listing(const Program& program, const Step& step, Listing listing);
std::string cuda_listing(const Program& program, const Step& step);

}  // namespace weft
