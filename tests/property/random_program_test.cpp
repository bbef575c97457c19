#include "tests/property/random_program.h"

#include <cmath>
#include <sstream>

#include "tests/support/seeds.h"
#include "tests/support/tensors.h"

namespace weft {
namespace {

using random_program::Family;
using random_program::Outcome;
using random_program::Recipe;

const Sizes kAwkward{0, 1, 1, 2, 2, 3, 3, 4, 5, 8, 17, 17, 33};
const Sizes kLarge{1, 3, 64, 67, 130, 257, 1031, 40'000};

Outcome run_in(Mode mode, const Recipe& recipe) {
  const ModeGuard guard(mode);
  return random_program::run(recipe);
}

void expect_lazy_agrees_with(Mode other, const Recipe& recipe, double tolerance) {
  const Outcome expected = run_in(other, recipe);
  const Outcome actual = run_in(Mode::kLazy, recipe);
  ASSERT_EQ(actual.log, expected.log);
  ASSERT_EQ(actual.values.size(), expected.values.size());
  for (size_t k = 0; k < actual.values.size(); ++k) {
    ASSERT_TRUE(agree(actual.values[k], expected.values[k], tolerance)) << "read " << k << " of\n"
                                                                        << actual.log;
  }
}

TEST(RandomPrograms, ExactOpsMatchTheReferenceBitForBit) {
  for_each_seed(150, [](uint64_t seed) {
    expect_lazy_agrees_with(Mode::kReference, {Family::kExact, seed, kAwkward}, 0);
  });
}

TEST(RandomPrograms, SmoothOpsMatchTheReference) {
  for_each_seed(100, [](uint64_t seed) {
    expect_lazy_agrees_with(Mode::kReference, {Family::kSmooth, seed, kAwkward}, 1e-10);
  });
}

TEST(RandomPrograms, FusionChangesNoElementwiseBit) {
  for_each_seed(60, [](uint64_t seed) {
    expect_lazy_agrees_with(Mode::kEager, {Family::kElementwise, seed, kAwkward}, 0);
  });
}

TEST(RandomPrograms, LargeTensorsMatchTheReference) {
  for_each_seed(25, [](uint64_t seed) {
    expect_lazy_agrees_with(Mode::kReference, {Family::kExact, seed, kLarge, 16}, 0);
    expect_lazy_agrees_with(Mode::kReference, {Family::kSmooth, seed, kLarge, 16}, 1e-8);
  });
}

// The same program at other sizes finds, guards and reuses symbolic plans.
TEST(RandomPrograms, ChangingSizesMatchTheReference) {
  for_each_seed(25, [](uint64_t seed) {
    for (const Sizes& sizes :
         {Sizes{4, 5, 7}, {6, 9, 8}, {5, 17, 11}, {40, 4, 6}, {8, 8, 8}, {1, 33, 0}, {9, 35, 19}}) {
      expect_lazy_agrees_with(Mode::kReference, {Family::kExact, seed, sizes, 12}, 0);
      expect_lazy_agrees_with(Mode::kReference, {Family::kSmooth, seed, sizes, 8, true}, 1e-10);
    }
  });
}

TEST(RandomPrograms, GradientsMatchFiniteDifferences) {
  for_each_seed(80, [](uint64_t seed) {
    constexpr double kStep = 1e-7;
    const auto at = [&](Mode mode, double nudge) {
      return run_in(mode, {Family::kSmooth, seed, kAwkward, 16, true, nudge});
    };
    const Outcome outcome = at(Mode::kLazy, 0);
    const double slope =
        (at(Mode::kReference, kStep).loss - at(Mode::kReference, -kStep).loss) / (2 * kStep);
    EXPECT_NEAR(outcome.slope, slope, 1e-5 * (1 + std::abs(slope) + std::abs(outcome.loss)))
        << outcome.log;
  });
}

// Guards against a generator whose steps are nearly all refused, or all on empty tensors.
TEST(RandomPrograms, DoRealWork) {
  int refused = 0;
  size_t elements = 0;
  for (uint64_t seed = 0; seed < 50; ++seed) {
    const Outcome outcome = run_in(Mode::kReference, {Family::kExact, seed, kAwkward});
    std::istringstream words(outcome.log);
    for (std::string word; words >> word;) refused += int{word == "refused"};
    for (const Values& read : outcome.values) elements += read.size();
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, 50 * 24 / 3);
  EXPECT_GT(elements, 50'000U);
}

}  // namespace
}  // namespace weft
