#include "tests/embedding/host.h"

#include <pthread.h>

#include <cmath>
#include <fstream>

namespace weft {

int64_t amount(int64_t quick, int64_t full) {
  return std::getenv("WEFT_TEST_STRESS") != nullptr ? full : quick;
}

Tensor evaluated(IntArrayRef sizes) {
  Tensor result = randn(sizes);
  eval(result);
  return result;
}

double megabytes(const std::string& name) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != name + ":") continue;
  double kilobytes = NAN;
  status >> kilobytes;
  return kilobytes / 1024;
}

// Each digit in base 6 chooses an op.
bool run_distinct_program(int64_t number, int64_t elements) {
  const Tensor start = tensor(std::vector<int64_t>(4, 3)).expand({elements / 4, 4});
  Tensor x = start;
  int64_t expected = 3;
  for (++number; number > 0; number /= 6) {
    switch (number % 6) {
      case 0: x = x + start, expected += 3; break;
      case 1: x = x * 5, expected *= 5; break;
      case 2: x = x - 7, expected -= 7; break;
      case 3: x = x.bitwise_xor(9), expected ^= 9; break;
      case 4: x = x * start, expected *= 3; break;
      default: x = x.bitwise_or(2), expected |= 2; break;
    }
  }
  const Tensor result = x.contiguous();
  return result.const_data_ptr<int64_t>()[0] == expected &&
         result.const_data_ptr<int64_t>()[elements - 1] == expected;
}

void exit_with_the_tests_result() {
  const testing::TestResult& result =
      *testing::UnitTest::GetInstance()->current_test_info()->result();
  for (int k = 0; k < result.total_part_count(); ++k) std::cerr << result.GetTestPartResult(k);
  std::exit(int{result.Failed()});
}

void on_a_stack_of_256_kb(const std::function<void()>& work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  // A sanitizer's frames are several times as large.
  pthread_attr_setstacksize(&attributes, size_t{kIsSanitized ? 4096 : 256} << 10);
  const auto run = [](void* given) -> void* {
    EXPECT_NO_THROW((*static_cast<const std::function<void()>*>(given))());
    return nullptr;
  };
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, run, const_cast<std::function<void()>*>(&work)),
            0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

}  // namespace weft

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  setenv("WEFT_CACHE_DIR", "none", 1);
  return RUN_ALL_TESTS();
}
