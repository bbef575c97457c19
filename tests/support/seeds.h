#pragma once
#include <cstdint>
#include <functional>

namespace weft {

/// Checks `count` seeds, up to the first failure. WEFT_TEST_SEEDS=first:count runs others, or more.
void for_each_seed(uint64_t count, const std::function<void(uint64_t)>& check);

}  // namespace weft
