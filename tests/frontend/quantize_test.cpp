// Packed weights and products of bytes, against the interpreter.
#include <random>

#include "tests/support/seeds.h"
#include "tests/support/tensors.h"
#include "weft/weft.h"

namespace weft {
namespace {

TEST(Quantized, PackedProductsMatchTheInterpreterForRandomSizes) {
  for_each_seed(12, [](uint64_t seed) {
    std::mt19937_64 random(seed);
    const auto pick = [&](const Sizes& choices) { return choices[random() % choices.size()]; };
    const int64_t depth = pick({32, 70, 1120});
    const int64_t bits = seed % 2 == 0 ? 4 : 8;
    const bool rounds = seed % 4 == 0;
    const Tensor w = quantize_weight(sample({pick({20, 96, 200}), depth}) / 32, bits, rounds);
    const Tensor bias = sample({w.size(0)});
    for (const int64_t rows : {int64_t{1}, pick({2, 13, 270})}) {
      const Tensor x = sample({rows, depth}).requires_grad_();
      const auto compute = [&] {
        const Tensor y = linear(x, w, bias).tanh();
        return cat({y.detach(), autograd::grad({y.sum()}, {x})[0]}, 1);
      };
      EXPECT_TRUE(matches_reference(compute, rounds ? 2e-3 : 2e-5)) << w.sizes() << rows;
    }
  });
}

TEST(Quantized, AFormatInOrdinaryOpsMatchesTheInterpreter) {
  for_each_seed(8, [](uint64_t seed) {
    std::mt19937_64 random(seed);
    const auto pick = [&](const Sizes& choices) { return choices[random() % choices.size()]; };
    const Tensor packed = randint(256, {pick({67, 128}), pick({3, 9}), pick({12, 16, 64})}, kUInt8);
    const Tensor scales = sample({packed.size(0), packed.size(1), 1}, kFloat16) / 64;
    const Tensor x = sample({seed % 2 == 0 ? 1 : 7, 2 * packed[0].numel()});
    eval({packed, scales});
    const auto compute = [&] {
      const std::vector halves{packed.bitwise_and(15), packed.bitwise_right_shift(4)};
      const Tensor codes = seed % 4 < 2 ? cat(halves, 2) : stack(halves, 3).flatten(2);
      return linear(x, ((codes.to(kFloat32) - 8) * scales.to(kFloat32)).flatten(1));
    };
    EXPECT_TRUE(matches_reference(compute, 2e-5)) << packed.sizes();
  });
}

TEST(Quantized, ProductsOfBytesAreExact) {
  for_each_seed(10, [](uint64_t seed) {
    std::mt19937_64 random(seed);
    const auto pick = [&](const Sizes& choices) { return choices[random() % choices.size()]; };
    const int64_t top = seed % 3 == 0 ? -126 : 128;
    const Tensor a = randint(-128, top, {pick({2, 7, 31, 100}), pick({1, 36, 67, 256})}, kInt8);
    const Tensor b = randint(-128, top, {pick({3, 48, 130}), a.size(1)}, kInt8);
    eval({a, b});
    // By the last time, b's panels are kept.
    for (int time = 0; time < (seed < 2 ? 5 : 1); ++time)
      EXPECT_TRUE(matches_reference([&] { return _int_mm(a, b.t()) + 1; }, 0)) << b.sizes();
  });
}

TEST(Quantized, ThreadsChangeNoBit) {
  const Tensor w = quantize_weight(sample({576, 512}), 4, true);
  const int threads = get_num_threads();
  for (const int64_t rows : {1, 300}) {
    const Tensor x = sample({rows, 512});
    const Values shared = values(linear(x, w));
    set_num_threads(threads == 1 ? 3 : 1);
    EXPECT_EQ(values(linear(x, w)), shared);
    set_num_threads(threads);
  }
}

TEST(Quantized, AModulesLayersArePackedInPlaceAndLoadSo) {
  const auto make = [] {
    return nn::Sequential(nn::Embedding(50, 64), nn::LayerNorm(nn::LayerNormOptions({64})),
                          nn::Linear(64, 40));
  };
  const nn::Sequential model = make();
  const Tensor tokens = randint(50, {6});
  const Tensor before = model(tokens);
  quantize(model, {.bits = 8, .activations = true});
  Sizes bits;
  for (const Tensor& parameter : model->parameters()) bits.push_back(parameter.packed_bits());
  EXPECT_EQ(bits, (Sizes{8, 0, 0, 8, 0}));
  EXPECT_TRUE(agree(model(tokens), before, 0.05));
  const nn::Sequential other = make();
  other->load_state_dict(model->state_dict());
  EXPECT_EQ(other->parameters()[3].packed_bits(), 8);
  EXPECT_TRUE(agree(other(tokens), model(tokens), 0));
}

}  // namespace
}  // namespace weft
