// Indices past 2^32. The tensors are expanded from small ones, and under stress they are real too.
#include "tests/embedding/host.h"

namespace weft {
namespace {

constexpr int64_t kRows = 65539;
constexpr int64_t kColumns = 65557;
constexpr int64_t kCount = kRows * kColumns;
static_assert(kCount > int64_t{1} << 32);

class Huge : public testing::Test {
 protected:
  static int64_t at(int64_t row, int64_t column) { return (row % 251 + 2 * (column % 113)) % 256; }

  // weft would store one that is computed again and again.
  Tensor matrix() {
    if (real_.defined()) return real_;
    const Tensor rows = (arange(kRows) % 251).to(kUInt8).unsqueeze(1);
    const Tensor columns = (arange(kColumns) % 113 * 2).to(kUInt8);
    eval({rows, columns});
    if (!is_real()) return rows + columns;
    real_ = rows + columns;
    eval(real_);
    return real_;
  }

  static bool is_real() { return amount(0, 1) != 0; }

  // Reading a view would store all of its base.
  static int64_t read(const Tensor& x, int64_t row, int64_t column) {
    if (is_real()) eval(x);
    return (x[row][column] + 0).item<int64_t>();
  }

 private:
  Tensor real_;
};

TEST_F(Huge, ElementwiseAndTransposed) {
  for (const int64_t row : {int64_t{0}, int64_t{32768}, kRows - 1}) {
    EXPECT_EQ(read(matrix(), row, kColumns - 1), at(row, kColumns - 1));
    EXPECT_EQ(read(matrix() * 3 + 1, row, kColumns - 2), (at(row, kColumns - 2) * 3 + 1) % 256);
    EXPECT_EQ(read(matrix().t().contiguous(), kColumns - 1, row), at(row, kColumns - 1));
  }
  if (!is_real()) return;
  const Tensor turned = matrix().t().contiguous();
  eval(turned);
  EXPECT_TRUE(turned.t().equal(matrix()));
}

TEST_F(Huge, Reductions) {
  std::array<int64_t, 251> row_sums{};
  for (int64_t row = 0; row < 251; ++row) {
    for (int64_t column = 0; column < kColumns; ++column) row_sums[row] += at(row, column);
  }
  int64_t total = 0;
  for (int64_t row = 0; row < kRows; ++row) total += row_sums[row % 251];
  const Tensor x = matrix();
  EXPECT_EQ(x.sum().item<int64_t>(), total);
  if (!is_real()) return;
  EXPECT_EQ(x.sum(1)[-1].item<int64_t>(), row_sums[(kRows - 1) % 251]);
  EXPECT_EQ(x.sum(0).sum().item<int64_t>(), total);
  x.clamp_max_(200);
  x[-1][-3].fill_(201);
  EXPECT_EQ(x.argmax().item<int64_t>(), kCount - 3);
}

TEST_F(Huge, Indexing) {
  const Tensor places = tensor({kCount - 1, int64_t{1} << 32, int64_t{1} << 31, int64_t{7}});
  const std::vector<int64_t> picked =
      matrix().view(-1).index_select(0, places).to_vector<int64_t>();
  for (int k = 0; k < 4; ++k) {
    const auto place = places[k].item<int64_t>();
    EXPECT_EQ(picked[k], at(place / kColumns, place % kColumns));
  }
  EXPECT_EQ(read(matrix().index_select(0, tensor({kRows - 1})), 0, 9), at(kRows - 1, 9));
  EXPECT_EQ((arange(kCount)[-1] + 0).item<int64_t>(), kCount - 1);
  EXPECT_ERROR(matrix().view(-1).index_select(0, places + 1).sum().item(), std::to_string(kCount));
  if (!is_real()) return;
  const Tensor x = matrix();
  x.view(-1).index_put_({places}, tensor({1, 2, 3, 4}, kUInt8));
  EXPECT_EQ(read(x, kRows - 1, kColumns - 1), 1);
  EXPECT_EQ(read(x, 0, 0), at(0, 0));
  x.select(1, -2).add_(1);
  EXPECT_EQ(read(x, kRows - 1, kColumns - 2), (at(kRows - 1, kColumns - 2) + 1) % 256);
}

}  // namespace
}  // namespace weft
