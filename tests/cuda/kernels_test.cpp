// Each shape of GPU kernel, against the reference interpreter. They run on a GPU or on the
// stand-in.
#include <gmock/gmock.h>

#include "runtime/trace/trace.h"
#include "tests/support/tensors.h"

namespace weft {
namespace {

using testing::HasSubstr;

class CudaKernels : public testing::Test {
 protected:
  void SetUp() override {
    if (!cuda::is_available()) GTEST_SKIP() << "there is no GPU";
  }

  // The first sizes that a program meets are constants, and later ones symbols, so both get a turn.
  static void expect_right(const std::vector<Sizes>& shapes,
                           const std::function<Tensor(const Tensor&)>& compute, double tolerance,
                           ScalarType dtype = kFloat32) {
    for (const Sizes& shape : shapes) {
      const Tensor x = sample(shape, dtype);
      ASSERT_TRUE(x.is_cuda());
      EXPECT_TRUE(matches_reference([&] { return compute(x); }, tolerance)) << x.sizes();
    }
  }

 private:
  RecordOn place_{Device(kCUDA, 0)};
};

TEST_F(CudaKernels, PackedSpreadAndSingleLanes) {
  const auto compute = [](const Tensor& x) { return where(x > x[0], x * 2, -x); };
  expect_right({{37, 128}, {1001, 133}, {3, 5}}, compute, 0);
  expect_right({{1001, 133}}, [](const Tensor& x) { return x.flip(1) + 1; }, 0);
  expect_right({{64, 64}}, [](const Tensor& x) { return x.slice(1, 1, 33) + 1; }, 0);
  for (const ScalarType dtype : {kFloat16, kBFloat16, kFloat64})
    expect_right({{9, 64}}, compute, 0, dtype);
}

TEST_F(CudaKernels, Transposes) {
  expect_right(
      {{3, 70, 45}, {2, 32, 64}, {1, 17, 100}},
      [](const Tensor& x) { return x.transpose(1, 2).contiguous() * 2; }, 0);
  for (const ScalarType dtype : {kFloat16, kFloat32, kFloat64}) {
    const auto with_itself = [](const Tensor& x) { return x.t().contiguous() + x - x[0]; };
    expect_right({{44, 44}, {50, 50}}, with_itself, 0, dtype);
  }
}

TEST_F(CudaKernels, RowsTakeAWarpOrABlock) {
  const std::vector<Sizes> shapes{{5, 2048}, {300, 10}, {7, 1}, {3, 5001}, {70, 130}};
  expect_right(shapes, [](const Tensor& x) { return x.softmax(1); }, 1e-6);
  expect_right(
      {{40, 12}}, [](const Tensor& x) { return (x - x.mean(1, true)) / x.std(1, true, true); },
      1e-5);
  expect_right({{6, 700}}, [](const Tensor& x) { return x.argmax(1) + (x > 3).any(1); }, 0);
}

TEST_F(CudaKernels, ReductionsDownColumns) {
  expect_right({{300, 77}, {1000, 3}, {5, 40}}, [](const Tensor& x) { return x.softmax(0); }, 1e-6);
  expect_right({{3, 140000}}, [](const Tensor& x) { return x.amax(0); }, 0);
  expect_right({{4100, 132}}, [](const Tensor& x) { return x - x.mean(0, true); }, 1e-5);
  expect_right({{2051, 130}}, [](const Tensor& x) { return x.sum(0); }, 1e-4);
  expect_right({{6, 5, 40}}, [](const Tensor& x) { return x.amin({0, 2}); }, 0);
}

TEST_F(CudaKernels, ALongReductionIsSplitAcrossBlocks) {
  expect_right({{65536}, {100003}, {70001}}, [](const Tensor& x) { return (x * x).sum(); }, 1e-6);
  expect_right({{100003}}, [](const Tensor& x) { return x.amax(); }, 0);
}

TEST_F(CudaKernels, Scans) {
  expect_right(
      {{3, 1500}, {100, 7}, {2, 33}},
      [](const Tensor& x) { return x.cumsum(1) / x.abs().sum(1, true); }, 1e-5);
  expect_right({{50, 70}}, [](const Tensor& x) { return x.tanh().cumprod(0); }, 1e-5);
  expect_right({{2000}}, [](const Tensor& x) { return (x > 0).nonzero(); }, 0);
}

TEST_F(CudaKernels, ALongScanIsSplitAcrossBlocks) {
  const auto counts = [](const Tensor& x) { return (x > 0).cumsum(0); };
  expect_right({{40000}, {32768}, {50001}, {70000}, {1500, 3}}, counts, 0);
  expect_right({{2, 33000}}, [](const Tensor& x) { return x.cumsum(1); }, 1e-4);
  expect_right({{1100, 2}}, [](const Tensor& x) { return (1 + x / 100).cumprod(0); }, 1e-5);
  const Tensor x = sample({40000});
  EXPECT_GT(measure([&] { eval(counts(x)); }).kernels_launched, 1);
}

TEST_F(CudaKernels, SmallUpdatesShareALaunch) {
  std::vector<Tensor> weights;
  std::vector<Tensor> slopes;
  for (int64_t k = 0; k < 40; ++k) {
    weights.push_back(sample({k % 3 == 0 ? 1030 : 7, k % 2 + 1}));
    slopes.push_back(sample(weights.back().sizes()));
  }
  std::vector<Tensor> expected;
  expected.reserve(weights.size());
  for (size_t k = 0; k < weights.size(); ++k)
    expected.push_back(weights[k].cpu() - slopes[k].cpu() * (0.5 + static_cast<double>(k % 5)));
  const Stats stats = measure([&] {
    for (size_t k = 0; k < weights.size(); ++k)
      weights[k].sub_(slopes[k] * (0.5 + static_cast<double>(k % 5)));
    eval(weights);
  });
  EXPECT_EQ(stats.kernels_launched, 1);
  for (size_t k = 0; k < weights.size(); ++k)
    EXPECT_TRUE(agree(weights[k].cpu(), expected[k], 0)) << k;
}

// The second kernel of each overwrites what the first reads, and one needs a barrier.
TEST_F(CudaKernels, SharedLaunchesKeepTheOrderOfReadsAndWrites) {
  std::vector<Tensor> inputs;
  inputs.reserve(6);
  for (int64_t k = 0; k < 6; ++k) inputs.push_back(sample({3 + k, 300}));
  EXPECT_TRUE(matches_reference(
      [&] {
        std::vector<Tensor> results;
        for (const Tensor& input : inputs) {
          const Tensor x = input.clone();
          eval(x);
          results.push_back(x);
        }
        std::vector<Tensor> all = results;
        for (const Tensor& x : results) {
          all.push_back(x.amax(1));
          x.sub_(x.amin(0, true)).mul_(2);
        }
        eval(all);
        for (Tensor& x : all) x = x.flatten();
        return cat(all);
      },
      0));
}

TEST_F(CudaKernels, ScattersCombineAtomicallyAndTheLastWriteWins) {
  for (const ScalarType dtype : {kUInt8, kInt16, kInt32, kInt64, kFloat32, kFloat64}) {
    const Tensor rows = randint(7, {300});
    const Tensor source = randint(5, {300, 3}, dtype);
    const Tensor x = ones({7, 3}, dtype);
    eval({rows, source, x});
    EXPECT_TRUE(matches_reference(
        [&] {
          return cat({x.index_add(0, rows, source), x.index_reduce(0, rows, source, "amax"),
                      x.index_copy(0, rows, source),
                      x.index_copy(0, rows.slice(0, 0, 20), source.slice(0, 0, 20)),
                      source.index_select(0, rows)});
        },
        0))
        << dtype;
  }
}

TEST_F(CudaKernels, SortsAreStable) {
  const auto order = [](const Tensor& x) {
    return where(x > 2, NAN, (x * 3).round()).argsort(true, -1, true);
  };
  expect_right({{3, 1000}, {50, 7}, {2, 32}, {2, 33}, {1, 64}}, order, 0);
  expect_right(
      {{4, 300}}, [](const Tensor& x) { return std::get<1>((x * 9).to(kInt8).topk(5, -1, false)); },
      0);
}

TEST_F(CudaKernels, DrawTheBitsThatTheCpuDraws) {
  const auto draws = [](Device device) {
    manual_seed(7);
    const TensorOptions options = TensorOptions(kFloat64).device(device);
    return values(cat({rand({99}, device).to(kFloat64), rand({99}, options),
                       randint(1000, {99}, options), poisson(arange(99, options))}));
  };
  EXPECT_EQ(draws(kCUDA), draws(kCPU));
}

TEST_F(CudaKernels, MatmulTakesAnyLayout) {
  for (const ScalarType dtype : {kFloat32, kFloat64, kBFloat16}) {
    const auto layouts = [&](int64_t rows, int64_t columns) {
      return std::vector{sample({rows, columns}, dtype),
                         sample({columns + 1, rows}, dtype).slice(0, 1).t(),
                         sample({2, rows, 3, columns}, dtype).transpose(1, 2)};
    };
    for (const Tensor& a : layouts(7, 19)) {
      for (const Tensor& b : layouts(19, 33))
        EXPECT_TRUE(
            matches_reference([&] { return a.matmul(b); }, dtype == kBFloat16 ? 8e-3 : 1e-5));
    }
  }
}

TEST_F(CudaKernels, ABiasIsTheMatmulsEpilogue) {
  const Tensor x = sample({20, 30});
  const Tensor weight = sample({40, 30});
  const Tensor bias = sample({40});
  const auto compute = [&] { return x.matmul(weight.t()) + bias; };
  EXPECT_EQ(measure([&] { eval(compute()); }).kernels_launched, 1);
  EXPECT_TRUE(matches_reference(compute, 1e-5));
  EXPECT_TRUE(matches_reference([&] { return x.matmul(weight.t()) + x.sum(1, true); }, 1e-5));
}

TEST_F(CudaKernels, OfTwoDevicesAreListedAsOneUnit) {
  const Tensor x = sample({64});
  const std::vector<Tensor> results{x.to(kCPU).exp(), x.to(kCUDA).exp()};
  for (const auto& [stage, opening] :
       {std::pair{Stage::kCuda, "using i8"}, {Stage::kLlvm, "target triple"}}) {
    const std::string text = dump(results, stage);
    EXPECT_THAT(text, testing::AllOf(HasSubstr("step 0 on cpu"), HasSubstr("step 0 on cuda"),
                                     HasSubstr(opening)));
    EXPECT_EQ(text.find(opening), text.rfind(opening));
  }
}

TEST(CudaSource, NeedsNoGpu) {
  const Tensor x = sample({64, 64});
  EXPECT_THAT(dump(x.matmul(x).softmax(1), Stage::kCuda),
              testing::AllOf(HasSubstr("cuBLASLt"), HasSubstr("__global__"), HasSubstr("expf(")));
}

}  // namespace
}  // namespace weft
