// Tensors, gradients and errors across devices. They run on a GPU or on the stand-in.
#include <gmock/gmock.h>

#include <sstream>
#include <thread>

#include "tests/support/tensors.h"

namespace weft {
namespace {

using testing::HasSubstr;

auto fails_with(const char* text) { return testing::ThrowsMessage<Error>(HasSubstr(text)); }

class CudaDevice : public testing::Test {
 protected:
  void SetUp() override {
    if (!cuda::is_available()) GTEST_SKIP() << "there is no GPU";
  }
};

TEST(NoCuda, IsRefusedWithItsCause) {
  const char* cause =
      cuda::is_available() ? "there is no device cuda:99" : "CUDA is not available: ";
  EXPECT_THAT([] { ones({2}).to(Device(kCUDA, 99)); }, fails_with(cause));
  EXPECT_THAT([] { cuda::synchronize(99); }, fails_with(cause));
  EXPECT_EQ(values(ones({2}) + 1), (Values{2, 2}));
}

TEST_F(CudaDevice, ResultsAndLookalikesStayOnIt) {
  const Tensor x = arange(6, kCUDA).view({2, 3});
  for (const Tensor& y :
       {x + 1, x.t(), x.pow(0), zeros_like(x), x.new_ones({1}), x.to(dtype(kFloat64)), x.nonzero(),
        tensor({1}, x.options()), randperm(3, kCUDA), x.index({tensor({1})}), x + tensor(2)}) {
    EXPECT_EQ(y.device(), Device(kCUDA, 0));
  }
  EXPECT_TRUE(zeros_like(x, kCPU).is_cpu() && ones({1}).is_cpu());
  EXPECT_TRUE(x.cuda().is_same(x));
  EXPECT_EQ(x[1][2].item<int>(), 5);
  EXPECT_EQ((std::ostringstream() << x[0]).str(), "tensor([0, 1, 2], device='cuda:0')");
  EXPECT_FALSE(cuda::get_device_name().empty());
}

TEST_F(CudaDevice, ATransferKeepsValuesAndStrides) {
  for (const ScalarType dtype : {kBool, kFloat16, kInt64, kComplexFloat}) {
    const Tensor x = (sample({3, 4}) * 2).to(dtype).t();
    const Tensor back = x.to(kCUDA).cpu();
    EXPECT_EQ(back.strides(), x.strides());
    EXPECT_TRUE(back.equal(x));
  }
  EXPECT_EQ(zeros({0, 3}).cuda().cpu().numel(), 0);
  const Tensor host = zeros({2, 2});
  host.t()[1].copy_(tensor({1, 2}, kCUDA));
  EXPECT_EQ(values(host), (Values{0, 1, 0, 2}));
}

TEST_F(CudaDevice, MixingDevicesIsRefusedAndChangesNothing) {
  const Tensor gpu = ones({2}, kCUDA);
  const Tensor cpu = ones({2});
  EXPECT_THAT([&] { gpu + cpu; }, fails_with("add: the operands are on cuda:0 and cpu"));
  EXPECT_THAT([&] { cat({cpu, gpu}); }, fails_with("on cpu and cuda:0"));
  EXPECT_THAT([&] { cpu[0].add_(gpu[0]); }, fails_with("into a tensor on cpu"));
  EXPECT_THAT([&] { cpu.index({tensor({1}, kCUDA)}); }, fails_with("an operand is on cuda:0"));
  EXPECT_THAT([&] { (gpu.accessor<const float, 1>()); }, fails_with("Use cpu() first"));
  EXPECT_EQ(values(gpu.cpu() + cpu), (Values{2, 2}));
}

TEST_F(CudaDevice, GradientsCrossATransferBothWays) {
  const Tensor x = tensor({1.0, 2.0}, requires_grad());
  const Tensor scale = tensor(3.0, requires_grad());
  const Tensor moved = x.to(kCUDA);
  moved.register_hook(
      [](const Tensor& grad) { EXPECT_TRUE(grad.is_cuda() && ones({1}).is_cpu()); });
  const Tensor loss = ((moved * moved * scale).cpu() + x).sum();
  const Tensor slope = autograd::grad({loss}, {x}, {}, true, true)[0];
  EXPECT_TRUE(slope.is_cpu());
  EXPECT_EQ(values(slope), (Values{7, 13}));
  slope.sum().backward();
  EXPECT_EQ(values(x.grad()), (Values{6, 6}));
  EXPECT_TRUE(scale.grad().is_cpu());
  EXPECT_EQ(scale.grad().item<double>(), 6);
}

// What the host knows of indices must never hide a bad one.
TEST_F(CudaDevice, EveryBadIndexIsFound) {
  const Tensor x = ones({3}, kCUDA);
  const auto good = [] { return tensor({0, 1, 2}).cuda(); };
  const auto overwritten = [&](const std::function<void(const Tensor&)>& write) {
    Tensor index = good();
    write(index);
    return index;
  };
  const Tensor bad = tensor({0, 3, 1}).cuda();
  for (const bool is_computed : {false, true}) {
    for (const Tensor& index :
         {bad, good() + 1, good() - 1, cat({good(), bad}), where(good() > 0, bad, good()),
          bad.index_select(0, good()), good().fmod(4) * 2, bad.amax().view({1}),
          arange(4.0, kCUDA).argmax().view({1}), arange(4.0, kCUDA).argsort(), good().cumsum(0),
          randint(3, 5, {2}, kCUDA), overwritten([](const Tensor& own) { own.mul_(2); }),
          overwritten([](const Tensor& own) { own[1].fill_(3); }),
          overwritten(
              [](const Tensor& own) { from_blob(own.data_ptr(), {3}, own.options()).add_(1); })}) {
      if (is_computed) eval(index);
      EXPECT_THAT([&] { x.index_select(0, index).cpu(); }, fails_with("out of range"));
    }
  }
  const Tensor scores = ones({3, 3}, kCUDA);
  EXPECT_THAT([&] { cross_entropy_loss(scores, tensor({-100, -1, 2}).cuda()).cpu(); },
              fails_with("-1"));
}

TEST_F(CudaDevice, AnErrorInDataComesWhenItsValueIsCopiedToTheHost) {
  const Tensor x = ones({3}, kCUDA);
  const Tensor picked = x.index_select(0, tensor({7}, kCUDA));
  EXPECT_THAT([&] { picked.cpu(); }, fails_with("index 7 is out of range"));
  EXPECT_EQ(x.sum().item<int>(), 3);
}

TEST_F(CudaDevice, RunningOutOfMemoryLosesNothing) {
  const Tensor x = tensor({1.0, 2.0}, kCUDA);
  EXPECT_THAT([&] { eval(x.repeat(int64_t{1} << 40)); }, fails_with("out of memory"));
  EXPECT_EQ(values(x * 2), (Values{2, 4}));
}

TEST_F(CudaDevice, PinnedMemoryOutlivesItsCopy) {
  Tensor pinned = arange(1000).pin_memory();
  EXPECT_TRUE(pinned.is_pinned() && pinned.add_(1).is_pinned() && !pinned.clone().is_pinned());
  const Tensor x = std::exchange(pinned, {}).to(kCUDA, {}, true);
  EXPECT_EQ(x.sum().item<int64_t>(), 500500);
  EXPECT_TRUE(zeros({2}, TensorOptions().pinned_memory(true)).is_pinned());
}

TEST_F(CudaDevice, SharedMemoryKeepsItsAddress) {
  const Tensor x = zeros({2, 3}, kCUDA);
  void* address = x.data_ptr();
  const Tensor alias = from_blob(address, {6}, kCUDA);
  const Tensor before = alias + 0;
  x.select(1, 1).fill_(5);
  x[1].add_(1);
  EXPECT_EQ(x.data_ptr(), address);
  EXPECT_EQ(values(alias), (Values{0, 5, 0, 1, 6, 1}));
  EXPECT_EQ(values(before), Values(6, 0));
}

TEST_F(CudaDevice, OneReadRunsPendingWritesOnEveryDevice) {
  const Tensor cpu = sample({4});
  const Tensor gpu = cpu.cuda();
  cpu.mul_(2);
  gpu.mul_(2);
  cuda::synchronize();
  EXPECT_TRUE(cpu.is_evaluated() && gpu.is_evaluated());
  EXPECT_EQ(values(cpu), values(gpu));
}

TEST_F(CudaDevice, ThreadsShareWeights) {
  const Tensor weight = eye(8, kCUDA) * 2;
  std::vector<double> sums(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(sums.size());
    for (int k = 0; k < 4; ++k) {
      threads.emplace_back([&, k] {
        for (int step = 0; step < 10; ++step)
          sums[k] = full({8, 8}, k + 0.0, kCUDA).matmul(weight).sum().item<double>();
      });
    }
  }
  EXPECT_EQ(sums, (Values{0, 128, 256, 384}));
}

}  // namespace
}  // namespace weft
