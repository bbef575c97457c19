// The packed forms that are kept of weights that do not change.
#include "runtime/device/derived.h"
#include "tests/support/tensors.h"
#include "weft/weft.h"

namespace weft {
namespace {

constexpr int kCallsToSettle = 5;

int64_t kept_after(const std::function<Tensor()>& call) {
  for (int k = 0; k < kCallsToSettle; ++k) eval(call());
  return stats().kept_bytes;
}

TEST(KeptWeights, ChangeNoBit) {
  for (const int64_t rows : {2, 24, 25, 200}) {
    const Tensor x = sample({rows, 400});
    for (const Tensor& w :
         {sample({400, 70}), sample({333, 400}).t(), sample({400, 300}).slice(1, 3, 290, 2)}) {
      const Tensor first = (x.mm(w) + 1).tanh();
      eval(first);
      EXPECT_GE(kept_after([&] { return (x.mm(w) + 1).tanh(); }), rows > 24 ? w.numel() * 4 : 0);
      EXPECT_TRUE((x.mm(w) + 1).tanh().equal(first)) << rows << w.sizes();
    }
  }
  const Tensor images = sample({1, 40, 20, 20});
  const Tensor w = sample({40, 40, 3, 3});
  const auto network = [&] { return conv2d(conv2d(images, w), w, {}, 2); };
  const Tensor first = network();
  eval(first);
  EXPECT_GE(kept_after(network), 5 * w.numel() * 4);
  EXPECT_TRUE(network().equal(first));
}

TEST(KeptWeights, AreDroppedByEveryKindOfWrite) {
  const Tensor x = sample({32, 128});
  const Tensor row = sample({128});
  const std::vector<std::function<void(Tensor&)>> writes{
      [](Tensor& w) { w.mul_(2); },
      [](Tensor& w) { w[3][4].fill_(9); },
      [&](Tensor& w) { w[5].copy_(row); },
      [](Tensor& w) { w.narrow(1, 0, 64).add_(1); },
      [](Tensor& w) { w.data_ptr<float>()[77] = 9; },
      [](Tensor& w) { w = sample({128, 128}); }};
  for (const auto& write : writes) {
    Tensor w = sample({128, 128});
    const auto product = [&] { return linear(x, w); };
    EXPECT_EQ(kept_after(product), w.numel() * 4);
    write(w);
    eval(w);
    EXPECT_EQ(stats().kept_bytes, 0);
    EXPECT_TRUE(matches_reference(product, 1e-4));
  }
}

TEST(KeptWeights, LastAsLongAsAHostsPromise) {
  const Tensor x = sample({32, 128});
  std::vector<float> memory(size_t{128} * 128, 1);
  const Tensor w = from_blob(memory.data(), {128, 128});
  const auto product = [&] { return linear(x, w); };
  EXPECT_EQ(kept_after(product), 0);
  {
    const UnchangedGuard promise({w});
    EXPECT_EQ(kept_after(product), w.numel() * 4);
  }
  EXPECT_EQ(stats().kept_bytes, 0);
  memory[5] = 100;
  EXPECT_TRUE(matches_reference(product, 1e-4));
}

TEST(KeptWeights, AreSharedByPlansAndLeftOutOfBytesInUse) {
  const Tensor w = sample({128, 128});
  const int64_t before = stats().bytes_in_use;
  for (const int64_t rows : {3, 40, 41, 42})
    EXPECT_EQ(kept_after([&] { return linear(ones({rows, 128}), w); }), w.numel() * 4);
  EXPECT_EQ(stats().bytes_in_use, before);
  forget_all_derived();
  EXPECT_EQ(stats().kept_bytes, 0);
  EXPECT_EQ(stats().bytes_in_use, before);
}

TEST(KeptWeights, TrainingKeepsNone) {
  nn::Sequential network(nn::Linear(128, 128), nn::Tanh(), nn::Linear(128, 128));
  optim::SGD optimizer(network->parameters(), 0.1);
  const Tensor x = sample({32, 128});
  for (int step = 0; step < 2 * kCallsToSettle; ++step) {
    optimizer.zero_grad();
    const Tensor loss = network->forward(x).square().mean();
    eval(loss);
    loss.backward();
    eval(network->parameters()[0].grad());
    EXPECT_EQ(stats().kept_bytes, 0);
    optimizer.step();
  }
}

}  // namespace
}  // namespace weft
