// This file is compiled with debug information and inlining, as a user's might be.
#include "tests/embedding/host.h"
#include "weft/inspect.h"
#include "weft/nn/layers.h"

namespace weft {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

std::string place(int line) { return "source_lines_test.cpp:" + std::to_string(line); }

class SourceLines : public testing::Test {
 protected:
  void SetUp() override { set_source_lines(true); }
  void TearDown() override { set_source_lines(false); }
};

TEST_F(SourceLines, ReachKernelsThroughOperatorsModulesAndGradients) {
  const nn::Linear layer(40, 64);
  eval(layer->parameters());
  const Tensor x = evaluated({8, 40});
  const int first = __LINE__ + 1;
  const Tensor hidden = layer(x);
  const Tensor loss = (hidden * hidden).sum();
  loss.backward();
  const std::string text = explain({loss, layer->weight.grad()});
  EXPECT_THAT(text, AllOf(HasSubstr("linear\n  at " + place(first) + "\n"),
                          HasSubstr(place(first) + " (gradient)"), Not(HasSubstr(".h:"))));
  EXPECT_THAT(dump(loss, Stage::kOptimized),
              ContainsRegex(R"(= mul .* op "mul" file "/.*/source_lines_test.cpp" line )" +
                            std::to_string(first + 1)));
}

TEST_F(SourceLines, ADeferredErrorNamesTheCallAndNotTheRead) {
  const Tensor picked = ones({3}).index_select(0, tensor({-7}).abs());
  const std::string expected = "index_select at " + place(__LINE__ - 1) + ": index 7";
  EXPECT_ERROR((picked + 1).item(), expected);
}

TEST_F(SourceLines, ChangeNoPlanAndAProfileShowsThoseOfEachRun) {
  const Tensor x = evaluated({33, 7});
  set_source_lines(false);
  eval((x.cos() + x).sinh());
  set_source_lines(true);
  reset_stats();
  const Profiler profiler;
  const int line = __LINE__ + 1;
  eval((x.cos() + x).sinh());
  EXPECT_EQ(stats().plans_built, 0);
  EXPECT_THAT(profiler.table(), ContainsRegex("weft_cos_add_sinh_[0-9a-f]+ at " + place(line)));
}

}  // namespace
}  // namespace weft
