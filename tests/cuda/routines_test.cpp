// What NVIDIA's libraries do for weft, against the CPU. They run on a GPU or on the stand-in.
#include <gmock/gmock.h>

#include "tests/support/tensors.h"

namespace weft {
namespace {

using Tensors = std::vector<Tensor>;

class CudaRoutines : public testing::Test {
 protected:
  void SetUp() override {
    if (!cuda::is_available()) GTEST_SKIP() << "there is no GPU";
  }
  void TearDown() override { set_float32_matmul_precision("highest"); }

  static void expect_as_on_cpu(const Tensors& inputs,
                               const std::function<Tensors(const Tensors&)>& compute,
                               double tolerance) {
    Tensors moved = inputs;
    for (Tensor& x : moved) x = x.detach().cuda().requires_grad_(x.requires_grad());
    const Tensors expected = compute(inputs);
    const Tensors actual = compute(moved);
    eval(actual);
    const auto parts = [](const Tensor& x) { return x.is_complex() ? view_as_real(x) : x; };
    for (size_t k = 0; k < expected.size(); ++k) {
      EXPECT_TRUE(actual[k].is_cuda());
      EXPECT_TRUE(agree(parts(actual[k].cpu()), parts(expected[k]), tolerance))
          << "result " << k << " for " << inputs[0].sizes();
    }
  }

  static void expect_gradients_as_on_cpu(const Tensors& inputs,
                                         const std::function<Tensor(const Tensors&)>& compute,
                                         double tolerance) {
    for (const Tensor& x : inputs) x.requires_grad_();
    expect_as_on_cpu(
        inputs,
        [&](const Tensors& own) {
          const Tensor y = compute(own);
          Tensors results =
              autograd::grad({y}, own, {arange(y.numel()).sin().view(y.sizes()).to(y)});
          results.push_back(y.detach());
          return results;
        },
        tolerance);
  }
};

TEST_F(CudaRoutines, ConvolutionsAndTheirGradients) {
  for (const auto& [dtype, tolerance] :
       {std::pair{kFloat32, 1e-4}, {kFloat64, 1e-12}, {kBFloat16, 2e-2}}) {
    expect_gradients_as_on_cpu(
        {sample({2, 4, 9, 8}, dtype), sample({6, 2, 3, 2}, dtype)},
        [](const Tensors& x) { return conv2d(x[0], x[1], {}, {2, 1}, {1, 0}, {1, 2}, 2); },
        tolerance);
  }
  expect_gradients_as_on_cpu(
      {sample({3, 2, 11}), sample({4, 2, 3}), sample({4})},
      [](const Tensors& x) { return conv1d(x[0], x[1], x[2], 2, 2); }, 1e-4);
  expect_gradients_as_on_cpu(
      {sample({1, 2, 4, 5, 3}), sample({3, 2, 2, 3, 1})},
      [](const Tensors& x) { return conv3d(x[0], x[1], {}, 1, {1, 1, 0}); }, 1e-4);
  expect_gradients_as_on_cpu(
      {sample({2, 3, 4, 5}), sample({3, 2, 3, 3})},
      [](const Tensors& x) { return conv_transpose2d(x[0], x[1], {}, 2, 1, 1); }, 1e-4);
  // cuDNN cannot pad one end more than the other.
  expect_gradients_as_on_cpu(
      {sample({2, 3, 6, 6}), sample({2, 3, 2, 2})},
      [](const Tensors& x) { return conv2d(x[0], x[1], {}, 1, "same"); }, 1e-4);
}

TEST_F(CudaRoutines, AttentionAndItsGradients) {
  const auto heads = [](int64_t length, int64_t depth) {
    return sample({2, length, 2, depth}).transpose(1, 2);
  };
  for (const int64_t keys : {70, 300, 600}) {
    expect_gradients_as_on_cpu(
        {heads(520, 4), heads(keys, 4), heads(keys, 3)},
        [](const Tensors& x) {
          return scaled_dot_product_attention(x[0], x[1], x[2], {}, 0, true);
        },
        1e-4);
  }
  // The first query sees no key.
  const Tensor mask = (sample({2, 1, 260, 40}) > 0) & (arange(260).unsqueeze(1) > 0);
  expect_gradients_as_on_cpu(
      {heads(260, 8), heads(40, 8), heads(40, 8)},
      [&](const Tensors& x) {
        return scaled_dot_product_attention(x[0], x[1], x[2], mask.to(x[0].device()));
      },
      1e-4);
  expect_gradients_as_on_cpu(
      {sample({1, 1, 300, 8}, kBFloat16)},
      [](const Tensors& x) { return scaled_dot_product_attention(x[0], x[0], x[0]); }, 5e-2);
}

// So many keys leave room for one head at a time.
TEST_F(CudaRoutines, AttentionTakesItsHeadsInTurns) {
  expect_as_on_cpu(
      {sample({1, 2, 257, 1}), sample({1, 2, 8200, 1})},
      [](const Tensors& x) { return Tensors{scaled_dot_product_attention(x[0], x[1], x[1])}; },
      1e-4);
}

TEST_F(CudaRoutines, AttentionTrainsInMemoryThatIsLinearInTheLength) {
  const auto peak = [](int64_t length) {
    const Tensor x = sample({1, 1, length, 2}).cuda().requires_grad_();
    return measure([&] {
             eval(autograd::grad({scaled_dot_product_attention(x, x, x, {}, 0, true).sum()}, {x}));
           })
        .peak_bytes;
  };
  constexpr int64_t kLength = 2048;
  EXPECT_LT(peak(kLength) - peak(kLength / 2), kLength * kLength * 4 / 2);
}

TEST_F(CudaRoutines, Tf32IsOnlyForWhatIsRecordedWhileItIsAllowed) {
  const Tensor x = sample({64, 64});
  const Tensor images = sample({2, 16, 8, 8});
  const Tensor filters = sample({16, 16, 3, 3});
  const auto products = [&](Device device) {
    return cat({x.to(device).matmul(x.to(device)).flatten(),
                conv2d(images.to(device), filters.to(device)).flatten()});
  };
  const Tensor exact = products(kCUDA);
  set_float32_matmul_precision("high");
  EXPECT_EQ(get_float32_matmul_precision(), "high");
  EXPECT_TRUE(agree(exact.cpu(), products(kCPU), 1e-4));
  const Tensor rounded = products(kCUDA).cpu();
  EXPECT_TRUE(agree(rounded, products(kCPU), 5e-2));
  EXPECT_FALSE(agree(rounded, products(kCPU), 1e-4));
  EXPECT_THAT([] { set_float32_matmul_precision("low"); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("not one of highest")));
}

TEST_F(CudaRoutines, SystemsAndDeterminants) {
  for (const auto& [dtype, tolerance] : {std::pair{kFloat32, 1e-4},
                                         {kFloat64, 1e-11},
                                         {kComplexFloat, 1e-4},
                                         {kComplexDouble, 1e-11}}) {
    expect_as_on_cpu(
        {sample({2, 5, 5}, dtype) + 4 * eye(5).flip(0), sample({2, 5, 3}, dtype)},
        [](const Tensors& x) {
          const auto [sign, logarithm] = linalg_slogdet(x[0]);
          const auto [factors, pivots] = linalg_lu_factor(x[1]);
          return Tensors{linalg_solve(x[0], x[1]),
                         linalg_inv(x[0]),
                         linalg_det(x[0]),
                         sign,
                         logarithm,
                         factors,
                         pivots,
                         linalg_solve_triangular(x[0] / 4, x[1], true, true, true),
                         linalg_cholesky(x[0].matmul(x[0].mT().conj()))};
        },
        tolerance);
  }
  expect_gradients_as_on_cpu(
      {sample({4, 4}, kFloat64)},
      [](const Tensors& x) { return linalg_det(x[0]) * linalg_inv(x[0]); }, 1e-9);
}

// Vectors are free up to their signs, so their products are compared.
TEST_F(CudaRoutines, Decompositions) {
  for (const ScalarType dtype : {kFloat32, kComplexDouble}) {
    for (const Sizes& shape : {Sizes{2, 6, 4}, Sizes{3, 5}, Sizes{40, 3, 3}, Sizes{0, 3}}) {
      expect_as_on_cpu(
          {sample(shape, dtype)},
          [](const Tensors& x) {
            const auto [q, r] = linalg_qr(x[0], "complete");
            const auto [u, s, vh] = linalg_svd(x[0], false);
            const Tensor whole = std::get<0>(linalg_svd(x[0]));
            const auto [values, vectors] = linalg_eigh(x[0].matmul(x[0].mT().conj()), "U");
            return Tensors{q.matmul(r),
                           r.abs(),
                           s,
                           (u * s.unsqueeze(-2)).matmul(vh),
                           whole.matmul(whole.mT().conj()),
                           linalg_svdvals(x[0]),
                           values,
                           (vectors * values.unsqueeze(-2)).matmul(vectors.mT().conj())};
          },
          1e-4);
    }
  }
  expect_as_on_cpu(
      {sample({4, 4})}, [](const Tensors& x) { return Tensors{linalg_eigvals(x[0])}; }, 0);
}

TEST_F(CudaRoutines, ABadMatrixIsAnError) {
  const Tensor zero = zeros({3, 3}, kCUDA);
  EXPECT_THROW(linalg_inv(zero).cpu(), Error);
  EXPECT_THROW(linalg_cholesky(zero).cpu(), Error);
  EXPECT_THROW(linalg_svdvals(zero / 0).cpu(), Error);
  EXPECT_EQ(values(std::get<1>(linalg_inv_ex(zero))), Values{1});
}

TEST_F(CudaRoutines, FourierTransforms) {
  for (const ScalarType dtype : {kFloat32, kFloat64}) {
    for (const Sizes& shape : {Sizes{3, 16}, Sizes{2, 15}, Sizes{5, 1}}) {
      expect_as_on_cpu(
          {sample(shape, dtype)},
          [](const Tensors& x) { return Tensors{fft_rfft(x[0]), fft_ifft(fft_fft(x[0]), {}, 0)}; },
          1e-5);
    }
  }
}

}  // namespace
}  // namespace weft
