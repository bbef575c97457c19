#include <sched.h>
#include <sys/resource.h>

#include <barrier>
#include <thread>

#include "tests/embedding/host.h"
#include "weft/inspect.h"

namespace weft {
namespace {

constexpr int kThreads = 8;

void on_threads(const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int k = 0; k < kThreads; ++k) threads.emplace_back([&work, k] { EXPECT_NO_THROW(work(k)); });
}

Tensor loss_of(const Tensor& x, const Tensor& weight, const Tensor& bias, int variety) {
  Tensor h = x.narrow(0, 0, 40 + variety).matmul(weight.t()) + bias;
  for (int k = 0; k < variety % 5; ++k) h = k % 2 == 0 ? h.tanh() : h * h.sigmoid();
  return h.log_softmax(1).mean();
}

TEST(Threads, ShareWeightsAndPendingTensorsThroughBackward) {
  set_num_threads(3);
  for (int round = 0; round < amount(3, 40); ++round) {
    const Tensor weight = (randn({96, 128}) / 9).requires_grad_();
    const Tensor bias = evaluated({96}).requires_grad_();
    const Tensor x = randn({100, 128}).softmax(1).cumsum(1);
    std::vector<Tensor> losses(kThreads);
    std::vector<Tensor> own(kThreads);
    std::barrier together(kThreads);
    on_threads([&](int k) {
      const ModeGuard mode(k == 7 ? Mode::kEager : Mode::kLazy);
      together.arrive_and_wait();
      losses[k] = loss_of(x, weight, bias, round + k);
      if (k % 2 == 0) eval(losses[k]);
      own[k] = autograd::grad({losses[k]}, {weight}, {}, true)[0];
      if (k == 3) {
        EXPECT_FALSE(explain(own[k]).empty());
      }
      losses[k].backward();
      eval({losses[k], own[k]});
      EXPECT_TRUE(run_distinct_program(round * kThreads + k / 2, 1 << 17));
    });
    Tensor total = zeros_like(weight);
    for (int k = 0; k < kThreads; ++k) {
      const Tensor alone = loss_of(x, weight, bias, round + k);
      EXPECT_TRUE(allclose(losses[k], alone, 1e-5, 1e-6));
      EXPECT_TRUE(allclose(own[k], autograd::grad({alone}, {weight})[0], 1e-4, 1e-6));
      total += own[k];
    }
    EXPECT_TRUE(allclose(weight.grad(), total, 1e-4, 1e-6));
  }
}

TEST(Threads, LoseNoPartOfASharedGradient) {
  const Tensor weight = ones({5}, requires_grad());
  on_threads([&](int) {
    for (int k = 0; k < 500; ++k)
      (weight * 2).sum().backward({}, {}, false, k % 2 == 0 ? TensorList(weight) : TensorList());
  });
  EXPECT_EQ(weight.grad().to_vector<float>(), std::vector<float>(5, 2 * 500 * kThreads));
}

TEST(Threads, ReadOnePendingTensorWhoseInputIsDonated) {
  for (int round = 0; round < amount(100, 3000); ++round) {
    Tensor shared = full({1000}, round);
    eval(shared);
    shared = shared + 1;
    on_threads(
        [&](int k) { EXPECT_EQ((k % 2 == 0 ? shared : shared * 1)[k].item<int>(), round + 1); });
  }
}

TEST(Threads, DrawDifferentNumbers) {
  std::vector<Tensor> draws(kThreads);
  on_threads([&](int k) { draws[k] = rand({}, kFloat64); });
  const Tensor all = stack(draws);
  EXPECT_EQ((all.unsqueeze(1) == all).sum().item<int>(), kThreads);
}

TEST(Threads, AreAsManyAsTheAffinityAllows) {
  const auto work = [] {
    unsetenv("WEFT_NUM_THREADS");
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(get_num_threads(), 1);
  };
  EXPECT_IN_A_NEW_PROCESS(work);
}

TEST(Threads, SleepWhenIdle) {
  set_num_threads(4);
  evaluated({1 << 20});
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  const clock_t before = clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  EXPECT_LT(clock() - before, CLOCKS_PER_SEC / 20);
}

}  // namespace
}  // namespace weft
