// Each has a process to itself, since it measures that process's memory.
#include <chrono>

#include "tests/embedding/host.h"
#include "weft/nn.h"
#include "weft/optim.h"

namespace weft {
namespace {

void expect_growth_under(double bound, double before, double after) {
  std::printf("memory went from %.1f to %.1f MB\n", before, after);
  // A sanitizer keeps what was freed.
  if (!kIsSanitized) {
    EXPECT_LT(after - before, bound);
  }
}

void in_bounded_memory(double bound, const std::function<void()>& work) {
  const auto measured = [&] {
    run_distinct_program(0);
    const double before = megabytes("VmRSS");
    on_a_stack_of_256_kb(work);
    expect_growth_under(bound, before, megabytes("VmHWM"));
  };
  EXPECT_IN_A_NEW_PROCESS(measured);
}

TEST(LongRun, AMillionWritesWithNoRead) {
  in_bounded_memory(32, [] {
    const Tensor rows = zeros({10, 100}, kInt64);
    const Tensor total = zeros({100}, kInt64);
    const int64_t count = amount(20000, 500000);
    for (int64_t k = 0; k < count; ++k) {
      rows[k % 10].add_(1);
      total.add_(2);
    }
    EXPECT_EQ((rows.sum(0) + total).max().item<int64_t>(), 3 * count);
  });
}

TEST(LongRun, AMillionDeepChain) {
  in_bounded_memory(32, [] {
    Tensor x = zeros({1000}, kInt64);
    for (int k = 0; k < 1000000; ++k) x = x + 1;
    EXPECT_EQ(x[999].item<int>(), 1000000);
  });
}

// Only a few of its tensors are alive at a time, and it is never deep.
TEST(LongRun, AMillionOpsAsATree) {
  in_bounded_memory(200, [] {
    const Tensor one = ones({8}, kInt64);
    const std::function<Tensor(int64_t)> tree = [&](int64_t height) {
      return height == 0 ? one * 1 : tree(height - 1) + tree(height - 1);
    };
    const int64_t height = amount(17, 19);
    EXPECT_EQ(tree(height)[0].item<int64_t>(), 1 << height);
  });
}

// Its history must be kept, so here the bound is for each op.
TEST(LongRun, AMillionDeepChainIsDifferentiatedAndDestroyed) {
  const int64_t count = amount(50000, 1000000);
  in_bounded_memory(150 + 0.003 * static_cast<double>(count), [&] {
    const Tensor x = ones({4}, dtype(kFloat64).requires_grad(true));
    Tensor y = x;
    for (int64_t k = 0; k < count; ++k) y = y * (k % 2 == 0 ? 2 : 0.5);
    (y * 3).sum().backward();
    EXPECT_EQ(x.grad()[0].item<double>(), 3);
  });
}

TEST(LongRun, AMillionViewsOfViews) {
  in_bounded_memory(32, [] {
    Tensor x = arange(6).view({2, 3});
    for (int k = 0; k < 1000000; ++k) x = x.t();
    EXPECT_EQ(x[0][1].item<int>(), 1);
  });
}

TEST(LongRun, TheLargestKernelIsOptimisedOnASmallStack) {
  const auto work = [] {
    setenv("WEFT_OPTIMIZE", "always", 1);
    set_num_threads(1);
    on_a_stack_of_256_kb([] {
      Tensor x = evaluated({37, 300}).to(kFloat64);
      for (int k = 0; k < 250; ++k) x = k % 3 == 0 ? x.erf() : x.sin();
      EXPECT_TRUE(x.matmul(x.t()).softmax(1).sum(1).allclose(ones({37}, kFloat64)));
    });
  };
  EXPECT_IN_A_NEW_PROCESS(work);
}

// The caches are full after 4096.
TEST(LongRun, DistinctProgramsStopGrowing) {
  const auto work = [] {
    setenv("WEFT_COMPILE", "always", 1);
    on_a_stack_of_256_kb([] {
      const int64_t filling = kIsSanitized ? 1100 : 4400;
      for (int64_t k = 0; k < filling; ++k) ASSERT_TRUE(run_distinct_program(k));
      const double before = megabytes("VmRSS");
      const int64_t count = amount(filling + 1500, 100000);
      for (int64_t k = filling; k < count; ++k) ASSERT_TRUE(run_distinct_program(k));
      EXPECT_GT(stats().kernels_compiled, count * 9 / 10);
      expect_growth_under(static_cast<double>(amount(3, 16)), before, megabytes("VmRSS"));
    });
  };
  EXPECT_IN_A_NEW_PROCESS(work);
}

// Going down each path would take 2^depth steps.
TEST(LongRun, DiamondsAreDifferentiatedWithWorkInProportion) {
  const auto nodes = [](int depth) {
    const Tensor x = ones({4}, requires_grad());
    Tensor y = x;
    for (int k = 0; k < depth; ++k) y = y * 0.25 + y * 0.75;
    const Tensor gradient = autograd::grad({y.sum()}, {x})[0];
    const int64_t count = std::ranges::count(dump(gradient), '\n');
    EXPECT_EQ(gradient[0].item<float>(), 1);
    return count;
  };
  EXPECT_LE(nodes(2000), 10 * nodes(200));
  nodes(static_cast<int>(amount(20000, 200000)));
}

TEST(Soak, TrainingWithVaryingBatchesHasFlatMemory) {
  const auto work = [] {
    const nn::Sequential model(nn::Conv2d(nn::Conv2dOptions(1, 4, 3)), nn::BatchNorm2d(4),
                               nn::ReLU(), nn::Flatten(), nn::Linear(400, 64), nn::GELU(),
                               nn::Dropout(0.1), nn::Linear(64, 2));
    optim::AdamW optimizer(model->parameters());
    const Tensor images = evaluated({1024, 1, 12, 12});
    const Tensor labels = (images.sum({1, 2, 3}) > 0).to(kInt64);
    int64_t step = 0;
    Tensor loss;
    const auto train = [&](int64_t steps, int64_t seconds) {
      const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(seconds);
      for (; steps > 0 || std::chrono::steady_clock::now() < end; --steps, ++step) {
        const int64_t first = step * 131 % 700;
        const int64_t batch = 2 + step * 37 % 251;
        optimizer.zero_grad();
        loss = nn::functional::cross_entropy(model->forward(images.narrow(0, first, batch)),
                                             labels.narrow(0, first, batch));
        loss.backward();
        optimizer.step();
        if (step % 7 == 0) {
          ASSERT_TRUE(loss.isfinite().item<bool>());
        }
      }
    };
    train(kIsSanitized ? 100 : 1000, amount(0, 120));
    const double before = megabytes("VmRSS");
    train(kIsSanitized ? 100 : 1000, amount(0, 480));
    std::printf("%ld steps\n", step);
    expect_growth_under(16, before, megabytes("VmRSS"));
    EXPECT_LT(loss.item<double>(), 0.5);
  };
  EXPECT_IN_A_NEW_PROCESS(work);
}

}  // namespace
}  // namespace weft
