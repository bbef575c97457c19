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

  template <typename Function>
  static Function* hook(const char* name) {
    return reinterpret_cast<Function*>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), name));
  }

  // How often the stand-in sees an event meanwhile.
  static int64_t count(const char* event, const std::function<void()>& work) {
    const auto total = hook<int64_t(const char*)>("stand_in_count");
    const int64_t before = total(event);
    work();
    return total(event) - before;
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

// Its scalar changes with each step, and so do its addresses, since it keeps all its results.
Tensor hot_loop(const Tensor& weight) {
  std::vector<Tensor> kept{ones({4, weight.size(0)}, weight.device())};
  for (int step = 0; step < 40; ++step) {
    kept.push_back(
        (kept.back().matmul(weight).tanh() * (1.5 + step / 64.0)).matmul(weight).softmax(1));
    eval(kept.back());
  }
  return cat(kept).cpu();
}

TEST_F(StandIn, AHotPlanIsReplayedThoughItsScalarsAndAddressesChange) {
  const Tensor weight = sample({16, 16}) / 4;
  const auto check = [&] { EXPECT_TRUE(agree(hot_loop(weight.cuda()), hot_loop(weight), 1e-5)); };
  EXPECT_GT(count("graph launch", check), 30);
  EXPECT_EQ(count("graph made", check), 0);
}

TEST_F(StandIn, ASpoiltCaptureLosesNothing) {
  for (const int spoilt : {1, 1000}) {
    const Tensor weight =
        sample({spoilt == 1 ? 12 : 20, 1}).matmul(sample({1, spoilt == 1 ? 12 : 20})) / 4;
    hook<void(int)>("stand_in_spoil_captures")(spoilt);
    const auto check = [&] { EXPECT_TRUE(agree(hot_loop(weight.cuda()), hot_loop(weight), 1e-5)); };
    EXPECT_EQ(count("graph launch", check) > 0, spoilt == 1);
  }
  hook<void(int)>("stand_in_spoil_captures")(0);
}

TEST_F(StandIn, AStepDoesNotWaitToCheckItsIndices) {
  const Tensor table = sample({50, 8}).cuda().requires_grad_();
  const Tensor corpus = randint(50, {200}).cuda();
  const Tensor labels = where(arange(16) % 5 == 0, -100, arange(16)).cuda();
  const auto train = [&] {
    for (int step = 0; step < 3; ++step) {
      const Tensor tokens = corpus.index_select(0, randint(200, {16}, kCUDA));
      cross_entropy_loss(embedding(table, tokens).matmul(table.t()), labels).backward();
      const NoGradGuard guard;
      table.sub_(table.grad() * 0.1);
      eval(table);
    }
  };
  EXPECT_EQ(count("wait", train), 0);
  Tensor text = corpus.narrow(0, 0, 3);
  const auto decode = [&] {
    const NoGradGuard guard;
    for (int step = 0; step < 4; ++step) {
      text = cat({text, embedding(table, text).mean(0, true).matmul(table.t()).argmax(1)});
      eval(text);
    }
  };
  EXPECT_EQ(count("wait", decode), 0);
}

TEST_F(StandIn, TheLibrariesDoTheirParts) {
  const Tensor x = sample({2, 4, 8, 8}).cuda();
  EXPECT_EQ(count("convolution", [&] { eval(conv2d(x, x)); }), 1);
  EXPECT_EQ(count("solver", [&] { eval(linalg_det(x[0][0])); }), 1);
  EXPECT_EQ(count("fft", [&] { eval(fft_fft(x)); }), 1);
}

TEST_F(StandIn, HalvesGoToTheTensorCoresBothWays) {
  const auto halves = [](IntArrayRef sizes) {
    return sample(sizes, kBFloat16).cuda().requires_grad_();
  };
  const auto train = [](const Tensor& y, const std::vector<Tensor>& leaves) {
    eval(autograd::grad({y.tanh().sum()}, leaves));
  };
  const std::vector dense{halves({2, 16, 8}), halves({24, 8}), halves({24})};
  EXPECT_EQ(count("matmul of halves", [&] { train(linear(dense[0], dense[1], dense[2]), dense); }),
            3);
  EXPECT_EQ(count("matmul of halves", [&] { train(dense[0].matmul(dense[0].mT()), {dense[0]}); }),
            3);
  const std::vector planes{halves({2, 4, 8, 8}), halves({6, 4, 3, 3}), halves({6})};
  EXPECT_EQ(count("convolution of halves",
                  [&] { train(conv2d(planes[0], planes[1], planes[2]), planes); }),
            3);
  const Tensor heads = halves({1, 1, 260, 8});
  EXPECT_EQ(
      count("matmul", [&] { train(scaled_dot_product_attention(heads, heads, heads), {heads}); }),
      0);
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
