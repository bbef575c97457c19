#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>

#include "codegen/cpu_target.h"
#include "passes/pipeline.h"
#include "runtime/trace.h"
#include "tests/support/guard_pages.h"
#include "weft/custom_function.h"
#include "weft/eval.h"
#include "weft/factories.h"
#include "weft/functions.h"
#include "weft/indexing.h"

namespace {

// Its caches are small, so that tensors of modest size are prefetched and streamed.
void pretend_vector_bytes(int bytes) {
  weft::pretend_host_is({.vector_bytes = std::min(bytes, weft::host_target().vector_bytes),
                         .vector_registers = bytes == 32 ? 16 : 32,
                         .l2_bytes = 32 << 10,
                         .last_cache_bytes = 256 << 10});
}

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  // Code from an earlier run would skip the verifier.
  setenv("WEFT_CACHE_DIR", "none", 0);
  weft::set_verify_passes(true);
  if (const char* bytes = std::getenv("WEFT_TEST_VECTOR_BYTES"))
    pretend_vector_bytes(std::stoi(bytes));
  if (const char* side = std::getenv("WEFT_TEST_GUARD")) weft::guard_buffers(side);
  // With WEFT_TEST_DEVICE=cuda, tests that name no device run on the GPU.
  const char* device = std::getenv("WEFT_TEST_DEVICE");
  const weft::RecordOn place(
      weft::zeros({}, weft::Device(device == nullptr ? "cpu" : device)).device());
  return RUN_ALL_TESTS();
}
