#include <gmock/gmock.h>

#include "passes/pipeline.h"

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  weft::set_verify_passes(true);
  return RUN_ALL_TESTS();
}
