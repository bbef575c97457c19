// Expected values, dtypes and strides are those that PyTorch 2.14 gives.
#include <cmath>
#include <sstream>

#include "tests/support/tensors.h"

namespace weft {
namespace {

std::string printed(const Tensor& tensor) { return (std::ostringstream() << tensor).str(); }

TEST(Promotion, DimsOutrankZeroDimsWhichOutrankNumbers) {
  const Tensor bytes = ones({2}, kUInt8);
  EXPECT_EQ((bytes + 300).dtype(), kUInt8);
  EXPECT_EQ((bytes + tensor(1)).dtype(), kUInt8);
  EXPECT_EQ((bytes + tensor({1})).dtype(), kInt64);
  EXPECT_EQ((bytes + 0.5).dtype(), kFloat32);
  EXPECT_EQ((bytes + tensor(0.5, kFloat64)).dtype(), kFloat64);
  EXPECT_EQ((ones({2}) + tensor(0.5, kFloat64)).dtype(), kFloat32);
  EXPECT_EQ((ones({2}, kBool) + 1).dtype(), kInt64);
}

TEST(Arithmetic, RemaindersAndQuotientsRoundAsInPyTorch) {
  const Tensor a = tensor({7, -7, 7, -7});
  const Tensor b = tensor({2, 2, -2, -2});
  EXPECT_EQ(values(a % b), (Values{1, 1, -1, -1}));
  EXPECT_EQ(values(a.fmod(b)), (Values{1, -1, 1, -1}));
  EXPECT_EQ(values(a.floor_divide(b)), (Values{3, -4, -4, 3}));
  EXPECT_EQ(values(tensor({0.5, 1.5, -2.5}).round()), (Values{0, 2, -2}));
}

TEST(Reductions, NanWinsAndTiesGoToTheFirst) {
  const Tensor x = tensor({{1.0, 3.0, 3.0}, {2.0, double{NAN}, 9.0}});
  EXPECT_TRUE(agree(values(x.amax(1)), {3, NAN}, 0));
  EXPECT_EQ(values(x.argmax(1)), (Values{1, 1}));
  EXPECT_EQ(values(zeros({2, 0}).sum(1)), (Values{0, 0}));
  EXPECT_TRUE(agree(values(tensor({1.0, 2.0, 6.0}).var()), {7}, 1e-6));
}

TEST(Strides, ResultsFollowTheirOperands) {
  const Tensor x = zeros({2, 3, 4}).permute({2, 0, 1});
  EXPECT_EQ((x + 1).strides().vec(), (Sizes{1, 12, 4}));
  EXPECT_EQ(x.clone().strides().vec(), (Sizes{1, 12, 4}));
  EXPECT_EQ(x.contiguous().strides().vec(), (Sizes{6, 3, 1}));
  EXPECT_EQ(x.view({4, 6}).strides().vec(), (Sizes{1, 4}));
}

TEST(Aliasing, AWriteReachesEveryViewAndNoEarlierResult) {
  const Tensor x = arange(6.0).view({2, 3});
  const Tensor column = x.select(1, 1);
  const Tensor earlier = column * 1;
  x.t().slice(0, 1).mul_(10);
  EXPECT_EQ(values(x), (Values{0, 10, 20, 3, 40, 50}));
  EXPECT_EQ(values(column), (Values{10, 40}));
  EXPECT_EQ(values(earlier), (Values{1, 4}));
}

TEST(Aliasing, TheDeleterRunsWhenTheLastViewDies) {
  Values host{1, 2};
  int deletions = 0;
  Tensor view = from_blob(host.data(), {2}, [&](void*) { ++deletions; }, kFloat64)[1];
  const Tensor doubled = view * 2;
  EXPECT_EQ(deletions, 0);
  view = Tensor();
  EXPECT_EQ(deletions, 1);
  EXPECT_EQ(doubled.item<double>(), 4);
}

// Calls that C++ could resolve to the wrong overload.
TEST(Spelling, IsLibtorchs) {
  const Tensor x = arange(6.0).view({2, 3});
  EXPECT_EQ(x.var(0).dim(), 1);
  EXPECT_EQ(x.var(false).dim(), 0);
  EXPECT_EQ(values(x.var({0}, false)), (Values{2.25, 2.25, 2.25}));
  EXPECT_EQ(x.sum(kFloat64).dtype(), kFloat64);
  EXPECT_EQ(x.sum({0, 1}, true).dim(), 2);
  EXPECT_EQ(x.split({1, 2}, 1).size(), 2);
  EXPECT_EQ(x.split(1, 1).size(), 3);
  EXPECT_EQ(x.to(kCPU, kInt32).dtype(), kInt32);
  EXPECT_EQ(x.to(x.options().dtype(kInt8)).dtype(), kInt8);
  EXPECT_EQ(values(x.norm(1, {1})), (Values{3, 12}));
  EXPECT_EQ(values(2 < x[0] + 1), (Values{0, 0, 1}));
  EXPECT_EQ(values(std::get<1>(x.sort(1, true))), (Values{2, 1, 0, 2, 1, 0}));
  EXPECT_EQ(randn({2}, Generator(1), kFloat64).dtype(), kFloat64);
  EXPECT_EQ(values(einsum("ij,ij->i", {x, x})), (Values{5, 50}));
  EXPECT_EQ(x.index({"...", true}).sizes().vec(), (Sizes{2, 3, 1}));
  EXPECT_EQ((x * std::complex(0.0, 2.0))[0][1].item<std::complex<float>>(),
            std::complex(0.0F, 2.0F));
  EXPECT_EQ(x[1].storage().nbytes(), 24);
  EXPECT_EQ((x.accessor<const float, 2>()[1][0]), 3);
  EXPECT_EQ(x.to(kHalf).const_data_ptr<Half>()[5], 5);
}

TEST(Random, IsDrawnAtTheCallInEveryMode) {
  const auto draw = [] {
    manual_seed(3);
    const Tensor first = rand({100});
    return randint(9, {100}) - first;
  };
  EXPECT_TRUE(matches_reference(draw, 0));
}

TEST(Printing, FollowsPyTorch) {
  EXPECT_EQ(printed(tensor({{1.5, -2.0}, {3.0, 4.0}})),
            "tensor([[ 1.5000, -2.0000],\n        [ 3.0000,  4.0000]])");
  EXPECT_EQ(printed(arange(2000)), "tensor([   0,    1,    2,  ..., 1997, 1998, 1999])");
  EXPECT_EQ(printed(tensor({1e-5, 1.0})), "tensor([1.0000e-05, 1.0000e+00])");
  EXPECT_EQ(printed(zeros({0, 2})), "tensor([], size=(0, 2))");
}

}  // namespace
}  // namespace weft
