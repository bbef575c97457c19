// Mistakes are refused at the call: none of these statements reads a value.
#include "tests/support/errors.h"

#include "tests/support/tensors.h"

namespace weft {
namespace {

TEST(Errors, BadShapes) {
  const Tensor x = zeros({4, 3});
  EXPECT_ERROR(x + zeros({4}), "add: shapes [4, 3] and [4] do not broadcast");
  EXPECT_ERROR(x.matmul(x), "the inner sizes are 3 and 4");
  EXPECT_ERROR(x.view({5, -1}), "does not hold the 12 elements");
  EXPECT_ERROR(x.t().view({12}), "Use reshape()");
  EXPECT_ERROR(x.expand({4, 5}), "cannot grow dim 1");
  EXPECT_ERROR(cat({x, zeros({4, 2})}), "tensor 1 has shape [4, 2]");
  EXPECT_ERROR(x[0].add_(x.clone()), "does not fit in place");
  EXPECT_ERROR(tensor({{1, 2}, {3}}), "ragged");
  EXPECT_ERROR(zeros({0}).max(), "empty dim");
}

TEST(Errors, BadDims) {
  const Tensor x = zeros({4, 3});
  EXPECT_ERROR(x.sum(2), "sum: dim 2 is out of range; it must be from -2 to 1");
  EXPECT_ERROR(x.permute({0, -2}), "appears twice");
  EXPECT_ERROR(x[4], "index 4 is out of range");
  EXPECT_ERROR(x.narrow(1, 2, 2), "do not lie within dim 1");
}

TEST(Errors, BadDtypes) {
  const Tensor whole = zeros({2}, kInt64);
  EXPECT_ERROR(whole.mean(), "mean: not defined for int64");
  EXPECT_ERROR(whole.mul_(0.5), "cannot be written in place into a tensor of int64");
  EXPECT_ERROR(whole.matmul(zeros({2})), "int64 and float32");
  EXPECT_ERROR(whole.requires_grad_(), "cannot have a gradient");
  EXPECT_ERROR(whole.to(dtype(kFloat32).requires_grad(true)), "cannot set requires_grad");
  EXPECT_ERROR(ones({2}, kHalf).clamp_max(1e9), "does not fit in float16");
  EXPECT_ERROR(whole.data_ptr<float>(), "asked for float32");
  EXPECT_ERROR(full({2}, 300, kUInt8), "300 does not fit in uint8");
}

TEST(Errors, SizesPastTheLimits) {
  EXPECT_ERROR(zeros({-1}), "negative size");
  EXPECT_ERROR(zeros({int64_t{1} << 40, int64_t{1} << 40}), "too large");
  EXPECT_ERROR(zeros(Sizes(129, 1)), "the limit is 128");
}

TEST(Errors, WritesThatPyTorchRefuses) {
  const Tensor x = arange(4.0);
  EXPECT_ERROR(x.expand({2, 4}).add_(1), "share memory");
  EXPECT_ERROR(x.slice(0, 1).add_(x.slice(0, 0, 3)), "overlaps");
  EXPECT_ERROR(ones({2}, requires_grad()).add_(1), "leaf");
  EXPECT_ERROR(Tensor() + 1, "undefined");
  EXPECT_EQ(values(x), (Values{0, 1, 2, 3}));
}

}  // namespace
}  // namespace weft
