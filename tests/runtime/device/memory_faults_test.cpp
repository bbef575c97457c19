#include "frontend/tensor/tensor_impl.h"
#include "runtime/device/cpu/memory.h"
#include "runtime/trace/trace.h"
#include "tests/support/errors.h"
#include "tests/support/tensors.h"

namespace weft {
namespace {

// Refuses `count` requests, after letting some through.
class Refusals final : public cpu::AllocationHooks {
 public:
  Refusals(int after, int count) : after_(after), count_(count) {}
  ~Refusals() override { cpu::set_allocation_hooks(before_); }
  Refusals(const Refusals&) = delete;
  Refusals& operator=(const Refusals&) = delete;

  std::optional<void*> allocate(int64_t) override {
    return after_-- <= 0 && count_-- > 0 ? std::optional<void*>(nullptr) : std::nullopt;
  }
  bool deallocate(void*, int64_t) override { return false; }

 private:
  int after_, count_;
  cpu::AllocationHooks* before_ = cpu::set_allocation_hooks(this);
};

// A training step, all pending, with writes in place before and after other allocations. Eager
// code with no memory would stop at the matmul.
std::vector<Tensor> pending_step(bool stops_at_matmul = false) {
  manual_seed(1);
  const Tensor x = sample({50, 40});
  const Tensor weight = sample({40, 40}).requires_grad_();
  const Tensor momentum = sample({40, 40});
  const Tensor cache = sample({9, 40});
  x.mul_(2);
  if (stops_at_matmul) return {x, weight, momentum, cache};
  const Tensor hidden = x.matmul(weight).tanh().index_select(0, tensor({3, 1, 4}));
  hidden.square().sum().backward();
  const NoGradGuard no_grad;
  cache.narrow(0, 2, 3).add_(std::get<0>(hidden.sort(1)));
  momentum.mul_(0.9).add_(weight.grad());
  weight.sub_(momentum);
  return {x, weight, momentum, cache};
}

TEST(OutOfMemory, AtEachAllocationOfAPlanLeavesEveryTensorAsEagerCodeWould) {
  const std::vector<Tensor> stopped = pending_step(true);
  const std::vector<Tensor> finished = pending_step();
  eval(finished);
  int allocations = 0;
  for (bool fails = true; fails; allocations += int{fails}) {
    const std::vector<Tensor> tensors = pending_step();
    try {
      const Refusals refusals(allocations, INT32_MAX);
      eval(tensors);
      fails = false;
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::StartsWith("out of memory"));
    }
    for (size_t k = 0; k < tensors.size(); ++k)
      EXPECT_TRUE(agree(tensors[k], (fails ? stopped : finished)[k], 1e-5)) << allocations;
  }
  EXPECT_GE(allocations, 5);
}

TEST(OutOfMemory, IsTriedAgainWithoutTheCaches) {
  const Tensor x = sample({100});
  eval(x + 1);
  for (const int count : {1, 2}) {
    const Refusals refusals(0, count);
    eval(x + 1);
    EXPECT_EQ(measure([&] { eval(x + 1); }).plans_built, count - 1);
  }
}

// Run with WEFT_TEST_GUARD. The frontend would refuse these windows.
TEST(GuardPages, CatchAKernelThatReadsOneElementTooFar) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const bool at_end = std::string_view(std::getenv("WEFT_TEST_GUARD")) == "end";
  const auto read_shifted = [](int64_t shift) {
    const Tensor x = sample({37});
    auto* data = const_cast<float*>(x.const_data_ptr<float>());
    const NodeRef shifted = evaluated_node(kFloat32, {37}, BufferRef::make(data + shift, nullptr));
    eval(make_tensor({shifted}).exp());
  };
  read_shifted(0);
  EXPECT_DEATH(read_shifted(at_end ? 1 : -1), "");
}

}  // namespace
}  // namespace weft
