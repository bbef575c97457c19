// After a caught error, each tensor holds what eager code would have left in it.
#include <thread>

#include "runtime/device/cpu/memory.h"
#include "tests/support/errors.h"
#include "tests/support/tensors.h"
#include "weft/autograd.h"
#include "weft/nn.h"
#include "weft/optim.h"

namespace weft {
namespace {

constexpr int64_t kTooMany = int64_t{1} << 42;

Tensor in_memory(Tensor x) {
  eval(x);
  return x;
}

// No check can see it at the call.
Tensor computed(int64_t index) { return tensor({0.5, 0.25}).argmax(0, true) + index; }

Tensor bad_number() { return arange(4.0).index_select(0, computed(7)).sum(); }

TEST(ChecksAtTheCall, TakeWhatIsInMemoryAndLeaveNoKernel) {
  const Tensor x = in_memory(arange(4.0));
  EXPECT_ERROR(x.index_select(0, tensor({1, 7})), "index_select: index 7 is out of range");
  EXPECT_ERROR(x.index_select(0, tensor({1, 7}, kInt32).slice(0, 1)), "index 7");
  EXPECT_ERROR(x.index_select(0, arange(5)), "index 4");
  EXPECT_ERROR(x.index_select(0, in_memory(arange(100'000))), "index 99999");
  EXPECT_ERROR(x.index({tensor({-5})}), "index -5");
  EXPECT_ERROR(cross_entropy_loss(x.view({2, 2}), tensor({-100, 2})), "the target 2");
  EXPECT_ERROR(tensor({1}).remainder(tensor({256}).to(kInt8)), "division by zero");
  EXPECT_ERROR(bernoulli(tensor({1.5})), "not between 0 and 1");
  EXPECT_EQ(values(x.index_select(0, tensor({{1, 7}, {2, 7}}).select(1, 0))), (Values{1, 2}));
  const auto record = [&] {
    x.index_select(0, tensor({3, 0}));
    x.index_select(0, arange(1, 3) + 1);
    cross_entropy_loss(x.view({2, 2}), tensor({-100, 1}));
  };
  EXPECT_EQ(measure(record).kernels_launched, 0);
}

class Undo : public testing::TestWithParam<const char*> {
 protected:
  static Tensor failing_number() {
    if (std::string_view(GetParam()) == "Data") return bad_number();
    return ones(1).repeat(kTooMany).cumsum(0)[-1];
  }
};
INSTANTIATE_TEST_SUITE_P(Recovery, Undo, testing::Values("Data", "Memory"),
                         [](const auto& each) { return each.param; });

TEST_P(Undo, AnUnrelatedReadCommitsNothingPastAFailingWrite) {
  const Tensor stored = in_memory(zeros(2));
  const Tensor pending = zeros(2);
  const Tensor bad = failing_number();
  stored.add_(1);
  pending.add_(bad);
  EXPECT_THROW(eval(ones(2)), Error);
  EXPECT_EQ(values(stored), (Values{0, 0}));
  EXPECT_EQ(values(pending), (Values{0, 0}));
}

TEST_P(Undo, KeepsTheWritesBeforeTheFailingOpAndNoneAfter) {
  const Tensor stored = in_memory(zeros({3, 2}));
  const Tensor pending = zeros({3, 2});
  const Tensor untouched = in_memory(zeros(100));
  const Tensor replaced = in_memory(ones(2));
  for (const Tensor& cache : {stored, pending}) cache[0].add_(1);
  const Tensor bad = failing_number();
  untouched[5].fill_(5);
  untouched.add_(1);
  replaced.set_data(zeros(3));
  replaced.unsqueeze_(0);
  for (const Tensor& cache : {stored, pending}) cache[1].add_(bad);
  EXPECT_ERROR(values(pending), "writes were recorded from the failing op on, and undone");
  for (const Tensor& cache : {stored, pending})
    EXPECT_EQ(values(cache), (Values{1, 1, 0, 0, 0, 0}));
  EXPECT_EQ(untouched.sum().item<int>(), 0);
  EXPECT_TRUE(agree(replaced, ones(2), 0));
}

TEST_P(Undo, LeavesTheErrorWithWhatWasMadeFromIt) {
  const Tensor before = in_memory(ones(2));
  const Tensor bad = failing_number();
  const Tensor made = ones(2).add_(bad);
  const Tensor other = ones(2).mul_(3);
  EXPECT_THROW(values(made), Error);
  before.add_(1);
  EXPECT_THROW(values(made), Error);
  EXPECT_EQ(values(other), (Values{3, 3}));
  EXPECT_EQ(values(before), (Values{2, 2}));
  before.mul_(2);
  before.add_(bad);
  EXPECT_THROW(values(before), Error);
  EXPECT_EQ(values(before), (Values{4, 4}));
}

TEST_P(Undo, TakesBackAHistory) {
  const Tensor weight = ones(2, requires_grad());
  const Tensor state = weight * 3;
  EXPECT_THROW((state[0].mul_(failing_number()), values(state)), Error);
  state.sum().backward();
  EXPECT_EQ(values(weight.grad()), (Values{3, 3}));
}

TEST_P(Undo, TakesBackAWholeStepOfAnOptimiser) {
  const auto train = [&](bool uses_adam, const std::vector<bool>& is_bad) {
    const Tensor weight = arange(3.0).requires_grad_();
    std::unique_ptr<optim::Optimizer> optimizer;
    if (uses_adam) {
      optimizer = std::make_unique<optim::Adam>(std::vector{weight}, 0.1);
    } else {
      optimizer = std::make_unique<optim::SGD>(std::vector{weight},
                                               optim::SGDOptions(0.1).momentum(0.9).dampening(0.5));
    }
    const auto step = [&](bool fails) {
      optimizer->zero_grad();
      const Tensor loss = (weight.square() * (fails ? failing_number() : ones({}))).sum();
      loss.backward();
      optimizer->step();
      loss.item();
    };
    for (const bool fails : is_bad) {
      if (fails) {
        EXPECT_THROW(step(true), Error);
      } else {
        step(false);
      }
    }
    TensorMap state = optimizer->state_dict();
    state.insert("weight", weight);
    return state;
  };
  for (const bool uses_adam : {false, true}) {
    const TensorMap expected = train(uses_adam, {false, false});
    const TensorMap actual = train(uses_adam, {true, false, true, true, false, true});
    ASSERT_EQ(actual.keys(), expected.keys());
    for (const auto& [name, values] : expected)
      EXPECT_TRUE(agree(actual[name], values, 1e-6)) << name;
  }
}

TEST(Recovery, ABadBatchRaisesInTheBackwardPassBeforeAnyGradient) {
  const Tensor weight = ones(2, requires_grad());
  EXPECT_ERROR((weight * bad_number()).sum().backward(), "index_select: index 7");
  EXPECT_FALSE(weight.grad().defined());
}

TEST(Recovery, AWriteThatWasReadIsNotUndone) {
  const Tensor x = in_memory(zeros(2));
  const Tensor bad = bad_number();
  EXPECT_EQ(values(x.add_(1)), (Values{1, 1}));
  x.add_(1);
  EXPECT_ERROR(bad.item(), "index 7");
  EXPECT_EQ(values(x), (Values{2, 2}));
}

TEST(Recovery, TheFirstOfTwoErrorsIsRaised) {
  const Tensor x = in_memory(arange(4.0));
  x.index_add_(0, computed(1), ones(1));
  x.index_add_(0, x.argmax(0, true) + 2, ones(1));
  x.index_add_(0, computed(9), ones(1));
  EXPECT_ERROR(values(x), "index 5");
  EXPECT_EQ(values(x), (Values{0, 2, 2, 3}));
}

TEST(Recovery, TheWriterUndoesAFailureThatAnotherThreadFound) {
  const Tensor x = in_memory(ones(2));
  x.add_(bad_number());
  std::thread([&] { EXPECT_ERROR(values(x), "index 7"); }).join();
  EXPECT_ERROR(values(x), "index 7");
  EXPECT_EQ(values(x), (Values{1, 1}));
}

// Each token is computed from the cache, and checked, and the cache is still never copied.
TEST(Recovery, CheckingFirstStillWritesInPlace) {
  const Tensor cache = in_memory(zeros({4096, 64}));
  const Tensor table = sample({64, 64});
  const Stats stats = measure([&] {
    Tensor token = computed(0);
    for (int64_t row = 0; row < 6; ++row) {
      cache.narrow(0, row, 1).copy_(table.index_select(0, token));
      token = cache.narrow(0, 0, row + 1).sum(0).argmax(0, true);
    }
    token.item();
  });
  EXPECT_LT(stats.peak_bytes, cache.numel());
}

TEST(Journal, OldValuesAreKeptOnlyWithinABound) {
  const Tensor x = in_memory(zeros(int64_t{4} << 20));
  std::vector<float> memory(x.numel());
  const Stats stats = measure([&] {
    for (int k = 0; k < 64; ++k) x.copy_(from_blob(memory.data(), x.sizes()) * 2);
  });
  EXPECT_LT(stats.peak_bytes, int64_t{320} << 20);
}

// Stands for a compiler that fails on one kernel, since no op is to blame for either.
class FailsAtOneSize final : public cpu::AllocationHooks {
 public:
  explicit FailsAtOneSize(int64_t bytes) : bytes_(bytes) {}
  ~FailsAtOneSize() override { cpu::set_allocation_hooks(before_); }
  FailsAtOneSize(const FailsAtOneSize&) = delete;
  FailsAtOneSize& operator=(const FailsAtOneSize&) = delete;

  std::optional<void*> allocate(int64_t bytes) override {
    if (bytes == bytes_) throw Error("no such kernel");
    return std::nullopt;
  }
  bool deallocate(void*, int64_t) override { return false; }

 private:
  int64_t bytes_;
  cpu::AllocationHooks* before_ = cpu::set_allocation_hooks(this);
};

TEST(Journal, AFailureWithNoOpToBlameUndoesTheLatestWritesUntilTheRestRun) {
  const Tensor x = in_memory(ones(2));
  const FailsAtOneSize failure(777 * sizeof(int64_t));
  const Tensor doomed = arange(777.0).argsort().sum();
  x.add_(1);
  EXPECT_ERROR(doomed.item(), "no such kernel");
  EXPECT_EQ(values(x), (Values{2, 2}));
  x.add_(1);
  x.add_(doomed);
  EXPECT_ERROR(values(x), "no such kernel");
  EXPECT_EQ(values(x), (Values{3, 3}));
}

TEST(Recovery, FlippedIndicesAreCheckedWhereTheyLie) {
  const Tensor table = arange(3);
  for (const int64_t length : {2, 3, 6}) {
    Tensor index = arange(length) % 3;
    eval(index);
    EXPECT_EQ(table.index_select(0, index.flip(0))[length - 1].item<int64_t>(), 0);
    index = cat({tensor({3}), index});
    eval(index);
    EXPECT_ERROR(eval(table.index_select(0, index.flip(0))), "index 3 is out of range");
  }
}

}  // namespace
}  // namespace weft
