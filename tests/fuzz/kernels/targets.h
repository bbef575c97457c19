// What a case is compiled for. Each process serves one target.
#pragma once
#include <string>
#include <vector>

#include "tests/fuzz/kernels/random_case.h"

namespace weft::fuzz {

std::vector<std::string> target_names();

/// Call it once, before anything is compiled.
void choose_target(const std::string& name);

/// Whether `check_case` runs the chosen target's code on this host, or only compiles it.
bool runs_code();

/// Compiles the case in each tier, and if `runs_code`, runs and compares each. Gives a hash of each
/// kernel with its schedule. The seed chooses the sizes of the caches and where buffers lie.
std::vector<uint64_t> check_case(const Case& example, uint64_t seed);

}  // namespace weft::fuzz
