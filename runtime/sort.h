#pragma once
#include <cstdint>

#include "weft/scalar_type.h"

namespace weft {

/// A `SortDef` with its sizes and memory bound.
struct SortCall {
  ScalarType dtype;
  int64_t rows, length, count;
  bool largest;
  const void* elements;
  int64_t* positions;
};

int64_t sort_scratch_bytes(int64_t rows, int64_t length, int threads);

/// Deals the rows to threads.
void run_sort(const SortCall& call, void* scratch, int threads);

}  // namespace weft
