// The convolutions that a CPU does with the channels last, against the interpreter's plain sums.
#include <gmock/gmock.h>

#include <random>

#include "tests/support/seeds.h"
#include "tests/support/tensors.h"

namespace weft {
namespace {

using testing::HasSubstr;
using testing::Not;

// The result and the gradients, in one vector. Each part is scaled to a size of about 1.
Tensor with_gradients(const std::vector<Tensor>& inputs,
                      const std::function<Tensor(TensorList)>& network) {
  std::vector<Tensor> leaves;
  leaves.reserve(inputs.size());
  for (const Tensor& x : inputs) leaves.push_back(x.detach().requires_grad_());
  const Tensor y = network(leaves);
  std::vector<Tensor> parts =
      autograd::grad({y}, leaves, {arange(y.numel(), y.options()).sin().view(y.sizes())});
  parts.push_back(y.detach());
  for (Tensor& part : parts) part = part.flatten() / (part.square().mean().sqrt() + 1);
  return cat(parts);
}

// By turns, one that suits Winograd's method, a depthwise one and any other.
struct RandomLayer {
  explicit RandomLayer(uint64_t seed) : random(seed) {
    if (seed % 3 == 0) {
      images = {pick({1, 2, 4}), pick({16, 20, 27}), pick({3, 6, 19}), pick({3, 6, 19})};
      filters = {pick({16, 19, 70}), images[1], 3, 3};
      stride = dilation = {1, 1};
      padding = {pick({0, 1, 1, 3}), pick({0, 1, 1, 3})};
      return;
    }
    const bool is_depthwise = seed % 3 == 1;
    groups = is_depthwise ? pick({8, 21, 40}) : pick({1, 1, 2});
    filters =
        is_depthwise ? Sizes{groups, 1} : Sizes{groups * pick({16, 19, 70}), pick({3, 16, 27})};
    images = {pick({1, 2, 4}), groups * filters[1]};
    dtype = random() % 3 == 0 ? kFloat64 : kFloat32;
    for (int64_t dim = 0, rank = pick({1, 2, 2, 3}); dim < rank; ++dim) {
      filters.push_back(pick({1, 1, 2, 3, rank == 3 ? 2 : 5}));
      stride.push_back(pick({1, 1, 2, 3}));
      dilation.push_back(pick({1, 1, 1, 2}));
      padding.push_back(pick({0, 1, 1, 3}));
      images.push_back((filters.back() - 1) * dilation.back() + pick({1, 4, rank == 3 ? 3 : 17}));
    }
  }

  int64_t pick(const Sizes& choices) { return choices[random() % choices.size()]; }

  Tensor operator()(TensorList in) const {
    if (stride.size() == 1) return conv1d(in[0], in[1], in[2], stride, padding, dilation, groups);
    return stride.size() == 2 ? conv2d(in[0], in[1], in[2], stride, padding, dilation, groups)
                              : conv3d(in[0], in[1], in[2], stride, padding, dilation, groups);
  }

  std::mt19937_64 random;
  Sizes images, filters, stride, padding, dilation;
  int64_t groups = 1;
  ScalarType dtype = kFloat32;
};

TEST(ChannelsLast, MatchesPlainSumsForRandomLayers) {
  for_each_seed(24, [](uint64_t seed) {
    const RandomLayer layer(seed);
    const Tensor x = sample(layer.images, layer.dtype).movedim(1, -1).contiguous().movedim(-1, 1);
    eval(x);
    const std::vector inputs{x, sample(layer.filters, layer.dtype),
                             sample({layer.filters[0]}, layer.dtype)};
    const auto network = [&](TensorList in) { return (layer(in) / 16).tanh(); };
    EXPECT_TRUE(matches_reference([&] { return with_gradients(inputs, network); },
                                  layer.dtype == kFloat64 ? 1e-12 : 3e-5))
        << x.sizes() << IntArrayRef(layer.filters) << IntArrayRef(layer.stride)
        << IntArrayRef(layer.padding) << IntArrayRef(layer.dilation);
  });
}

TEST(ChannelsLast, WinogradHandlesSeveralBlocksOfEachKind) {
  const std::vector inputs{sample({2, 200, 5, 6}), sample({140, 200, 3, 3})};
  const auto wide = [](TensorList in) { return conv2d(in[0], in[1], {}, 1, 1); };
  EXPECT_THAT(dump({with_gradients(inputs, wide)}, Stage::kLoops), HasSubstr("call winograd"));
  EXPECT_TRUE(matches_reference([&] { return with_gradients(inputs, wide); }, 3e-5));
  const std::vector large{sample({2, 20, 57, 58}), sample({24, 20, 3, 3})};
  EXPECT_THAT(dump({with_gradients(large, wide)}, Stage::kLoops),
              HasSubstr("call winograd_weight"));
  EXPECT_TRUE(matches_reference([&] { return with_gradients(large, wide); }, 3e-5));
}

TEST(ChannelsLast, WinogradKeepsInfinitiesAndNaNsWhereTheyBelong) {
  const Tensor x = sample({1, 32, 24, 24});
  x[0][3][5][6].fill_(NAN);
  x[0][31][23][23].fill_(INFINITY);
  const Tensor w = sample({32, 32, 3, 3}) / 16;
  const auto convolve = [&] { return conv2d(x, w, {}, 1, 1); };
  EXPECT_THAT(dump({convolve()}, Stage::kLoops), HasSubstr("call winograd"));
  EXPECT_EQ(convolve().isnan().sum().item<int>(), 9 * 32);
  EXPECT_EQ(convolve().isinf().sum().item<int>(), 4 * 32);
  EXPECT_TRUE(matches_reference(convolve, 3e-5));
}

TEST(ChannelsLast, FewChannelsAndFloat64AreConvolvedDirectly) {
  for (const Tensor& w : {sample({32, 3, 3, 3}), sample({32, 32, 3, 3}, kFloat64)})
    EXPECT_THAT(dump({conv2d(ones({1, w.size(1), 32, 32}, w.options()), w)}, Stage::kLoops),
                Not(HasSubstr("winograd")));
}

Tensor block(TensorList in) {
  Tensor x = conv2d(in[0], in[1], {}, 1, 1);
  x = batch_norm(x, {}, {}, {}, {}, true, 0, 1e-3, false).tanh();
  x = cat({x, conv2d(x, in[2], {}, 1, 1, 1, 32).sigmoid()}, 1);
  x = avg_pool2d(constant_pad_nd(x, {1, 0, 0, 1}), 2) * x.mean({2, 3}, true).softmax(1);
  return conv2d(max_pool2d(x.cumsum(3), 3, 2, 1), in[3]);
}

std::vector<Tensor> inputs_of_block(ScalarType dtype) {
  return {sample({2, 3, 15, 15}, dtype), sample({32, 3, 3, 3}, dtype), sample({32, 1, 3, 3}, dtype),
          sample({16, 64, 1, 1}, dtype)};
}

TEST(ChannelsLast, TheLayoutPassesThroughEveryKindOfOp) {
  const std::vector inputs = inputs_of_block(kFloat64);
  EXPECT_THAT(dump({block(inputs)}, Stage::kLoops),
              HasSubstr("reads f64[32, 64], strides [64, 1]"));
  EXPECT_TRUE(matches_reference([&] { return with_gradients(inputs, block); }, 1e-10));
}

TEST(ChannelsLast, SavedValuesKeepTheirLayoutUntilALaterBackwardPass) {
  const std::vector inputs = inputs_of_block(kFloat64);
  const auto evaluated_block = [](TensorList in) {
    Tensor y = block(in);
    eval(y);
    return y;
  };
  EXPECT_THAT(dump({with_gradients(inputs, evaluated_block)}), HasSubstr("[7200, 1, 480, 32]"));
  EXPECT_TRUE(matches_reference([&] { return with_gradients(inputs, evaluated_block); }, 1e-10));
}

TEST(ChannelsLast, GivesTheSameBitsOnAnyNumberOfThreads) {
  const std::vector inputs{sample({4, 48, 30, 30}), sample({160, 48, 3, 3}),
                           sample({160, 1, 3, 3})};
  const auto network = [](TensorList in) {
    return conv2d(conv2d(in[0], in[1]), in[2], {}, 2, 1, 1, 160);
  };
  const int before = get_num_threads();
  std::vector<Tensor> results;
  for (const int threads : {1, 2, 7}) {
    set_num_threads(threads);
    eval(results.emplace_back(with_gradients(inputs, network)));
    EXPECT_TRUE(results.back().equal(results[0])) << threads;
  }
  set_num_threads(before);
}

}  // namespace
}  // namespace weft
