#include "passes/pipeline.h"
#include "tests/support/ir.h"

namespace weft {
namespace {

Program program_of(std::string_view text) { return build_program(parse_graph(text)); }

int64_t new_buffers(const Program& program) {
  int64_t count = 0;
  for (int id = 0; id < std::ssize(program.buffers); ++id) {
    if (!program.buffers[id].input && program.buffers[id].allocation == id) ++count;
  }
  return count;
}

TEST(Lower, ContiguousDimsCollapseIntoOneLoop) {
  const Program program = program_of("%x = input f32[4, 8, 2] %y = exp %x return %y");
  EXPECT_THAT(std::get<Kernel>(program.steps.at(0).work), MatchesKernel(R"(
    kernel(b0: f32, b1: f32)
      parallel i0 < 64
        %0 = load f32 b0[i0]
        %1 = exp f32 %0
        store f32 b1[i0], %1)"));
}

TEST(Lower, ATransposeSplitsTheLoopAndLeavesNoDivision) {
  const Program program =
      program_of("%x = input f32[4, 8] %t = permute %x, [1, 0] %y = neg %t return %y");
  EXPECT_THAT(std::get<Kernel>(program.steps.at(0).work), MatchesKernel(R"(
    kernel(b0: f32, b1: f32)
      parallel i0 < 8
      parallel i1 < 4
        %0 = load f32 b0[i0 + 8*i1]
        %1 = neg f32 %0
        store f32 b1[4*i0 + i1], %1)"));
}

TEST(Lower, AMatmulReadsATransposeThroughItsStrides) {
  const Program program =
      program_of("%x = input f32[4, 8] %t = permute %x, [1, 0] %y = matmul %x, %t return %y");
  ASSERT_EQ(program.steps.size(), 1);
  EXPECT_EQ(to_string(program.steps[0].matmul().value().b_strides), "[1, 8]");
}

TEST(Lower, OnlyEqualPiecesOfACatShareAKernel) {
  const auto steps_for = [](const std::string& second) {
    return program_of("%a = input f32[4, 8] %b = input " + second +
                      " %c = cat %a, %b, [1] return %c")
        .steps.size();
  };
  EXPECT_EQ(steps_for("f32[4, 8]"), 1);
  EXPECT_EQ(steps_for("f32[4, 5]"), 2);
}

TEST(Lower, ALongScanStaysWhole) {
  EXPECT_EQ(
      program_of("%x = input f32[1000000] %s = cumsum %x, [0] %y = neg %s return %y").steps.size(),
      1);
}

TEST(Lower, ALongReductionIsSharedOutInEqualPiecesIfItCanBe) {
  for (const std::string length : {"1000000", "1000003"}) {
    const Program program = program_of("%x = input f32[" + length + "] %s = sum %x, [0] return %s");
    ASSERT_EQ(program.steps.size(), 2);
    const auto& pieces = std::get<Kernel>(program.steps[0].work);
    EXPECT_FALSE(pieces.loops[0].serial);
    EXPECT_EQ(pieces.split_loop.has_value(), length == "1000003");
  }
}

TEST(PlanMemory, OnlyADonatedInputIsOverwritten) {
  EXPECT_EQ(new_buffers(program_of("%x = input f32[64], donated %y = exp %x return %y")), 0);
  EXPECT_EQ(new_buffers(program_of("%x = input f32[64] %y = exp %x return %y")), 1);
}

TEST(PlanMemory, ATransposeCannotOverwriteItsSource) {
  EXPECT_EQ(new_buffers(program_of(
                "%x = input f32[8, 8], donated %t = permute %x, [1, 0] %y = neg %t return %y")),
            1);
}

TEST(PlanMemory, WritingASliceCostsTheSliceUnlessTheOldValueIsNeeded) {
  constexpr auto kUpdate = " %v = input f32[4] %y = update %x, %v, [1], 8 return %y";
  const Program in_place = program_of(std::string("%x = input f32[4096], donated") + kUpdate);
  ASSERT_EQ(in_place.steps.size(), 1);
  EXPECT_EQ(std::get<Kernel>(in_place.steps[0].work).iteration_count().hint(), 4);
  EXPECT_EQ(new_buffers(in_place), 0);
  EXPECT_EQ(program_of(std::string("%x = input f32[4096]") + kUpdate).steps.size(), 2);
}

TEST(PlanMemory, AChainOfMatmulsAlternatesBetweenTwoBuffers) {
  EXPECT_EQ(new_buffers(program_of(R"(
    %w = input f32[8, 8]
    %a = matmul %w, %w
    %b = matmul %a, %w
    %c = matmul %b, %w
    %d = matmul %c, %w
    return %d)")),
            2);
}

}  // namespace
}  // namespace weft
