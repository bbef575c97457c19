#include "frontend/by_name/call_op.h"
#include "tests/support/errors.h"
#include "tests/support/tensors.h"

namespace weft {
namespace {

Tensor only(const std::vector<OpValue>& results) {
  EXPECT_EQ(results.size(), 1);
  return std::get<Tensor>(results.at(0));
}

TEST(OpsByName, TakePositionsKeywordsAndDefaults) {
  const Tensor x = sample({2, 3});
  EXPECT_TRUE(agree(only(call_op("add", {x, Scalar(2)}, {{"alpha", Scalar(3)}})), x + 6, 0));
  EXPECT_TRUE(agree(only(call_op("view", {x, Sizes{3, 2}})), x.view({3, 2}), 0));
  EXPECT_TRUE(agree(only(call_op("concat", {std::vector{x, x}})), cat({x, x}), 0));
  EXPECT_TRUE(agree(only(call_op("clamp", {x, {}, Scalar(0)})), x.clamp_max(0), 0));
  EXPECT_EQ(only(call_op("zeros", {Sizes{2}, TensorOptions(kInt8)})).scalar_type(), kInt8);
}

TEST(OpsByName, ChooseAmongRowsAndGiveEveryResult) {
  const Tensor x = sample({2, 3});
  EXPECT_TRUE(agree(only(call_op("max", {x, -x})), x.abs(), 0));
  const std::vector<OpValue> ranked = call_op("max", {x, Scalar(1)});
  ASSERT_EQ(ranked.size(), 2);
  EXPECT_TRUE(agree(std::get<Tensor>(ranked[1]), x.argmax(1), 0));
  EXPECT_TRUE(std::get<Scalar>(call_op("equal", {x, x}).at(0)).toBool());
  call_op("zero_", {x});
  EXPECT_EQ(values(x), Values(6));
}

TEST(OpsByName, RefuseWhatFitsNoRow) {
  const Tensor x = sample({2});
  EXPECT_TRUE(has_op("add_"));
  EXPECT_FALSE(has_op("frobnicate"));
  EXPECT_ERROR(call_op("frobnicate", {x}), "no op named \"frobnicate\"");
  EXPECT_ERROR(call_op("narrow", {x, Scalar(0.5), Scalar(0), Scalar(1)}),
               "narrow(self, dim, start, length)");
  EXPECT_ERROR(call_op("neg", {x, x}), "fit none of");
  EXPECT_ERROR(call_op("neg", {x}, {{"self", x}}), "fit none of");
}

}  // namespace
}  // namespace weft
