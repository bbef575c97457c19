// What only the stand-in can show, and that it catches faults. A failure spoils the device for
// good, so each such test has a process of its own.
#include <dlfcn.h>
#include <gmock/gmock.h>

#include "tests/support/tensors.h"

namespace weft {
namespace {

class StandIn : public testing::Test {
 protected:
  void SetUp() override {
    if (!cuda::is_available() || cuda::get_device_name() != "stand-in 0")
      GTEST_SKIP() << "the stand-in is not loaded";
    GTEST_FLAG_SET(death_test_style, "threadsafe");
  }

  // Ends the process, saying whether the result was right once the kernel's source was edited.
  [[noreturn]] static void judge(const char* edit,
                                 const std::function<Tensor(const Tensor&)>& compute) {
    setenv("WEFT_STAND_IN_EDIT", edit, 1);
    const Tensor x = sample({64, 1024});
    try {
      std::cerr << (agree(compute(x.cuda()).cpu(), compute(x), 1e-4) ? "right" : "wrong");
    } catch (const Error& error) {
      std::cerr << error.what();
    }
    std::_Exit(1);
  }
};

Tensor row_sums(const Tensor& x) { return x.sum(1); }
Tensor transposed(const Tensor& x) { return x.t().contiguous(); }
// Its rows are no multiple of a vector, so each access is of one element.
Tensor odd_transposed(const Tensor& x) { return x.slice(0, 1).t().contiguous(); }

TEST_F(StandIn, CatchesADroppedBarrier) {
  EXPECT_DEATH(judge("nothing to edit|", row_sums), "right$");
  EXPECT_DEATH(judge("__syncthreads();|", row_sums), "wrong$");
  EXPECT_DEATH(judge("__syncthreads();|", transposed), "wrong$");
  EXPECT_DEATH(judge("__syncthreads();|if (threadIdx.x < 32) __syncthreads();", transposed),
               "only some threads reach a barrier");
}

TEST_F(StandIn, CatchesAnIndexOffByOne) {
  EXPECT_DEATH(judge("b0[|b0[1 + ", odd_transposed), "out of bounds");
  EXPECT_DEATH(judge("b1[|b1[-1 + ", odd_transposed), "out of bounds");
  EXPECT_DEATH(judge("b0[|b0[1 + ", row_sums), "misaligned");
}

TEST_F(StandIn, KeepsTheHostOutOfDeviceMemory) {
  const Tensor x = ones({4}, kCUDA);
  EXPECT_DEATH(std::cerr << *x.const_data_ptr<float>(), "");
}

TEST_F(StandIn, AHotPlanIsReplayedAsAGraph) {
  const auto graph_launches = reinterpret_cast<int64_t (*)()>(
      dlsym(dlopen("libcuda.so.1", RTLD_NOW), "stand_in_graph_launches"));
  const Tensor weight = sample({16, 16}) / 4;
  const auto run = [&](Device device) {
    const Tensor own = weight.to(device);
    Tensor x = ones({4, 16}, device);
    for (int step = 0; step < 40; ++step) {
      x = (x.matmul(own).tanh() + (step < 30 ? 0.5 : -0.5)).matmul(own).softmax(1);
      eval(x);
    }
    return x.cpu();
  };
  const int64_t before = graph_launches();
  EXPECT_TRUE(agree(run(kCUDA), run(kCPU), 1e-5));
  EXPECT_GT(graph_launches() - before, 10);
}

TEST_F(StandIn, CachedMemoryGoesBackWhenTheDeviceIsFull) {
  const Tensor kept = tensor({3}, kCUDA);
  for (const int64_t megabytes : {100, 80, 120}) {
    const Tensor x = zeros({megabytes << 18}).cuda();
    EXPECT_EQ((x[7] + kept).item<int>(), 3);
  }
  cuda::empty_cache();
}

TEST_F(StandIn, EachOfTwoGpusKeepsItsOwn) {
  cuda::set_device(1);
  const Tensor second = arange(3, kCUDA);
  cuda::set_device(0);
  const Tensor first = second.to(kCUDA) + 1;
  EXPECT_EQ(second.get_device(), 1);
  EXPECT_EQ(first.get_device(), 0);
  EXPECT_EQ(values(second * first.to(second)), (Values{0, 2, 6}));
  EXPECT_THAT([&] { first + second; },
              testing::ThrowsMessage<Error>(testing::HasSubstr("cuda:0 and cuda:1")));
  EXPECT_EQ(cuda::current_device(), 0);
}

}  // namespace
}  // namespace weft
