// Seeded random stacks of layers, large enough for chains, epilogues and values written in pieces.
// Eager mode has none of those, so it is the judge.
#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "tests/support/seeds.h"
#include "tests/support/tensors.h"

namespace weft {
namespace {

constexpr int kLayers = 7;
constexpr int64_t kMaxWidth = 700;

// Each layer takes a [batch, rows, width] tensor to another, with elements of about unit size.
class Network {
 public:
  // Another `variant` has the same layers at other sizes.
  Network(uint64_t seed, int variant) : choices_(seed), differentiates_(seed % 3 == 0) {
    manual_seed(seed);
    const std::vector<Sizes> shapes{{1, 2048, 160}, {4, 256, 320}, {6, 130, 345},
                                    {2, 512, 256},  {3, 333, 271}, {16, 96, 192}};
    x_ = input(shapes[(below(std::ssize(shapes)) + variant) % shapes.size()]);
    const std::vector<Layer> all = layers();
    for (int k = 0; k < kLayers; ++k) {
      if (below(3) == 0) earlier_ = x_;
      const Layer& layer = all[below(std::ssize(all))];
      log += std::string(layer.name) + " ";
      x_ = layer.run();
    }
    if (differentiates_) {
      x_ = (x_ * x_).sum();
      x_.backward();
    }
    results.push_back(std::exchange(x_, {}));
    for (const Tensor& leaf : leaves_) {
      if (leaf.grad().defined()) results.push_back(leaf.grad());
    }
    earlier_ = {};
  }

  std::string log;
  std::vector<Tensor> results;

 private:
  struct Layer {
    const char* name;
    std::function<Tensor()> run;
  };

  int64_t below(int64_t count) { return static_cast<int64_t>(choices_() % count); }
  int64_t width() const { return x_.size(2); }

  Tensor input(const Sizes& sizes) {
    Tensor tensor = sample(sizes, kFloat64);
    if (differentiates_) leaves_.push_back(tensor.requires_grad_());
    return tensor;
  }

  Tensor linear(int64_t columns) {
    const Tensor weight = below(2) == 0 ? input({width(), columns}) : input({columns, width()}).t();
    return x_.matmul(weight) / std::sqrt(width());
  }

  Tensor attention() {
    const Tensor head = x_.narrow(2, 0, 24);
    const int64_t keys = std::min<int64_t>(x_.size(1), 400);
    const Tensor scores = head.matmul(x_.narrow(1, 0, keys).narrow(2, 8, 24).transpose(1, 2));
    return (scores * 0.1).softmax(2).matmul(x_.narrow(1, 0, keys).narrow(2, 0, 64));
  }

  Tensor normalised(int64_t dim) {
    const Tensor centred = x_ - x_.mean(dim, true);
    return centred * ((centred * centred).mean(dim, true) + 0.5).rsqrt() * input({width()});
  }

  Tensor stencil() {
    const Tensor u = x_.clone();
    const auto shifted = [&](int64_t row, int64_t column) {
      return u.narrow(1, row, u.size(1) - 2).narrow(2, column, width() - 2);
    };
    for (int step = 0; step < 2; ++step) shifted(1, 1).copy_((shifted(0, 1) + shifted(1, 2)) / 2);
    return u;
  }

  Tensor keeping(const Tensor& result) {
    results.push_back(result);
    return x_;
  }

  std::vector<Layer> layers() {
    return {
        {"narrow_linear", [&] { return linear(64 + 7 * below(3)); }},
        {"wide_linear", [&] { return (linear(384) + input({384})).tanh(); }},
        {"square_linear", [&] { return linear(width()) + x_; }},
        {"attention", [&] { return attention(); }},
        {"softmax", [&] { return x_.softmax(2) * 50; }},
        {"softmax_down", [&] { return x_.softmax(1) * 50; }},
        {"layer_norm", [&] { return normalised(2); }},
        {"column_norm", [&] { return normalised(1); }},
        {"gelu", [&] { return gelu(x_ + input({x_.size(1), 1})); }},
        {"residual",
         [&] { return earlier_.defined() && earlier_.sizes() == x_.sizes() ? x_ + earlier_ : x_; }},
        {"stencil", [&] { return stencil(); }},
        {"rotate",
         [&] {
           const int64_t half = width() / 2;
           return x_ + cat({-x_.slice(2, half), x_.slice(2, 0, half)}, 2) * input({width()});
         }},
        {"widen",
         [&] { return width() > kMaxWidth ? x_ : cat({x_, x_.slice(2, 9).tanh()}, 2) + 1; }},
        {"pad",
         [&] {
           const Tensor padded = full({x_.size(0), x_.size(1) + 2, width() + 4}, 0.5, kFloat64);
           padded.slice(1, 0, -2).slice(2, 3, -1).copy_(x_);
           return padded.sin();
         }},
        {"flip", [&] { return x_.flip(1); }},
        {"interleave", [&] { return x_.transpose(0, 1).reshape(x_.sizes()); }},
        {"distances",
         [&] {
           const Tensor offsets = x_.narrow(2, 1, 3).unsqueeze(2) - input({120, 3});
           return (offsets * offsets).sum(3).tanh();
         }},
        {"keep", [&] { return keeping(x_); }},
        {"keep_column_sums", [&] { return keeping(x_.tanh().sum({0, 1})); }},
        {"keep_gram",
         [&] {
           const Tensor rows = x_.flatten(0, 1);
           return keeping(rows.narrow(1, 0, 20).t().matmul(rows.narrow(1, 5, 40)));
         }},
        {"read",
         [&] {
           eval(x_);
           return x_;
         }},
    };
  }

  std::mt19937_64 choices_;
  bool differentiates_;
  Tensor x_;
  Tensor earlier_;
  std::vector<Tensor> leaves_;
};

// The layers' names, and the results.
std::pair<std::string, std::vector<Tensor>> run(uint64_t seed, int variant, Mode mode) {
  const ModeGuard guard(mode);
  const Network network(seed, variant);
  eval(network.results);
  return {network.log, network.results};
}

void expect_agreement(uint64_t seed, int variant) {
  const auto [log, expected] = run(seed, variant, Mode::kEager);
  const std::vector<Tensor> actual = run(seed, variant, Mode::kLazy).second;
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t k = 0; k < actual.size(); ++k) {
    const double scale = 1 + expected[k].abs().max().item<double>();
    ASSERT_EQ(actual[k].sizes(), expected[k].sizes());
    ASSERT_LT((actual[k] - expected[k]).abs().max().item<double>(), 1e-10 * scale)
        << "result " << k << " of " << log;
  }
}

TEST(RandomNetworks, MatchEagerMode) {
  for_each_seed(24, [](uint64_t seed) { expect_agreement(seed, 0); });
}

TEST(RandomNetworks, MatchEagerModeAsSizesChange) {
  for_each_seed(5, [](uint64_t seed) {
    for (int variant = 0; variant < 4; ++variant) expect_agreement(seed + 1000, variant);
  });
}

TEST(RandomNetworks, GiveTheSameBitsForAnyThreadCount) {
  const int threads = get_num_threads();
  for_each_seed(10, [](uint64_t seed) {
    set_num_threads(1);
    const auto [log, alone] = run(seed + 2000, 0, Mode::kLazy);
    set_num_threads(5);
    const std::vector<Tensor> shared = run(seed + 2000, 0, Mode::kLazy).second;
    for (size_t k = 0; k < alone.size(); ++k) EXPECT_TRUE(alone[k].equal(shared[k])) << log;
  });
  set_num_threads(threads);
}

TEST(RandomNetworks, ReachChainsAndEpilogues) {
  std::string plans;
  for (uint64_t seed = 0; seed < 24; ++seed) plans += dump(Network(seed, 0).results, Stage::kLoops);
  EXPECT_THAT(plans, testing::HasSubstr(" private"));
  EXPECT_THAT(plans, testing::HasSubstr("an epilogue"));
}

}  // namespace
}  // namespace weft
