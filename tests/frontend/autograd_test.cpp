#include "tests/support/errors.h"
#include "tests/support/tensors.h"

namespace weft {
namespace {

Tensor leaf() { return tensor({1.0, 2.0, 3.0}, requires_grad()); }

TEST(Backward, RecordsGradientsWithoutRunningAndAccumulates) {
  const Tensor x = leaf();
  EXPECT_EQ(measure([&] { (x * x).sum().backward(); }).kernels_launched, 0);
  (x * 10).sum().backward();
  EXPECT_EQ(values(x.grad()), (Values{12, 14, 16}));
}

TEST(Backward, EqualValuesKeepTheirOwnGradients) {
  const Tensor x = leaf();
  const Tensor twin = x.detach().requires_grad_();
  (x.exp().log() * 2 + twin.exp().log() * 3).sum().backward();
  EXPECT_TRUE(agree(values(x.grad()), {2, 2, 2}, 1e-6));
  EXPECT_TRUE(agree(values(twin.grad()), {3, 3, 3}, 1e-6));
}

TEST(Backward, UsesTheValuesThatTheForwardPassSaw) {
  const Tensor x = leaf();
  const Tensor y = (x * x).sum();
  {
    const NoGradGuard no_grad;
    x.zero_();
  }
  y.backward();
  EXPECT_EQ(values(x.grad()), (Values{2, 4, 6}));
}

TEST(Backward, AWriteToAViewRebasesItsSiblings) {
  const Tensor x = leaf();
  const Tensor base = zeros({4});
  const Tensor sibling = base.slice(0, 2);
  base.slice(0, 0, 3).copy_(x * x);
  sibling.sum().backward();
  EXPECT_EQ(values(x.grad()), (Values{0, 0, 6}));
}

TEST(Backward, ASecondPassNeedsRetainGraph) {
  const Tensor x = leaf();
  const Tensor y = (x * x).sum();
  y.backward({}, true);
  y.backward();
  EXPECT_ERROR(y.backward(), "retain_graph");
  EXPECT_EQ(values(x.grad()), (Values{4, 8, 12}));
}

TEST(Backward, AHookMayReadAndReplaceAGradient) {
  const Tensor x = leaf();
  const Tensor y = x * 2;
  y.register_hook([](const Tensor& grad) { return grad / grad.sum().item<double>(); });
  (y * tensor({1.0, 1.0, 2.0})).sum().backward();
  EXPECT_EQ(values(x.grad()), (Values{0.5, 0.5, 1}));
}

struct ScaledExp : autograd::Function<ScaledExp> {
  static Tensor forward(autograd::AutogradContext* ctx, const Tensor& x, double scale) {
    Tensor y = (x * scale).exp();
    ctx->saved_data["scale"] = scale;
    ctx->save_for_backward({y});
    return y;
  }
  static autograd::variable_list backward(autograd::AutogradContext* ctx,
                                          const autograd::variable_list& grads) {
    return {grads[0] * ctx->get_saved_variables()[0] * ctx->saved_data["scale"].toDouble(),
            Tensor()};
  }
};

TEST(CustomFunction, FusesAndDifferentiatesTwiceThroughASavedOutput) {
  const Tensor x = leaf();
  Tensor curve;
  const Stats counted = measure([&] {
    const Tensor slope = autograd::grad({ScaledExp::apply(x, 2.0).sum()}, {x}, {}, true, true)[0];
    curve = autograd::grad({slope.sum()}, {x})[0];
  });
  EXPECT_EQ(counted.kernels_launched, 0);
  EXPECT_TRUE(agree(curve, 4 * (2 * x).exp(), 1e-6));
}

TEST(CustomFunction, ASavedOutputMakesNoCycle) {
  const int64_t before = stats().bytes_in_use;
  eval(ScaledExp::apply(leaf(), 2.0));
  EXPECT_EQ(stats().bytes_in_use, before);
}

struct Halves : autograd::Function<Halves> {
  static autograd::variable_list forward(autograd::AutogradContext*, const Tensor& x) {
    return x.split(2);
  }
  static autograd::variable_list backward(autograd::AutogradContext*,
                                          const autograd::variable_list& grads) {
    return {cat(grads)};
  }
};

TEST(CustomFunction, AnUnusedOutputGetsZeros) {
  const Tensor x = leaf();
  Halves::apply(x)[1].sum().backward();
  EXPECT_EQ(values(x.grad()), (Values{0, 0, 1}));
}

TEST(Backward, RefusesWhatItCannotSeed) {
  EXPECT_ERROR((leaf() * 2).backward(), "not a single number");
  EXPECT_ERROR(ones({}).backward(), "does not require grad");
}

}  // namespace
}  // namespace weft
