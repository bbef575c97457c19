#include <gmock/gmock.h>

#include "codegen/cpu_schedule.h"
#include "tests/support/tensors.h"

namespace weft {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

TEST(Kernels, UseWholeVectorsAndInlineMaths) {
  const std::string code = dump(sample({4096}).tanh(), Stage::kLlvm);
  EXPECT_THAT(code, HasSubstr("<" + std::to_string(host_target().vector_bytes / 4) + " x float>"));
  EXPECT_THAT(code, Not(ContainsRegex("call [^@]*@(weft_|tanh)")));
}

TEST(Schedule, TilesATransposeAndVectorisesAColumnSumAcrossRows) {
  const CpuTarget target{.vector_bytes = 32};
  EXPECT_EQ(choose_schedule(parse_kernel(R"(kernel(b0: f32, b1: f32)
      parallel i0 < 256 parallel i1 < 256
      %0 = load f32 b0[i0 + 256*i1]
      store f32 b1[256*i0 + i1], %0)"),
                            target)
                .tile_loop,
            0);
  EXPECT_EQ(choose_schedule(parse_kernel(R"(kernel(b0: f32, b1: f32)
      parallel i0 < 256 serial i1 < 64
      %0 = load f32 b0[i0 + 256*i1]
      %1 = sum f32 %0
      store f32 b1[i0], %1)"),
                            target)
                .vector_loop,
            0);
}

TEST(Kernels, TailsAndTilesAreRightAtAwkwardSizes) {
  for (const int64_t rows : {1, 7, 67}) {
    for (const int64_t columns : {1, 9, 130}) {
      const Tensor x = sample({rows, columns});
      const Tensor y = sample({columns, rows});
      EXPECT_TRUE(matches_reference([&] { return x.t().contiguous() * 2 + y; }, 0));
      EXPECT_TRUE(matches_reference([&] { return x.softmax(1) + x.amax(0); }, 1e-6));
    }
  }
}

TEST(Kernels, LongSumsDoNotDrift) {
  const Tensor tenths = full({1 << 24}, 0.1);
  EXPECT_EQ(tenths.sum().item<float>(), 0.1F * (1 << 24));
  EXPECT_EQ(full({1 << 24}, 0.1, kFloat64).sum().item<double>(), 0.1 * (1 << 24));
}

TEST(Kernels, TheThreadCountChangesNoBit) {
  const Tensor x = sample({700, 900});
  const int threads = get_num_threads();
  const auto results = [&](int count) {
    set_num_threads(count);
    return values(cat({x.sum().view(1), x.sum(0), x.matmul(x.t()).flatten()}));
  };
  const Values alone = results(1);
  EXPECT_TRUE(agree(results(5), alone, 0));
  set_num_threads(threads);
}

TEST(Matmul, IsRightAcrossBlockEdgesAndLayouts) {
  for (const ScalarType dtype : {kFloat32, kFloat64}) {
    for (const auto [m, k, n] : {std::array<int64_t, 3>{2, 1, 2}, {7, 17, 33}, {103, 400, 210}}) {
      const std::vector<Tensor> lefts{sample({m, k}, dtype), sample({k, m}, dtype).t(),
                                      sample({2, m, k, 2}, dtype).select(3, 1)};
      const std::vector<Tensor> rights{sample({k, n}, dtype), sample({n, k}, dtype).t(),
                                       sample({2, k, n, 2}, dtype).select(3, 1)};
      for (const Tensor& a : lefts) {
        for (const Tensor& b : rights) {
          EXPECT_TRUE(
              matches_reference([&] { return a.matmul(b); }, dtype == kFloat32 ? 1e-4 : 1e-12));
        }
      }
    }
  }
}

}  // namespace
}  // namespace weft
