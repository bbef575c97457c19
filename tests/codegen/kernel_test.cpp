#include <gmock/gmock.h>

#include <numeric>

#include "codegen/cpu/schedule.h"
#include "codegen/cpu/schedule_program.h"
#include "ir/text/graph_text.h"
#include "passes/pipeline.h"
#include "runtime/plan/compiler.h"
#include "tests/support/tensors.h"

namespace weft {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

TEST(Kernels, UseWholeVectorsAndInlineMaths) {
  const std::string code = dump(sample({4096}).tanh(), Stage::kLlvm);
  EXPECT_THAT(code, HasSubstr("<" + std::to_string(cpu_target().vector_bytes / 4) + " x float>"));
  EXPECT_THAT(code, Not(ContainsRegex("call [^@]*@(weft_|tanh)")));
}

TEST(Kernels, SelectTheRightLanesOfAShortVector) {
  for (int64_t length = 2; length < 16; ++length) {
    const Tensor rows = sample({3, 1, length}).to(kFloat64);
    const Tensor columns = sample({3, 4, 1}).to(kFloat64);
    const Tensor yes = ones({}, kBool);
    const Tensor ramp = arange(length, kInt32).flip({0}).roll({-1});
    eval({rows, columns, yes, ramp});
    EXPECT_TRUE(matches_reference([&] { return where(yes, rows, columns); }, 0)) << length;
    EXPECT_EQ(ramp.argmax().item<int64_t>(), length - 1);
  }
}

#ifdef __x86_64__
// LLVM 19 would merge the four stores of each row, and never finish.
TEST(Kernels, CompileNeighbouringStoresOfNegatedBools) {
  const Program program = build_program(parse_graph(R"(
    symbol s0 = 7
    %0 = input i64[756*s0]
    %1 = view %0, [84, 3, 1, s0], [9*s0, s0, s0, 1], 0
    %2 = input i64[252*s0 + 4]
    %3 = view %2, [84, 3, 1, s0], [3*s0, s0, 0, 1], 4
    %4 = le %3, %1
    %5 = input bool[259]
    %6 = view %5, [84, 3, 1, s0], [3, 1, 1, 0], 7
    %7 = eq %6, %4
    %8 = scalar i64[84, 3, 1, s0], 4
    %9 = gather %7, %8, [2]
    %10 = and %9, %4
    %11 = not %10
    %12 = eq %11, %7
    %13 = scalar bool[84, 3, 1, s0], false
    %14 = lt %12, %13
    %15 = input bool[504*s0]
    %16 = update %15, %14, [6, 2, 1, 504], 0
    %17 = view %16, [84, 3, 1, s0], [6, 2, 1, 504], 0
    %18 = permute %11, [2, 3, 1, 0]
    %19 = input bool[756*s0 + 2]
    %20 = view %19, [1, s0, 3, 84], [756*s0, 756, 3, 9], 0
    %21 = input bool[252]
    %22 = view %21, [1, s0, 3, 84], [0, 0, 1, 3], 0
    %23 = where %20, %22, %18
    %24 = cast %23, f64
    %25 = iota i64[1, s0, 84, 9]
    %26 = cast %25, f64
    %27 = matmul %24, %26
    %28 = input f64[27]
    %29 = view %28, [1, s0, 3, 9], [27, 0, 1, 3], 0
    %30 = minimum %27, %29
    return %17, %27, %30)"));
  CpuTarget target{.vector_bytes = 32, .vector_registers = 16, .l2_bytes = 512};
  target.last_cache_bytes = 2048;
  target.triple = host_target().triple;
  target.processor = "haswell";
  for (const CpuFunction& function : schedule_program(program, target).functions)
    EXPECT_FALSE(compile_function(function, target, Effort::kFull).empty());
}
#endif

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

TEST(Schedule, StreamsOnlyLargeResultsInWholeLinesThatItDoesNotRead) {
  const auto streams = [](const std::string& input, const std::string& shown) {
    const Program program = build_program(parse_graph("%x = input " + input + " %v = view %x, " +
                                                      shown + ", 0 %y = neg %v return %y"));
    const CpuTarget target{.vector_bytes = 32, .last_cache_bytes = 1 << 20};
    return !choose_schedule(program, program.steps[0], target).streamed.empty();
  };
  EXPECT_TRUE(streams("f32[1024, 1024]", "[1024, 1008], [1024, 1]"));
  EXPECT_TRUE(streams("f32[1024, 1024]", "[1024, 1000], [1024, 1]"));
  EXPECT_FALSE(streams("f32[8192, 128]", "[8192, 100], [128, 1]"));
  EXPECT_FALSE(streams("f32[1024, 1024]", "[16, 1008], [1024, 1]"));
  EXPECT_FALSE(streams("f32[1024, 1024], donated", "[1024, 1024], [1024, 1]"));
}

TEST(Kernels, StreamedResultsAreWhole) {
  const int64_t length = cpu_target().last_cache_bytes / 4 + 37;
  const Tensor x = arange(length, kInt32);
  eval(x);
  const Tensor y = x + 1;
  EXPECT_EQ(dump(y, Stage::kLlvm).find("nontemporal") != std::string::npos,
            cpu_target().gains_by_streaming);
  eval(y);
  EXPECT_EQ(y.sum().item<int64_t>(), length * (length + 1) / 2);
}

TEST(Kernels, StreamedRowsMayStartAnywhereInALine) {
  const int64_t rows = cpu_target().last_cache_bytes / 4 / 1001 + 1;
  const Tensor x = arange(rows, kInt32).unsqueeze(1) * 1001;
  const Tensor y = x + arange(1001, kInt32);
  EXPECT_EQ(dump(y, Stage::kLlvm).find("nontemporal") != std::string::npos,
            cpu_target().gains_by_streaming);
  eval(y);
  EXPECT_TRUE(y.flatten().equal(arange(rows * 1001, kInt32)));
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

TEST(Kernels, PartialTilesAndShortStridesAreRightInEveryWidth) {
  for (const ScalarType dtype : {kBool, kUInt8, kFloat16, kFloat32, kFloat64}) {
    for (const auto [rows, columns] :
         {std::array<int64_t, 2>{13, 11}, {20, 30}, {3, 37}, {50, 2}, {71, 5}}) {
      const Tensor x = (sample({2, rows, columns}) * 3).abs().to(kInt32).to(dtype);
      eval(x);
      EXPECT_TRUE(matches_reference([&] { return x.transpose(1, 2).contiguous(); }, 0));
      EXPECT_TRUE(matches_reference([&] { return x.permute({2, 0, 1}).contiguous(); }, 0));
      EXPECT_TRUE(matches_reference([&] { return x.select(2, columns - 1).clone(); }, 0));
    }
  }
}

TEST(Kernels, AQuotientOfUnusedLanesStaysOutOfASum) {
  for (const ScalarType dtype : {kFloat32, kFloat64}) {
    for (int64_t length = 2; length <= 17; ++length) {
      const Tensor x = sample({3, length, 2}, dtype).abs() + 1;
      const Tensor a = x.select(2, 0).clone();
      const Tensor b = x[0].select(1, 1).clone();
      eval({x, a, b});
      EXPECT_TRUE(matches_reference([&] { return (a / b).sum(1); }, 1e-6));
      EXPECT_TRUE(
          matches_reference([&] { return (x.select(2, 0) / x.select(2, 1)).sum(1); }, 1e-6));
    }
  }
}

// Without AVX-512, int64 is converted one lane at a time.
TEST(Kernels, TheTailOfATransposedTileMayBeTakenApart) {
  const Tensor x = arange(625).view({5, 5, 5, 5}).clone();
  const Tensor y = arange(45).view({9, 5}).clone();
  eval({x, y});
  EXPECT_TRUE(
      matches_reference([&] { return x.permute({3, 0, 2, 1}).contiguous().to(kFloat64); }, 0));
  EXPECT_TRUE(matches_reference([&] { return y.t().contiguous().to(kFloat64); }, 0));
}

// Each round would double the size of a fused load's index.
TEST(Kernels, ManyShufflesInARowHaveShortIndices) {
  const Tensor x = sample({6, 10, 7});
  const auto shuffled = [&](int rounds) {
    Tensor y = x;
    for (int round = 0; round < rounds; ++round) y = -y.permute({2, 0, 1}).reshape({6, 10, 7});
    return y;
  };
  ASSERT_LT(dump(shuffled(16), Stage::kLoops).size(), 3 * dump(shuffled(8), Stage::kLoops).size());
  EXPECT_TRUE(matches_reference([&] { return shuffled(40); }, 0));
}

// Each function takes a slot in the kernel's table of addresses.
TEST(Kernels, OneMayCallEveryLibraryFunction) {
  const Tensor x = rand({64}, kFloat64) * 0.8 + 0.1;
  eval(x);
  const auto all_of = [](const Tensor& y) {
    return y.tan() + y.expm1() + y.exp2() + y.log2() + y.log10() + y.asin() + y.acos() + y.atan() +
           y.sinh() + y.cosh() + y.asinh() + (y + 1).acosh() + y.atanh() + y.sin() + y.cos() +
           y.atan2(y + 1) + y.hypot(y) + y.fmod(0.3) + y.pow(y);
  };
  const auto compute = [&] { return all_of(x) + all_of(x.to(kFloat32)); };
  EXPECT_EQ(measure([&] { eval(compute()); }).kernels_launched, 1);
  EXPECT_TRUE(matches_reference(compute, 1e-5));
}

TEST(Kernels, ConvertHalvesAsTheInterpreterDoes) {
  std::vector<uint16_t> every(1 << 16);
  std::iota(every.begin(), every.end(), 0);
  for (const ScalarType dtype : {kFloat16, kBFloat16}) {
    const Tensor halves = from_blob(every.data(), 1 << 16, dtype);
    EXPECT_TRUE(matches_reference([&] { return halves.to(kFloat32); }, 0));
    // The midpoints between neighbours, and what lies just beside them.
    const Tensor ties = halves.to(kFloat32) / 2 + halves.roll(1).to(kFloat32) / 2;
    const Tensor wide = cat({ties, ties * (1 + 0x1p-22), ties * (1 - 0x1p-22), ties * 2});
    eval(wide);
    EXPECT_TRUE(matches_reference([&] { return wide.to(dtype); }, 0));
  }
  EXPECT_EQ(Half(65519).x, 0x7BFF);
  EXPECT_EQ(Half(-65520).x, 0xFC00);
  EXPECT_EQ(BFloat16(257).x, 0x4380);
}

TEST(Kernels, IntegerEdgesAgreeWithTheInterpreter) {
  const Tensor edges =
      tensor({0, 1, -1, 7, 8, 15, 16, 31, 32, 63, 64, 127, -128, -32768, INT32_MIN});
  for (const ScalarType dtype : {kUInt8, kInt8, kInt16, kInt32, kInt64}) {
    const Tensor a = edges.to(dtype).unsqueeze(1);
    const Tensor b = edges.to(dtype);
    const Tensor divisor = where(b == 0, 3, b);
    EXPECT_TRUE(matches_reference(
        [&] {
          return stack({a.bitwise_left_shift(b), a.bitwise_right_shift(b), a.floor_divide(divisor),
                        a % divisor, a.pow(b)});
        },
        0));
    EXPECT_TRUE(matches_reference([&] { return (edges * 1.5).to(dtype); }, 0));
  }
}

TEST(Kernels, ScansScattersAndFlipsAreRightAsSizesChange) {
  for (const int64_t n : {2, 9, 1, 70, 33, 300}) {
    const Tensor x = sample({n, 19});
    const Tensor rows = randint(n, {40});
    const Tensor source = sample({40, 19});
    EXPECT_TRUE(
        matches_reference([&] { return x.cumsum(0).flip(0) + x.cumprod(1).flip({0, 1}); }, 1e-5));
    EXPECT_TRUE(matches_reference([&] { return x.cumsum(1) / x.abs().sum(1, true); }, 1e-5));
    EXPECT_TRUE(matches_reference(
        [&] { return x.index_copy(0, rows, source).index_reduce(0, rows, -source, "amax"); }, 0));
    EXPECT_TRUE(matches_reference(
        [&] { return cat({x.argsort(0).flatten(), std::get<1>(x.flatten().topk(2))}); }, 0));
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

}  // namespace
}  // namespace weft
