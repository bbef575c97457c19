// Runs what compile_sample.cpp wrote, with no compiler in the process.
#include <gmock/gmock.h>

#include <cmath>
#include <fstream>
#include <sstream>

#include "runtime/device/executable.h"

// NOLINTNEXTLINE(modernize-avoid-c-arrays): the object code gives no length
extern "C" void* const sample_functions[];

namespace weft {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr int64_t kWidth = 32;

std::string program_bytes() {
  std::ostringstream bytes;
  bytes << std::ifstream(WEFT_PROGRAM).rdbuf();
  return bytes.str();
}

template <typename T>
BufferRef filled(int64_t count, const auto& element) {
  BufferRef buffer = BufferRef::make(count * static_cast<int64_t>(sizeof(T)));
  for (int64_t k = 0; k < count; ++k) static_cast<T*>(buffer->data())[k] = element(k);
  return buffer;
}

// Row r is largest in column r % kWidth.
float x_at(int64_t k) { return static_cast<float>((k - k / kWidth + kWidth - 1) % kWidth) / 8; }

// The weights are twice the identity.
std::vector<BufferRef> run(int64_t rows, int64_t witness = kNothingFound) {
  const Executable executable(scheduled_program_from(program_bytes()),
                              linked_functions(sample_functions), kCPU);
  const std::array inputs{
      filled<float>(rows * kWidth, x_at),
      filled<float>(kWidth * kWidth, [](int64_t k) { return k % (kWidth + 1) == 0 ? 2.0F : 0.0F; }),
      filled<int64_t>(1, [&](int64_t) { return witness; })};
  return executable.run_checked({inputs, std::array{Literal::of(0.25F)}, std::array{rows}});
}

TEST(Standalone, RunsKernelsAndRoutinesAtSizesThatItWasNotCompiledFor) {
  for (const int64_t rows : {40, 67}) {
    const std::vector<BufferRef> outputs = run(rows);
    for (int64_t k = 0; k < rows * kWidth; ++k)
      ASSERT_NEAR(static_cast<float*>(outputs[0]->data())[k], std::sinh(std::atan(x_at(k) / 2)),
                  1e-6);
    for (int64_t row = 0; row < rows; ++row)
      ASSERT_EQ(static_cast<int64_t*>(outputs[1]->data())[row], row % kWidth);
    EXPECT_EQ(std::abs(static_cast<float*>(outputs[2]->data())[kWidth + 1]), 2);
  }
}

TEST(Standalone, RaisesAFailedDataCheck) {
  EXPECT_THAT([] { run(40, 77); },
              ThrowsMessage<Error>(HasSubstr("the element 77 is not allowed")));
}

TEST(Standalone, RefusesSizesThatItsGuardsRuleOut) {
  EXPECT_THAT([] { run(0); }, ThrowsMessage<Error>(HasSubstr("was compiled only for")));
}

TEST(Standalone, RefusesBytesThatAreNoProgramAndCodeThatIsNotItsOwn) {
  EXPECT_THAT([] { scheduled_program_from(program_bytes().substr(0, 100)); },
              ThrowsMessage<Error>(HasSubstr("not a compiled program")));
  EXPECT_THAT([] { Executable(scheduled_program_from(program_bytes()), {}, kCPU); },
              ThrowsMessage<Error>(HasSubstr("its object code has only 0")));
}

}  // namespace
}  // namespace weft
