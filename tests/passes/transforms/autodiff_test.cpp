#include "passes/graph/merge_duplicates.h"
#include "passes/graph/simplify.h"
#include "passes/transforms/differentiate.h"
#include "tests/support/errors.h"
#include "tests/support/ir.h"

namespace weft {
namespace {

Graph gradient_graph(std::string_view text) {
  return merge_duplicates(simplify(differentiate(parse_graph(text))));
}

TEST(Differentiate, TanhIsPhrasedInItsResult) {
  EXPECT_THAT(gradient_graph("%x = input f32[4] %y = tanh %x return %y"), MatchesIr(R"(
    %x = input f32[4]
    %y = tanh %x
    %square = mul %y, %y
    %one = constant f32[4], 1
    %dx = sub %one, %square
    return %y, %dx)"));
}

TEST(Differentiate, TheUsesOfAValueAreSummed) {
  EXPECT_THAT(gradient_graph("%x = input f32[4] %y = mul %x, %x return %y"),
              MatchesIr("%x = input f32[4] %y = mul %x, %x %dx = add %x, %x return %y, %dx"));
}

TEST(Differentiate, ABroadcastBecomesASumAndASliceAnUpdate) {
  EXPECT_THAT(to_string(gradient_graph("%x = input f32[1, 4] %y = expand %x, [3, 4] return %y")),
              testing::HasSubstr("sum %2, [0] : f32[1, 4]"));
  EXPECT_THAT(to_string(gradient_graph("%x = input f32[8] %y = view %x, [3], [2], 1 return %y")),
              testing::ContainsRegex("update %[0-9]+, %[0-9]+, \\[2\\], 1 : f32\\[8\\]"));
}

TEST(Differentiate, AnUnusedInputGetsZerosAndAnIntegerNothing) {
  EXPECT_THAT(gradient_graph("%i = input i64[2] %x = input f32[3] %y = cast %i, f32 return %y"),
              MatchesIr(R"(
    %i = input i64[2]
    %x = input f32[3]
    %y = cast %i, f32
    %dx = constant f32[3], 0
    return %y, %dx)"));
}

TEST(Differentiate, ItsOutputDifferentiatesAgain) {
  Graph first = gradient_graph("%x = input f32[4] %y = sin %x return %y");
  first.outputs = {first.outputs[1]};
  EXPECT_THAT(gradient_graph(to_string(first)), MatchesIr(R"(
    %x = input f32[4]
    %dx = cos %x
    %sine = sin %x
    %ddx = neg %sine
    return %dx, %ddx)"));
}

TEST(Differentiate, RefusesAnIntegerOutput) {
  EXPECT_ERROR(gradient_graph("%x = input i64[4] return %x"), "must be floating-point");
}

}  // namespace
}  // namespace weft
