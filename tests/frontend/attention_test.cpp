// The attention routine against its decomposition. PyTorch checks their meaning.
#include <random>

#include "tests/support/seeds.h"
#include "tests/support/tensors.h"

namespace weft {
namespace {

TEST(Attention, MatchesItsDecompositionForRandomSizesAndMasks) {
  for_each_seed(16, [](uint64_t seed) {
    std::mt19937_64 random(seed);
    const auto pick = [&](const Sizes& choices) { return choices[random() % choices.size()]; };
    const int64_t queries = pick({2, 7, 50, 101});
    const int64_t keys = pick({9, 64, 101, 300});
    const int64_t width = pick({8, 20, 32});
    const int64_t heads = pick({1, 3});
    const ScalarType dtype = seed % 3 == 0 ? kFloat64 : kFloat32;
    const Tensor q = sample({queries, heads, width}, dtype).transpose(0, 1).requires_grad_();
    const Tensor k = sample({pick({1, heads}), width, keys}, dtype).mT().requires_grad_();
    const Tensor v = sample({heads, keys, pick({8, 20, 70})}, dtype).requires_grad_();
    Tensor mask;
    if (seed % 4 == 2) mask = sample({queries, pick({1, keys})}) > -0.5;
    if (seed % 4 == 3) mask = sample({heads, 1, keys}, dtype);
    const auto compute = [&] {
      const Tensor y = scaled_dot_product_attention(q, k, v, mask, 0, seed % 4 == 1);
      const std::vector<Tensor> grads = autograd::grad({y}, {q, k, v}, {y.detach().cos()});
      return cat(
          {y.detach().flatten(), grads[0].flatten(), grads[1].flatten(), grads[2].flatten()});
    };
    EXPECT_TRUE(matches_reference(compute, dtype == kFloat64 ? 1e-12 : 1e-5))
        << q.sizes() << v.sizes();
  });
}

TEST(Attention, ALaterBlockOfKeysMayOutweighOrBeTheOnlyOneSeen) {
  const Tensor q = sample({8, 16});
  const Tensor k = sample({700, 16});
  const Tensor mask = zeros({8, 700});
  mask[0].narrow(0, 0, 600).fill_(-INFINITY);
  mask[1][650].fill_(200);
  mask[2].fill_(-INFINITY);
  mask[3].fill_(-3e38);
  mask[4][300].fill_(NAN);
  const auto compute = [&] { return scaled_dot_product_attention(q, k, k, mask); };
  EXPECT_TRUE(matches_reference(compute, 1e-5));
  EXPECT_TRUE(compute()[1].equal(k[650]));
  EXPECT_TRUE(compute()[2].equal(zeros({16})));
  EXPECT_TRUE(agree(compute()[3], k.mean(0), 1e-5));
  EXPECT_TRUE(compute()[4].isnan().all().item<bool>());
}

TEST(Attention, TrainsInMemoryThatIsLinearInTheLength) {
  constexpr int64_t kLength = 4096;
  const Tensor x = sample({kLength, 16}).requires_grad_();
  const Stats counts = measure([&] {
    scaled_dot_product_attention(x, x, x, {}, 0, true).sum().backward();
    eval(x.grad());
  });
  EXPECT_LT(counts.peak_bytes, (8 + 4 * get_num_threads()) * x.numel() * 4);
}

TEST(Attention, TrainsWithDropoutInMemoryThatIsLinearInTheLength) {
  const auto peak_bytes = [](int64_t length) {
    const Tensor x = sample({length, 8}).requires_grad_();
    return measure([&] {
             const Tensor loss = scaled_dot_product_attention(x, x, x, {}, 0.1, true).sum();
             eval(loss);
             loss.backward();
             eval(x.grad());
           })
        .peak_bytes;
  };
  EXPECT_LT(peak_bytes(12000), 2 * peak_bytes(6000));
}

TEST(Attention, BandsOfQueriesGiveTheDropoutAndGradientsOfTheWhole) {
  constexpr int64_t kHeads = 3;
  for (const bool is_causal : {false, true}) {
    const Tensor q = sample({kHeads, 3500, 4}).requires_grad_();
    const Tensor k = sample({1, 3300, 4}).requires_grad_();
    const Tensor v = sample({kHeads, 3300, 5}).requires_grad_();
    const Tensor bias = is_causal ? full({3500, 3300}, -INFINITY).triu(1)
                                  : sample({kHeads, 1, 3300}).requires_grad_();
    const auto with_gradients = [&](const Tensor& y) {
      std::vector<Tensor> inputs{q, k, v};
      if (!is_causal) inputs.push_back(bias);
      std::vector<Tensor> results = autograd::grad({y}, inputs, {y.detach().cos()});
      results.push_back(y.detach());
      results.push_back(rand({4}));
      return results;
    };
    manual_seed(1);
    const std::vector<Tensor> banded = with_gradients(
        scaled_dot_product_attention(q, k, v, is_causal ? Tensor() : bias, 0.3, is_causal));
    manual_seed(1);
    const std::vector<Tensor> whole =
        with_gradients(matmul(dropout((matmul(q, k.mT()) / 2 + bias).softmax(-1), 0.3, true), v));
    for (size_t n = 0; n < whole.size(); ++n) EXPECT_TRUE(agree(banded[n], whole[n], 1e-5)) << n;
  }
}

}  // namespace
}  // namespace weft
