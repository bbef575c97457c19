// Convolution and its gradients against the interpreter's plain sums. PyTorch checks their meaning.
#include <random>

#include "tests/support/errors.h"
#include "tests/support/seeds.h"
#include "tests/support/tensors.h"

namespace weft {
namespace {

// The result and both gradients, in one vector.
Tensor with_gradients(const Tensor& x, const Tensor& w,
                      const std::function<Tensor(Tensor, Tensor)>& convolve) {
  const std::vector<Tensor> leaves{x.detach().requires_grad_(), w.detach().requires_grad_()};
  const Tensor y = convolve(leaves[0], leaves[1]);
  const std::vector<Tensor> gradients =
      autograd::grad({y}, leaves, {arange(y.numel(), y.options()).sin().view(y.sizes())});
  return cat({y.detach().flatten(), gradients[0].flatten(), gradients[1].flatten()});
}

TEST(Convolution, MatchesPlainSumsForRandomGeometries) {
  for_each_seed(40, [](uint64_t seed) {
    std::mt19937_64 random(seed);
    const auto pick = [&](const Sizes& choices) { return choices[random() % choices.size()]; };
    const int64_t rank = pick({1, 2, 2, 2, 3});
    const int64_t groups = pick({1, 1, 2, 3});
    const int64_t channels = pick({1, 3, 8, rank == 3 ? 5 : 47});
    Sizes images{pick({1, 2, 5}), groups * channels};
    Sizes filters{groups * pick({1, 2, 7, 13}), channels};
    Sizes stride;
    Sizes padding;
    Sizes dilation;
    for (int64_t dim = 0; dim < rank; ++dim) {
      filters.push_back(pick({1, 2, 3, 3, 5}));
      stride.push_back(pick({1, 1, 1, 2, 2, 3, 5}));
      padding.push_back(pick({0, 1, 1, 2, 4}));
      dilation.push_back(pick({1, 1, 1, 2, 3}));
      images.push_back((filters.back() - 1) * dilation.back() +
                       pick({1, 2, 5, rank == 3 ? 3 : 150 / (rank * rank * rank)}));
    }
    const ScalarType dtype = random() % 3 == 0 ? kFloat64 : kFloat32;
    const Tensor dense = sample(images, dtype);
    const Tensor turned = dense.movedim(1, -1).contiguous().movedim(-1, 1);
    eval(turned);
    const Tensor w = sample(filters, dtype) / 8;
    const int64_t form = pick({0, 0, 1, 2});
    const auto convolve = [&](const Tensor& x, const Tensor& weight) {
      const Tensor input = form == 2 ? x.flip({1, -1}) : x;
      if (rank == 1) return conv1d(input, weight, {}, stride, padding, dilation, groups);
      return rank == 2 ? conv2d(input, weight, {}, stride, padding, dilation, groups)
                       : conv3d(input, weight, {}, stride, padding, dilation, groups);
    };
    EXPECT_TRUE(
        matches_reference([&] { return with_gradients(form == 1 ? turned : dense, w, convolve); },
                          dtype == kFloat64 ? 1e-12 : 1e-4))
        << IntArrayRef(images) << IntArrayRef(filters) << IntArrayRef(stride)
        << IntArrayRef(padding) << IntArrayRef(dilation);
  });
}

TEST(Convolution, ChangingSizesKeepTheirPlans) {
  const Tensor w = sample({6, 4, 3, 3}, kFloat64);
  for (const int64_t stride : {1, 2}) {
    const auto run = [&](int64_t batch, int64_t height, int64_t width) {
      const Tensor x = sample({batch, 4, height, width}, kFloat64);
      const auto convolve = [&](const Tensor& a, const Tensor& b) {
        return conv2d(a, b, {}, stride, 1);
      };
      const Stats counts = measure([&] { eval(with_gradients(x, w, convolve)); });
      EXPECT_TRUE(matches_reference([&] { return with_gradients(x, w, convolve); }, 1e-12));
      return counts.plans_built;
    };
    int64_t plans = 0;
    for (int64_t size = 6; size < 36; ++size) plans += run(2, 5, size);
    EXPECT_LE(plans, 8);
  }
}

TEST(Convolution, PaddingHidesANeighboursNaN) {
  const Tensor x = ones({2, 2, 12, 12});
  x.select(3, 0).fill_(NAN);
  EXPECT_TRUE(conv2d(x, ones({3, 2, 3, 3}), {}, 1, 1).slice(3, 2).isfinite().all().item<bool>());
}

// Few channels stay in their own order. Many are taken last, by each of three algorithms.
TEST(Convolution, TakesBatchNormAndReluAsItsEpilogue) {
  for (const Sizes& filters : {Sizes{8, 8, 3, 3}, {32, 32, 3, 3}, {32, 32, 5, 5}, {96, 1, 7, 7}}) {
    const int64_t count = filters[0];
    const Tensor x =
        sample({2, count, 20, 20})
            .contiguous(count > 8 ? MemoryFormat::ChannelsLast : MemoryFormat::Contiguous);
    const Tensor w = sample(filters);
    const Tensor each = sample({count});
    const auto block = [&] {
      const Tensor y = conv2d(x, w, each, 1, filters[2] / 2, 1, count / filters[1]);
      return (batch_norm(y, each, each, each, each.abs(), false, 0, 1e-3, false) + x).relu();
    };
    for (int call = 0; call < 5; ++call) eval({x, block()});
    // The other launch is that of the scales.
    EXPECT_EQ(measure([&] { eval(block()); }).kernels_launched, 2) << IntArrayRef(filters);
    EXPECT_TRUE(matches_reference(block, 1e-3));
  }
}

TEST(Convolution, RefusesShapesThatDoNotFit) {
  EXPECT_ERROR(conv2d(ones({1, 3, 8, 8}), ones({4, 2, 3, 3})), "takes 2 channels, but the input");
  EXPECT_ERROR(conv2d(ones({1, 3, 2, 8}), ones({4, 3, 3, 3})), "the kernel spans 3 elements");
  EXPECT_ERROR(conv2d(ones({1, 3, 8, 8}), ones({4, 3, 3, 3}), {}, 0), "the stride is [0]");
  EXPECT_ERROR(max_pool2d(ones({1, 3, 8, 8}), 2, 2, 2), "more than half the kernel size");
}

}  // namespace
}  // namespace weft
