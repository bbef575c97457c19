#include "tests/support/seeds.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <sstream>

namespace weft {

void for_each_seed(uint64_t count, const std::function<void(uint64_t)>& check) {
  uint64_t first = 0;
  if (const char* range = std::getenv("WEFT_TEST_SEEDS")) {
    char colon = 0;
    ASSERT_TRUE(std::istringstream(range) >> first >> colon >> count)
        << "WEFT_TEST_SEEDS=" << range;
  }
  for (uint64_t seed = first; seed < first + count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    EXPECT_NO_THROW(check(seed));
  }
}

}  // namespace weft
