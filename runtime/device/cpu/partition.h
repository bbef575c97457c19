#pragma once
#include <algorithm>

#include "ir/layout.h"
#include "ir/program/cpu_abi.h"

namespace weft::cpu {

/// Part `number` of `count` even parts of [0, length), cut at multiples of `step`.
inline Interval part_of(int64_t length, int64_t step, int64_t count, int64_t number) {
  const int64_t steps = divide_up(length, step);
  const auto boundary = [&](int64_t k) {
    return std::min(length, (steps / count * k + std::min(k, steps % count)) * step);
  };
  return {boundary(number), boundary(number + 1)};
}

}  // namespace weft::cpu
