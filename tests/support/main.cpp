#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>

#include "passes/pipeline.h"
#include "runtime/plan/compiler.h"
#include "runtime/trace/trace.h"
#include "tests/support/guard_pages.h"
#include "weft/custom_function.h"
#include "weft/eval.h"
#include "weft/factories.h"
#include "weft/functions.h"
#include "weft/indexing.h"

namespace {

// Its caches are small, so that tensors of modest size are prefetched and streamed. LLVM splits
// vectors that are wider than the host's, which serves for all but calls of SLEEF.
void pretend_vector_bytes(int bytes) {
  weft::CpuTarget target = weft::host_target();
  target.vector_bytes = bytes == 64 ? bytes : std::min(bytes, target.vector_bytes);
  target.vector_registers = bytes == 32 ? 16 : 32;
  target.l2_bytes = 32 << 10;
  target.last_cache_bytes = 256 << 10;
  target.gains_by_streaming = true;
  weft::set_cpu_target(target);
}

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  // Code from an earlier run would skip the verifier.
  setenv("WEFT_CACHE_DIR", "none", 0);
  // Tests are each a new graph, and are there to try the compiler.
  setenv("WEFT_COMPILE", "always", 0);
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
