#include <thread>

#include "ir/text/graph_text.h"
#include "tests/support/errors.h"
#include "tests/support/tensors.h"

namespace weft {
namespace {

using testing::HasSubstr;

TEST(Evaluation, NothingRunsUntilAValueIsRead) {
  const Tensor x = sample({8});
  const Tensor y = x + 1;
  EXPECT_FALSE(y.is_evaluated());
  y[0].item<float>();
  EXPECT_TRUE(y.is_evaluated());
  EXPECT_EQ(measure([&] { values(y.view({2, 4}).t()); }).kernels_launched, 0);
}

TEST(Evaluation, DumpShowsEachStageAndRunsNothing) {
  const Tensor y = (sample({4, 8}).t().contiguous() * 2).sum();
  const Stats counted = measure([&] {
    EXPECT_THAT(dump(y), HasSubstr("contiguous"));
    EXPECT_EQ(to_string(parse_graph(dump(y))), dump(y));
    EXPECT_THAT(dump(y, Stage::kOptimized), testing::Not(HasSubstr("contiguous")));
    EXPECT_THAT(dump(y, Stage::kFused), HasSubstr("kernel 0"));
    EXPECT_THAT(dump(y, Stage::kLoops), HasSubstr("serial i0"));
    EXPECT_THAT(dump(y, Stage::kLlvm), HasSubstr("define void @weft_"));
    EXPECT_THAT(dump(y, Stage::kAsm), testing::ContainsRegex("weft_.*_sum_[0-9a-f]+:"));
  });
  EXPECT_EQ(counted.kernels_launched, 0);
  EXPECT_FALSE(y.is_evaluated());
}

TEST(Evaluation, ACheapLocalStaysPendingAndACostlyOneIsStored) {
  const Tensor x = sample({16, 16});
  const Tensor cheap = x * 2;
  const Tensor costly = x.matmul(x);
  eval((cheap + costly).sum());
  EXPECT_FALSE(cheap.is_evaluated());
  EXPECT_TRUE(costly.is_evaluated());
}

TEST(Evaluation, AnUnreadLoopRunsInBoundedMemoryAndRepeatsItsPlans) {
  Tensor x = zeros({1024});
  const Stats counted = measure([&] {
    for (int step = 0; step < 20000; ++step) x = x * 1 + 1;
  });
  EXPECT_GT(counted.kernels_launched, 0);
  EXPECT_LE(counted.plans_built, 5);
  EXPECT_LE(counted.peak_bytes, 4 * 4096);
  EXPECT_EQ(x[5].item<float>(), 20000);
}

TEST(Evaluation, SettingElementsOneByOneBuildsNoGraph) {
  const Tensor x = sample({1000});
  const Stats counted = measure([&] {
    for (int64_t k = 0; k < 1000; ++k) x[k] = k;
  });
  EXPECT_EQ(counted.kernels_launched, 0);
  EXPECT_EQ(x.sum().item<float>(), 499500);
}

TEST(Evaluation, AnErrorInTheDataSpoilsOnlyWhatDependsOnIt) {
  const Tensor x = arange(4.0);
  const Tensor bad = x.index_select(0, tensor({7, 1}).flip(0).cumsum(0) - 1) + 1;
  const Tensor good = x * 2;
  EXPECT_ERROR(eval({bad, good}), "index_select: index 7 is out of range for a dim of size 4");
  EXPECT_EQ(values(good), (Values{0, 2, 4, 6}));
  EXPECT_ERROR(bad.sum().item(), "index 7");
  EXPECT_EQ(values(bad.zero_()), (Values{0, 0}));
}

TEST(Evaluation, ThreadsShareAPendingTensor) {
  const Tensor shared = ones({64, 64}).matmul(ones({64, 64}));
  Values sums(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(sums.size());
    for (int k = 0; k < 4; ++k) {
      threads.emplace_back([&, k] { sums[k] = (shared + k).sum().item<double>(); });
    }
  }
  EXPECT_EQ(sums, (Values{64 * 4096, 65 * 4096, 66 * 4096, 67 * 4096}));
}

TEST(Evaluation, RunningOutOfMemoryLeavesTensorsIntact) {
  const Tensor x = arange(3.0);
  EXPECT_ERROR(eval({x, ones({int64_t{1} << 50})}), "out of memory");
  EXPECT_EQ(values(x), (Values{0, 1, 2}));
}

}  // namespace
}  // namespace weft
