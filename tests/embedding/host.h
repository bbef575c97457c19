// What the tests that stand for a host program share.
#pragma once
#include <absl/base/config.h>

#include <functional>

#include "tests/support/errors.h"
#include "weft/autograd.h"
#include "weft/eval.h"
#include "weft/factories.h"
#include "weft/functions.h"

namespace weft {

#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
inline constexpr bool kIsSanitized = true;
#else
inline constexpr bool kIsSanitized = false;
#endif

/// `full` if `WEFT_TEST_STRESS` is set.
int64_t amount(int64_t quick, int64_t full);

/// Normal random numbers that are already in memory.
Tensor evaluated(IntArrayRef sizes);

/// A line of /proc/self/status, such as `VmRSS`, in megabytes.
double megabytes(const std::string& name);

/// Runs a program that no other `number` gives, on enough elements for several threads if asked,
/// and says whether its result is right.
bool run_distinct_program(int64_t number, int64_t elements = 4);

void on_a_stack_of_256_kb(const std::function<void()>& work);

[[noreturn]] void exit_with_the_tests_result();

/// Runs it in a new process that has not yet used weft. Its assertions count.
#define EXPECT_IN_A_NEW_PROCESS(work) \
  EXPECT_EXIT(((work)(), exit_with_the_tests_result()), testing::ExitedWithCode(0), "")

}  // namespace weft
