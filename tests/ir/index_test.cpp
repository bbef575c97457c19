#include "ir/symbolic/index.h"

#include <gtest/gtest.h>

#include <random>

#include "ir/graph/window.h"

namespace weft {
namespace {

int64_t value_at(const Index& index, const std::vector<int64_t>& counters) {
  return index.substitute([&](const Atom& atom) { return Index(counters[atom.id]); })
      .offset()
      .hint();
}

TEST(Index, SplittingAFlattenedDimRecoversBothCoordinates) {
  const Index flat = Index::loop(0, 4) * 8 + Index::loop(1, 8);
  EXPECT_EQ(to_string(flat / 8), "i0");
  EXPECT_EQ(to_string(flat % 8), "i1");
}

TEST(Index, ADivisionStaysWhereTheColumnCanOverflow) {
  EXPECT_EQ(to_string((Index::loop(0, 4) * 8 + Index::loop(1, 9)) / 8), "i0 + div(i1, 8)");
}

TEST(Index, SymbolicSizesDivideLikeNumbers) {
  const auto symbols = std::make_shared<Symbols>(Symbols{.hints = {7}});
  const Size n(Polynomial::symbol(0), symbols);
  const Index flat = Index::loop(0, 4) * n + Index::loop(1, n);
  EXPECT_EQ(to_string(flat / n), "i0");
  EXPECT_EQ(to_string(flat % n), "i1");
}

TEST(Index, SimplifyingKeepsTheValue) {
  std::mt19937 random(1);
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  for (int trial = 0; trial < 3000; ++trial) {
    const std::vector<int64_t> extents{1 + below(9), 1 + below(9)};
    const std::vector<int64_t> counters{below(extents[0]), below(extents[1])};
    Index index;
    int64_t expected = 0;
    for (int step = 0; step < 8; ++step) {
      const int64_t n = 1 + below(12);
      const int loop = static_cast<int>(below(2));
      if (const int64_t choice = below(4); choice == 0) {
        index = index / n;
        expected /= n;
      } else if (choice == 1) {
        index = index % n;
        expected %= n;
      } else {
        index = index + Index::loop(loop, extents[loop]) * n + Index(step);
        expected += counters[loop] * n + step;
      }
      ASSERT_EQ(value_at(index, counters), expected) << to_string(index);
      ASSERT_LE(index.bounds().min.hint(), expected) << to_string(index);
      ASSERT_GE(index.bounds().max.hint(), expected) << to_string(index);
    }
  }
}

TEST(Size, AComparisonLeavesAGuardButIdenticalDoesNot) {
  const auto symbols = std::make_shared<Symbols>(Symbols{.hints = {7}});
  const Size n(Polynomial::symbol(0), symbols);
  EXPECT_FALSE(identical(n, Size(7)));
  EXPECT_TRUE(symbols->guards.empty());
  EXPECT_TRUE(n <= 10);
  ASSERT_EQ(symbols->guards.size(), 1);
  EXPECT_TRUE(symbols->guards.begin()->holds(std::vector<int64_t>{10}));
  EXPECT_FALSE(symbols->guards.begin()->holds(std::vector<int64_t>{11}));
}

TEST(Window, ComposesOnlyWhileTheResultIsAffine) {
  const Window transposed = Window::permuted({4, 6}, {1, 0});
  const std::optional<Window> split = Window::dense({2, 3, 4}).through(transposed);
  ASSERT_TRUE(split);
  EXPECT_EQ(to_string(split->strides), "[3, 1, 6]");
  EXPECT_FALSE(Window::dense({24}).through(transposed));
}

TEST(Window, ABoxAndItsComplementShowEachElementOnce) {
  std::mt19937 random(2);
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  int found = 0;
  for (int trial = 0; trial < 500; ++trial) {
    const Shape source{1 + below(5), 1 + below(5), 1 + below(5)};
    Window box = Window::dense(source);
    for (size_t dim = 0; dim < source.size(); ++dim) {
      const int64_t start = below(source[dim].hint());
      box.sizes[dim] = 1 + below(source[dim].hint() - start);
      box.offset = box.offset + box.strides[dim] * start;
    }
    std::optional<std::vector<Window>> windows = complement(box, element_count(source));
    if (!windows) continue;
    ++found;
    windows->push_back(box);
    std::vector<int> shown(element_count(source).hint());
    for (const Window& window : *windows) {
      for (int64_t k = 0; k < element_count(window.sizes).hint(); ++k)
        ++shown.at(window.locate(Index(k)).offset().hint());
    }
    ASSERT_EQ(shown, std::vector(shown.size(), 1)) << "trial " << trial;
  }
  EXPECT_GT(found, 400);
}

}  // namespace
}  // namespace weft
