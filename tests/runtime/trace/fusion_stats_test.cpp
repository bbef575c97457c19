// What fusion and the caches promise, as `stats()` shows it.
#include <cmath>

#include "runtime/plan/background.h"
#include "tests/support/tensors.h"

namespace weft {
namespace {

struct Adam {
  Tensor weight, mean, square;

  explicit Adam(const Tensor& initial)
      : weight(initial), mean(zeros_like(initial)), square(zeros_like(initial)) {
    eval({weight, mean, square});
  }
  void step(const Tensor& grad, double rate) const {
    const NoGradGuard no_grad;
    mean.mul_(0.9).add_(grad, 0.1);
    square.mul_(0.999).addcmul_(grad, grad, 0.001);
    const Tensor denominator = square.sqrt() + 1e-8;
    weight.addcdiv_(mean, denominator, -rate);
  }
};

TEST(Fusion, GeluWrittenOpByOpIsOneKernel) {
  const Tensor x = sample({64, 96});
  const Tensor bias = sample({96});
  const Stats counted = measure([&] {
    const Tensor h = x + bias;
    const Tensor cube = h * h * h;
    const Tensor inner = 0.7978845608 * (h + 0.044715 * cube);
    const Tensor gate = 1 + inner.tanh();
    eval(0.5 * h * gate);
  });
  EXPECT_EQ(counted.kernels_launched, 1);
  EXPECT_EQ(counted.peak_bytes, 64 * 96 * 4);
}

TEST(Fusion, AContiguousCopyIsNeverMade) {
  const Tensor x = sample({64, 96});
  const Tensor y = sample({96, 64});
  const Stats counted = measure([&] { eval(x.t().contiguous() * 2 + y); });
  EXPECT_EQ(counted.kernels_launched, 1);
  EXPECT_EQ(counted.peak_bytes, 64 * 96 * 4);
}

TEST(Fusion, AnAdamUpdateIsOneKernelAndAllocatesNothing) {
  const Adam adam(sample({64, 96}));
  const Tensor grad = sample({64, 96});
  const Stats counted = measure([&] {
    adam.step(grad, 1e-3);
    eval(adam.weight);
  });
  EXPECT_EQ(counted.kernels_launched, 1);
  EXPECT_EQ(counted.peak_bytes, 0);
  EXPECT_TRUE(adam.mean.is_evaluated() && adam.square.is_evaluated());
}

TEST(Fusion, SmallIndependentUpdatesAreOneLaunch) {
  std::vector<Tensor> weights;
  for (int64_t k = 1; k <= 30; ++k) weights.push_back(sample({k, 7}));
  const Values before = values(weights.back());
  const Stats counted = measure([&] {
    for (const Tensor& weight : weights) weight.mul_(-1).abs_().neg_();
    eval(weights);
  });
  EXPECT_EQ(counted.kernels_launched, 1);
  EXPECT_EQ(values(weights.back())[5], -std::abs(before[5]));
}

TEST(Fusion, AttentionsScoresNeverReachMemory) {
  const int threads = get_num_threads();
  set_num_threads(2);
  const Tensor q = sample({16, 512, 32});
  const Stats counted = measure([&] {
    const auto attend = [&] { return q.matmul(q.transpose(1, 2)).softmax(-1).matmul(q); };
    eval(attend());
  });
  set_num_threads(threads);
  EXPECT_EQ(counted.kernels_launched, 1);
  EXPECT_LT(counted.peak_bytes, 16 * 512 * 512 * 4 / 2);
}

TEST(Fusion, CopyingARowIntoMemoryRunsNoKernelAndSparesItsReaders) {
  const Tensor table = sample({100, 500});
  const Tensor row = sample({500});
  EXPECT_EQ(measure([&] {
              table[3].copy_(row);
              eval(table);
            }).kernels_launched,
            0);
  EXPECT_TRUE(table[3].equal(row));
  const Values before = values(table[4]);
  const Tensor reader = table[4] * 1;
  table[4].copy_(row);
  EXPECT_EQ(values(reader), before);
  EXPECT_TRUE(table[4].equal(row));
}

TEST(Fusion, EagerModeRunsOneKernelForEachOp) {
  const Tensor x = sample({64});
  const ModeGuard eager(Mode::kEager);
  EXPECT_EQ(measure([&] { (x * 2 + 1).tanh(); }).kernels_launched, 3);
}

TEST(Caches, TrainingWithAChangingRateStopsCompiling) {
  const Tensor x = sample({16, 8});
  const Tensor target = x.matmul(sample({8, 4}));
  eval(target);
  const Adam adam(sample({8, 4}).requires_grad_());
  const auto loss = [&] { return (x.matmul(adam.weight) - target).square().mean(); };
  int step = 0;
  const auto train = [&](int steps) {
    for (const int end = step + steps; step < end; ++step) {
      loss().backward();
      adam.step(std::exchange(adam.weight.mutable_grad(), {}), 0.05 * std::pow(0.998, step));
    }
  };
  train(10);
  reset_stats();
  train(1000);
  EXPECT_GE(stats().kernels_launched, 1000);
  EXPECT_EQ(stats().kernels_compiled, 0);
  EXPECT_EQ(stats().plans_built, 0);
  EXPECT_LT(loss().item<float>(), 1e-3);
}

TEST(Caches, AHundredBatchSizesNeedFewPlans) {
  const Tensor weight = sample({12, 5});
  const Tensor bias = sample({5});
  int64_t plans = 0;
  for (int64_t batch = 1; batch <= 100; ++batch) {
    const Tensor x = sample({batch, 12});
    const auto program = [&] { return (x.matmul(weight) + bias).tanh().softmax(1).mean(0); };
    plans += measure([&] { eval(program()); }).plans_built;
    ASSERT_TRUE(matches_reference(program, 1e-5));
  }
  EXPECT_LE(plans, 5);
}

TEST(Caches, AHotKernelIsOptimizedOnceAndChangesNoBit) {
  const Tensor x = sample({1 << 18});
  const auto compute = [&] { return (x.sin() * x + 1).erf().cumsum(0) / 3; };
  reset_stats();
  const Values quick = values(compute());
  for (int step = 0; step < 10000 && stats().kernels_optimized == 0; ++step) {
    eval(compute());
    wait_for_background();
  }
  for (int step = 0; step < 20; ++step) eval(compute());
  EXPECT_TRUE(agree(values(compute()), quick, 0));
  EXPECT_EQ(stats().kernels_compiled, 1);
  EXPECT_EQ(stats().kernels_optimized, 1);
}

TEST(Caches, SlicesAtAHundredOffsetsShareAKernel) {
  const Tensor x = sample({128, 32});
  const Stats counted = measure([&] {
    for (int64_t row = 0; row < 100; ++row) eval(x[row].exp());
  });
  EXPECT_LE(counted.kernels_compiled, 1);
  EXPECT_LE(counted.plans_built, 2);
}

}  // namespace
}  // namespace weft
