#include "passes/pipeline.h"
#include "tests/support/ir.h"

namespace weft {
namespace {

using Writes = std::vector<std::vector<Op>>;

// The ops whose results each kernel writes.
Writes writes_of(std::string_view text) {
  const FusedGraph fused = fuse(optimize(parse_graph(text)));
  Writes writes;
  for (const Group& group : fused.groups) {
    writes.emplace_back();
    for (const NodeId id : group.writes) writes.back().push_back(fused.graph[id].op);
  }
  return writes;
}

TEST(Fuse, AChainThroughViewsAndBroadcastsIsOneKernel) {
  EXPECT_EQ(writes_of(R"(
    %x = input f32[4, 8]
    %b = input f32[4]
    %t = permute %x, [1, 0]
    %c = contiguous %t
    %e = expand %b, [8, 4]
    %s = add %c, %e
    %y = tanh %s
    return %y)"),
            (Writes{{Op::kTanh}}));
}

TEST(Fuse, OutputsThatShareWorkShareAKernel) {
  EXPECT_EQ(writes_of("%x = input f32[64] %e = exp %x %a = neg %e %b = sqrt %e return %a, %b"),
            (Writes{{Op::kNeg, Op::kSqrt}}));
}

TEST(Fuse, AProducerGoesIntoItsReduction) {
  EXPECT_EQ(writes_of("%x = input f32[4, 64] %e = exp %x %s = sum %e, [1] return %s"),
            (Writes{{Op::kSum}}));
}

TEST(Fuse, SoftmaxIsOneKernel) {
  EXPECT_EQ(writes_of("%x = input f32[4, 64] %y = softmax %x, [1] return %y"),
            (Writes{{Op::kMul}}));
}

TEST(Fuse, ReductionsOverDifferentDimsStayApart) {
  EXPECT_EQ(writes_of("%x = input f32[4, 64] %a = sum %x, [0] %b = amax %x, [1] return %a, %b"),
            (Writes{{Op::kSum}, {Op::kAmax}}));
}

TEST(Fuse, CostlyWorkIsNotRepeatedUnderABroadcast) {
  EXPECT_EQ(writes_of(R"(
    %x = input f32[32, 64]
    %b = input f32[64]
    %e = exp %b
    %w = expand %e, [32, 64]
    %y = add %x, %w
    return %y)"),
            (Writes{{Op::kExp}, {Op::kAdd}}));
}

TEST(Fuse, KernelsOnBothSidesOfAMatmulStayApart) {
  EXPECT_EQ(
      writes_of("%x = input f32[8, 8] %e = exp %x %m = matmul %e, %x %y = add %m, %e return %y"),
      (Writes{{Op::kExp}, {Op::kMatmul}, {Op::kAdd}}));
}

TEST(Fuse, ALargeValueIsComputedAgainAfterAMatmulByAKernelThatHasItsOperand) {
  const auto writes = [](const std::string& rows, const std::string& last_operand) {
    return writes_of("%x = input f32[" + rows + R"(, 512]
      %w = input f32[512, 512]
      %t = tanh %x
      %g = mul %t, %x
      %m = matmul %g, %w
      %d = mul %m, %t
      %y = add %d, )" +
                     last_operand + " return %y")[0];
  };
  EXPECT_EQ(writes("1024", "%x"), std::vector{Op::kMul});
  EXPECT_EQ(writes("1024", "%m"), (std::vector{Op::kTanh, Op::kMul}));
  EXPECT_EQ(writes("16", "%x"), (std::vector{Op::kTanh, Op::kMul}));
}

TEST(Fuse, AStepThatFreesALargeValueGoesFirst) {
  EXPECT_EQ(writes_of(R"(
    %x = input f32[512, 512]
    %m = matmul %x, %x
    %e = exp %x
    %s = sum %m, [1]
    return %e, %s)"),
            (Writes{{Op::kMatmul}, {Op::kSum}, {Op::kExp}}));
}

}  // namespace
}  // namespace weft
