// The C++ spellings of the transforms. tests/python/test_func.py has what they compute.
#include "weft/func.h"

#include "tests/support/errors.h"
#include "tests/support/tensors.h"
#include "weft/amp.h"
#include "weft/weft.h"

namespace weft {
namespace {

constexpr double kTolerance = 1e-5;

TEST(Func, PerSampleGradientsOfAModuleAreThoseOfALoop) {
  const nn::Sequential model(nn::Linear(3, 4), nn::Tanh(), nn::Linear(4, 1));
  const Tensor xs = sample({5, 3});
  const auto loss = [&](const TensorMap& weights, const Tensor& x, double scale) {
    return func::functional_call(model, weights, x).square().sum() * scale;
  };
  const TensorMap found =
      func::vmap(func::grad(loss), {{}, 0, {}})(model->named_parameters(), xs, 2.0);
  for (int64_t k = 0; k < 5; ++k) {
    model->zero_grad();
    (model(xs[k]).square().sum() * 2).backward();
    for (const auto& [name, weight] : model->named_parameters())
      EXPECT_TRUE(agree(found[name][k], weight.grad(), kTolerance)) << name;
  }
}

TEST(Func, AnEnsembleTrainsAndUpdatesItsBuffers) {
  const std::vector norms{nn::BatchNorm1d(3), nn::BatchNorm1d(3)};
  const auto [weights, buffers] = func::stack_module_state(norms);
  const Tensor xs = sample({2, 6, 3});
  const auto call = [&](TensorMap members, const TensorMap& more, const Tensor& x) {
    for (const auto& [name, tensor] : more) members.insert(name, tensor);
    return func::functional_call(norms[0], members, x);
  };
  func::vmap(call)(weights, buffers, xs).sum().backward();
  EXPECT_TRUE(agree(buffers["running_mean"], xs.mean(1) / 10, kTolerance));
  EXPECT_EQ(values(weights["bias"].grad()), Values(6, 6));
  EXPECT_EQ(values(norms[0]->running_mean), Values(3, 0));
  EXPECT_FALSE(norms[0]->bias.grad().defined());
}

TEST(Func, AModuleIsRestoredAfterAnError) {
  const nn::Linear layer(2, 2);
  const Values before = values(layer->weight);
  EXPECT_ERROR(func::functional_call(layer, {{"weight", ones({2, 5})}}, ones({2})),
               "does not suit");
  EXPECT_ERROR(
      func::functional_call(layer, {{"weight", ones({2, 2})}, {"gain", ones({2})}}, ones({2})),
      "no parameter or buffer 'gain'");
  EXPECT_EQ(values(layer->weight), before);
  EXPECT_TRUE(layer->weight.is_leaf());
}

TEST(Func, JacobiansNestAsTheResultsAndThenTheArguments) {
  const Tensor a = sample({2});
  const Tensor b = sample({3});
  const auto f = [](const Tensor& x, const Tensor& y) {
    return std::pair(std::vector{outer(x, y), x.exp()}, std::tuple(7, x + 1));
  };
  const auto [by_rows, aux] = func::jacrev<0, 1>(f, func::has_aux)(a, b);
  const auto by_columns = func::jacfwd<0, 1>(f, func::has_aux)(a, b).first;
  EXPECT_EQ(std::get<0>(aux), 7);
  EXPECT_TRUE(agree(std::get<1>(aux), a + 1, 0));
  EXPECT_EQ(std::get<1>(by_rows[0]).sizes().vec(), (Sizes{2, 3, 3}));
  EXPECT_TRUE(agree(std::get<1>(by_rows[0]), std::get<1>(by_columns[0]), kTolerance));
  EXPECT_TRUE(agree(std::get<0>(by_columns[1]), a.exp().diag(), kTolerance));
  EXPECT_TRUE(agree(func::hessian([](const Tensor& x) { return x.pow(3).sum(); })(b),
                    (6 * b).diag(), kTolerance));
}

TEST(Func, ProductsWithAJacobian) {
  const Tensor a = sample({4});
  const Tensor v = sample({4});
  const auto f = [](const Tensor& x, const Tensor& y) { return x.sin() * y; };
  const auto [value, pull_back] = func::vjp(f, a, v);
  EXPECT_TRUE(agree(std::get<1>(pull_back(v)), a.sin() * v, kTolerance));
  const auto [same, tangent] = func::jvp(f, std::tuple(a, v), std::tuple(v, zeros({4})));
  EXPECT_TRUE(agree(same, value, 0));
  EXPECT_TRUE(agree(tangent, a.cos() * v * v, kTolerance));
  const auto [gradient, total] = func::grad_and_value<1>(
      [&](const Tensor& x, const Tensor& y) { return f(x, y).sum(); })(a, v);
  EXPECT_TRUE(agree(gradient, a.sin(), kTolerance));
  EXPECT_TRUE(agree(total, value.sum(), kTolerance));
}

struct Doubled : autograd::Function<Doubled> {
  static Tensor forward(autograd::AutogradContext* /*context*/, const Tensor& x) { return x * 2; }
  static autograd::variable_list backward(autograd::AutogradContext* /*context*/,
                                          autograd::variable_list grads) {
    return {grads[0] * 2};
  }
  static autograd::variable_list jvp(autograd::AutogradContext* /*context*/,
                                     autograd::variable_list tangents) {
    return {tangents[0] * 3};
  }
};

TEST(Func, GradcheckFindsAWrongTangent) {
  const Tensor x = sample({2}, kFloat64).requires_grad_();
  const auto f = [](const autograd::variable_list& in) {
    return std::vector{Doubled::apply(in[0])};
  };
  EXPECT_TRUE(autograd::gradcheck(f, {x}));
  EXPECT_ERROR(autograd::gradcheck(f, {x}, {.check_forward_ad = true}), "in forward mode");
}

TEST(Func, TheDumpHasTheWholeBatch) {
  const Tensor y = func::vmap([](const Tensor& x) { return x.exp(); })(sample({5, 3}));
  EXPECT_THAT(dump(y), testing::HasSubstr("exp %0 : f32[5, 3]"));
}

TEST(Amp, AStepThatOverflowsIsSkippedAndHalvesTheScale) {
  const nn::Linear layer(2, 1);
  optim::SGD optimizer(layer->parameters(), 0.1);
  amp::GradScaler scaler({.scale = 100'000});
  std::vector<bool> has_stepped;
  for (int step = 0; step < 2; ++step) {
    const amp::AutocastGuard autocast(kCPU, kFloat16);
    const Tensor y = utils::checkpoint(layer, ones({2}));
    EXPECT_EQ(y.scalar_type(), kFloat16);
    optimizer.zero_grad();
    scaler.scale(y.sum()).backward();
    has_stepped.push_back(scaler.step(optimizer));
    scaler.update();
  }
  EXPECT_EQ(has_stepped, (std::vector{false, true}));
  EXPECT_EQ(scaler.get_scale(), 50'000);
}

}  // namespace
}  // namespace weft
