#include <sys/resource.h>

#include "tests/embedding/host.h"

namespace weft {
namespace {

// As `ulimit -v` does.
void leave_megabytes(double room) {
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  limit.rlim_cur =
      room < 0 ? limit.rlim_max : static_cast<rlim_t>((megabytes("VmSize") + room) * (1 << 20));
  ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
}

constexpr int64_t kMegabyte = (1 << 20) / sizeof(float);

TEST(AddressLimit, FreesTheCachesAndThenThrowsWithTensorsIntact) {
  const auto work = [] {
    set_num_threads(1);
    const Tensor kept = ones({64 * kMegabyte});
    eval({kept, ones({200 * kMegabyte})});
    leave_megabytes(40);
    EXPECT_NO_THROW(eval(ones({150 * kMegabyte})));
    kept.add_(1);
    const Tensor large = kept.repeat({8});
    EXPECT_ERROR(eval({kept, large}), "out of memory: cannot allocate 536870912 bytes");
    EXPECT_EQ(kept.min().item<int>(), 2);
    leave_megabytes(-1);
    EXPECT_EQ(large.max().item<int>(), 2);
  };
  EXPECT_IN_A_NEW_PROCESS(work);
}

TEST(AddressLimit, KeptWeightsGiveWayToTensors) {
  const auto work = [] {
    const Tensor w = ones({4096, 4096});
    eval(w);
    const auto is_right = [&] { return linear(ones({8, 4096}), w).min().item<int>() == 4096; };
    for (int call = 0; call < 6; ++call) EXPECT_TRUE(is_right());
    EXPECT_EQ(stats().kept_bytes, w.numel() * 4);
    leave_megabytes(40);
    const Tensor large = ones({76 * kMegabyte});
    EXPECT_NO_THROW(eval(large));
    for (int call = 0; call < 6; ++call) EXPECT_TRUE(is_right());
    EXPECT_EQ(stats().kept_bytes, 0);
  };
  EXPECT_IN_A_NEW_PROCESS(work);
}

// Memory runs out while recording, in the passes, starting threads, compiling or running.
TEST(AddressLimit, AtAnyLevelGivesAnErrorOrTheRightResult) {
  const auto work = [] {
    set_num_threads(3);
    const Tensor counter = tensor(std::vector<int>(1000));
    int failures = 0;
    for (int room = 0; room < 64; ++room) {
      counter.add_(1);
      leave_megabytes(room);
      try {
        EXPECT_TRUE(run_distinct_program(room, int64_t{room + 1} << 16));
      } catch (const Error& error) {
        failures +=
            int{std::string_view(error.what()).find("out of memory") != std::string_view::npos};
      } catch (const std::bad_alloc&) {
        ++failures;
      }
      leave_megabytes(-1);
      EXPECT_EQ(counter[999].item<int>(), room + 1);
    }
    EXPECT_GT(failures, 0);
    EXPECT_LT(failures, 64);
  };
  EXPECT_IN_A_NEW_PROCESS(work);
}

TEST(Hooks, AnExceptionReachesTheCallerAndChangesNothing) {
  const Tensor x = ones({3}, requires_grad());
  const Tensor early = ones({3}, requires_grad());
  const Tensor y = x * x;
  const unsigned hook =
      y.register_hook([](const Tensor&) { throw std::domain_error("from the hook"); });
  const Tensor loss = (y * early).sum();
  EXPECT_THROW(loss.backward(), std::domain_error);
  EXPECT_FALSE(x.grad().defined() || early.grad().defined());
  EXPECT_TRUE(GradMode::is_enabled());
  y.remove_hook(hook);
  loss.backward();
  EXPECT_EQ(x.grad().sum().item<int>(), 6);
}

TEST(Deleters, MayUseWeft) {
  const Tensor count = zeros({1}, kInt64);
  eval(count);
  std::array<float, 4> memory{1, 2, 3, 4};
  const auto deleter = [&](void*) { eval(count.add_(1)); };
  const Tensor doubled = from_blob(memory.data(), {4}, deleter) * 2;
  EXPECT_EQ(doubled.sum().item<int>() + count.item<int>(), 21);
}

class BadVariable : public testing::TestWithParam<const char*> {};

TEST_P(BadVariable, IsNamedAndCanBePutRight) {
  const std::string name = std::string("WEFT_") + GetParam();
  const auto work = [&] {
    EXPECT_ERROR(run_distinct_program(1), name + ": '-3x' is not");
    EXPECT_ERROR(run_distinct_program(1), name);
    unsetenv(name.c_str());
    EXPECT_TRUE(run_distinct_program(1));
  };
  setenv(name.c_str(), "-3x", 1);
  EXPECT_IN_A_NEW_PROCESS(work);
  unsetenv(name.c_str());
}
INSTANTIATE_TEST_SUITE_P(All, BadVariable,
                         testing::Values("MODE", "NUM_THREADS", "DUMP", "OPTIMIZE", "LOG",
                                         "SOURCE_LINES", "PERF_MAP"),
                         [](const auto& each) { return each.param; });

TEST(Overflow, OfSizesStridesAndOffsetsIsRefusedAtTheCall) {
  constexpr int64_t kHalf = int64_t{1} << 32;
  const Tensor x = ones({4, 4});
  const Tensor wide = ones({1}).expand({kHalf});
  float memory = 0;
  const std::vector<std::function<Tensor()>> calls{
      [&] { return empty({kHalf, kHalf}); },
      [&] { return empty({0, INT64_MAX, INT64_MAX}).sum(0); },
      [&] { return empty_strided({2, 2}, {INT64_MAX, 1}); },
      [&] { return x.expand({kHalf, kHalf, 4, 4}); },
      [&] { return x.view({kHalf, kHalf, -1}); },
      [&] { return x.repeat({INT64_MAX / 2, 1}); },
      [&] { return x.repeat_interleave(INT64_MAX / 2); },
      [&] { return x.as_strided({3, 3}, {INT64_MAX, INT64_MAX}); },
      [&] { return x.as_strided({1}, {1}, INT64_MAX); },
      [&] { return x.narrow(0, 2, INT64_MAX); },
      [&] { return constant_pad_nd(x, {INT64_MAX, INT64_MAX}); },
      [&] { return wide.unsqueeze(1) + wide; },
      [&] { return wide.unsqueeze(1).matmul(wide.unsqueeze(0)); },
      [&] { return wide.diag(); },
      [&] { return cat(std::vector(200, ones({1}).expand({int64_t{1} << 56}))); },
      [&] { return arange(INT64_MIN, INT64_MAX); },
      [&] { return eye(kHalf); },
      [&] { return from_blob(&memory, {kHalf, kHalf}); },
      [&] { return from_blob(&memory, {3, 3}, {INT64_MAX, 1}); },
      [&] { return ones(std::vector<int64_t>(129, 1)); },
      [&] { return ones(std::vector<int64_t>(128, 1)).unsqueeze(0); },
      [&] { return stack({ones(std::vector<int64_t>(128, 1))}); },
  };
  for (size_t k = 0; k < calls.size(); ++k) EXPECT_THROW(calls[k](), Error) << k;
}

}  // namespace
}  // namespace weft
