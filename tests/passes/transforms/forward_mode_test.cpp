#include "passes/transforms/forward_mode.h"

#include "passes/graph/simplify.h"
#include "tests/support/errors.h"
#include "tests/support/ir.h"

namespace weft {
namespace {

Graph pushed(std::string_view text) { return simplify(with_tangents(parse_graph(text))); }

TEST(ForwardMode, AnElementwiseOpUsesItsReverseRule) {
  EXPECT_THAT(pushed("%x = input f32[4] %y = exp %x return %y"), MatchesIr(R"(
    %x = input f32[4]
    %y = exp %x
    %dx = input f32[4]
    %dy = mul %dx, %y
    return %y, %dy)"));
}

TEST(ForwardMode, ALinearOpIsAppliedToTheTangent) {
  EXPECT_THAT(pushed("%x = input f32[4] %i = input i64[2] %y = gather %x, %i, [0] return %y"),
              MatchesIr(R"(
    %x = input f32[4]
    %i = input i64[2]
    %y = gather %x, %i, [0]
    %dx = input f32[4]
    %dy = gather %dx, %i, [0]
    return %y, %dy)"));
}

TEST(ForwardMode, ATransposedRuleKeepsNothingOfItsStandIn) {
  const Graph graph = pushed("%x = input f32[4] %y = log_softmax %x, [0] return %y");
  EXPECT_EQ(std::ranges::count(graph.nodes, Op::kConstant, &Node::op), 0);
  EXPECT_EQ(std::ranges::count(graph.nodes, Op::kSum, &Node::op), 1);
}

TEST(ForwardMode, RefusesARoutineWithNoDerivative) {
  EXPECT_ERROR(pushed("%x = input f32[2, 2] %t = lu %x %y = result %t, 0 return %y"),
               "lu: the op has no derivative");
}

}  // namespace
}  // namespace weft
