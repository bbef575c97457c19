// Memory that the host shares: what is copied, and that each op still sees it as at its call.
#include <numeric>

#include "tests/support/errors.h"
#include "tests/support/tensors.h"
#include "weft/unchanged.h"

namespace weft {
namespace {

constexpr int64_t kSide = 512;
constexpr int64_t kBytes = kSide * kSide * 4;

class SharedMemory : public testing::Test {
 protected:
  SharedMemory() { std::iota(memory.begin(), memory.end(), 0.0F); }
  void scribble() { std::ranges::fill(memory, -1); }

  std::vector<float> memory = std::vector<float>(kSide * kSide);
  const Tensor table = from_blob(memory.data(), {kSide, kSide});
};

TEST_F(SharedMemory, ASmallResultIsComputedAtTheCallWithNoCopy) {
  Tensor rows;
  const Stats work = measure([&] { rows = table.index_select(0, tensor({3, 1})); });
  scribble();
  EXPECT_LT(work.peak_bytes, kBytes / 8);
  EXPECT_EQ(values(rows.select(1, 2)), (Values{3 * kSide + 2, kSide + 2}));
}

TEST_F(SharedMemory, ALargeResultAndASavedValueKeepWhatTheCallSaw) {
  const Tensor weight = ones({kSide}, requires_grad());
  const Tensor doubled = table * 2;
  const Tensor product = table.matmul(weight);
  scribble();
  product[0].backward();
  EXPECT_FALSE(doubled.is_evaluated());
  EXPECT_EQ(doubled[1][1].item<float>(), 2 * (kSide + 1));
  EXPECT_EQ(weight.grad()[7].item<float>(), 7);
}

TEST_F(SharedMemory, AnInPlaceOpNeedsNoOtherMemoryAtAnyAlignment) {
  const Tensor tail = table.flatten().slice(0, 1);
  EXPECT_LT(measure([&] { tail.mul_(2); }).peak_bytes, kBytes / 8);
  EXPECT_EQ(memory[5], 10);
  EXPECT_EQ(memory.back(), 2 * (kSide * kSide - 1));
}

TEST_F(SharedMemory, WritesThatReadOtherPlacesSeeTheOldValues) {
  const Tensor expected = table.clone();
  const Tensor twin = from_blob(memory.data(), {kSide, kSide});
  const Tensor cheap = sample({kSide, kSide}).cumsum(0).floor();
  for (const Tensor& x : {table, expected}) {
    x.add_(x.is_same(table) ? twin : x);
    x.copy_(x.flip(0));
    x.cumsum_(1).tril_().add_(cheap);
  }
  EXPECT_TRUE(agree(table, expected, 1e-6));
  const Values addend = values(cheap);
  scribble();
  EXPECT_EQ(values(cheap), addend);
}

TEST_F(SharedMemory, AGradientKeepsTheResultOfAnInPlaceOp) {
  const Tensor shift = zeros({}, requires_grad());
  const Tensor total = table.mul_(0).add_(shift).exp_().sum();
  scribble();
  total.backward();
  EXPECT_EQ(shift.grad().item<float>(), kSide * kSide);
}

TEST_F(SharedMemory, AGuardLetsOpsFuseAndCopiesOnlyWhatOutlivesIt) {
  Tensor late;
  {
    const UnchangedGuard guard({table});
    const Stats work = measure([&] { eval((table * 2 + 1).amax(1)); });
    EXPECT_EQ(work.kernels_launched, 1);
    EXPECT_LT(work.peak_bytes, kBytes / 8);
    const Tensor before = table + 1;
    table.add_(5);
    EXPECT_EQ(before[0][0].item<float>(), 1);
    late = table + 1;
  }
  scribble();
  EXPECT_EQ(late[0][0].item<float>(), 6);
}

TEST_F(SharedMemory, ConstMemoryIsReadInPlaceWhileItsTensorLives) {
  Tensor copy;
  {
    const Tensor fixed = from_blob(std::as_const(memory).data(), {kSide, kSide});
    EXPECT_LT(measure([&] { eval((fixed * 2 + 1).amax(1)); }).peak_bytes, kBytes / 8);
    EXPECT_ERROR(fixed.add_(1), "read-only");
    copy = fixed.clone();
  }
  scribble();
  EXPECT_EQ(copy[0][9].item<float>(), 9);
}

}  // namespace
}  // namespace weft
