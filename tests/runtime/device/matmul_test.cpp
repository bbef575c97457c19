#include <array>

#include "tests/support/tensors.h"

namespace weft {
namespace {

// A matrix by rows, by columns, and in a batch with no unit stride.
std::vector<Tensor> layouts(int64_t rows, int64_t columns, ScalarType dtype) {
  return {sample({rows, columns}, dtype), sample({columns, rows}, dtype).t(),
          sample({2, rows, columns, 2}, dtype).select(3, 1)};
}

void expect_products_right(int64_t m, int64_t k, int64_t n, ScalarType dtype, double tolerance) {
  SCOPED_TRACE(testing::Message() << dtype << ' ' << m << " x " << k << " x " << n);
  for (const Tensor& a : layouts(m, k, dtype)) {
    for (const Tensor& b : layouts(k, n, dtype))
      EXPECT_TRUE(matches_reference([&] { return a.matmul(b); }, tolerance));
  }
}

TEST(Matmul, IsRightAcrossBlockEdgesAndLayouts) {
  for (const auto [m, k, n] : {std::array<int64_t, 3>{2, 1, 2},
                               {7, 17, 33},
                               {103, 400, 210},
                               {5, 70, 200},
                               {200, 30, 5}}) {
    expect_products_right(m, k, n, kFloat32, 1e-4);
    expect_products_right(m, k, n, kFloat64, 1e-12);
  }
}

// The first sizes that a program meets are constants, so each of these has a program of its own.
TEST(Matmul, IsRightForEveryShapeOfTile) {
  int reads = 0;
  for (const int64_t m : {2, 5, 7, 9, 23, 40}) {
    for (const int64_t n : {3, 16, 30, 47, 129}) {
      const Tensor a = sample({m, 45});
      const Tensor b = sample({45, n});
      ++reads;
      EXPECT_TRUE(matches_reference(
          [&] {
            Tensor product = a.matmul(b);
            for (int k = 0; k < reads; ++k) product = -product;
            return product;
          },
          1e-4));
    }
  }
}

TEST(Matmul, HalvesAreSummedInFloat32WithNoCopy) {
  expect_products_right(103, 400, 75, kFloat16, 1e-3);
  expect_products_right(9, 37, 75, kBFloat16, 8e-3);
  const Tensor a = sample({64, 4000}, kBFloat16);
  const Tensor b = sample({4000, 256}, kBFloat16);
  EXPECT_EQ(measure([&] { eval(a.matmul(b)); }).kernels_launched, 1);
}

TEST(Matmul, ALongInnerDimIsCutAndSummed) { expect_products_right(6, 5003, 7, kFloat64, 1e-12); }

TEST(Matmul, ABatchOfTinyMatricesIsOneFusedKernel) {
  const Tensor a = sample({500, 4, 3});
  const Tensor b = sample({500, 3, 4});
  const auto compute = [&] { return ((a * 2).matmul(b) / 4).exp(); };
  EXPECT_EQ(measure([&] { eval(compute()); }).kernels_launched, 1);
  EXPECT_TRUE(matches_reference(compute, 1e-5));
}

TEST(Matmul, BiasAndActivationRideInItsLaunch) {
  const Tensor x = sample({70, 500});
  const Tensor weight = sample({130, 500}) / 20;
  const Tensor bias = sample({130});
  eval(weight);
  const auto compute = [&] { return gelu(x.matmul(weight.t()) + bias); };
  EXPECT_EQ(measure([&] { eval(compute()); }).kernels_launched, 1);
  EXPECT_TRUE(matches_reference(compute, 1e-5));
}

}  // namespace
}  // namespace weft
