#pragma once
#include <span>

#include "ir/program/program.h"

namespace weft {

struct Cost {
  double bytes = 0;
  double flops = 0;  ///< A multiply-add is two, and any other op on floats is one.
};

/// Of steps that run together. Each piece of memory counts once if it is read, and once if it is
/// written. What they pass on among themselves is taken to be read from cache.
Cost cost_of(const Program& program, std::span<const Step* const> steps,
             std::span<const int64_t> symbols);

/// Such as `matmul`, `conv`, `sort` or `qr`; or a kernel's name.
std::string step_name(const Step& step);

}  // namespace weft
