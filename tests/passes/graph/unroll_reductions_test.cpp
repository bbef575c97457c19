#include "passes/graph/unroll_reductions.h"

#include "tests/support/ir.h"

namespace weft {
namespace {

int64_t sums_left(std::string_view text) {
  return std::ranges::count(unroll_reductions(parse_graph(text)).nodes, Op::kSum, &Node::op);
}

TEST(UnrollReductions, WritesOutAShortSumOfBroadcasts) {
  EXPECT_EQ(sums_left(R"(
    %a = input f32[64, 1, 3]
    %b = input f32[1, 32, 3]
    %x = expand %a, [64, 32, 3]
    %y = expand %b, [64, 32, 3]
    %d = sub %x, %y
    %s = sum %d, [2]
    return %s)"),
            0);
}

TEST(UnrollReductions, LeavesASumThatReadsEachElementOnce) {
  EXPECT_EQ(sums_left("%x = input f32[64, 32, 3] %s = sum %x, [2] return %s"), 1);
}

}  // namespace
}  // namespace weft
