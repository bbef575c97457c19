#include <gmock/gmock.h>

#include <cstdlib>

#include "passes/pipeline.h"

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  // Code from an earlier run would skip the verifier.
  setenv("WEFT_CACHE_DIR", "none", 0);
  weft::set_verify_passes(true);
  return RUN_ALL_TESTS();
}
