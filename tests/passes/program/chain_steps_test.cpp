#include "passes/pipeline.h"
#include "support/check.h"
#include "tests/support/ir.h"

namespace weft {
namespace {

Program program_of(std::string_view text) { return build_program(parse_graph(text)); }

int64_t private_buffers(const Program& program) {
  return std::ranges::count_if(program.buffers, &BufferDef::is_private);
}

Program attention(int length, int softmax_dim, std::string_view results) {
  return program_of(fmt::format(R"(
    %q = input f32[8, {0}, 32]
    %k = input f32[8, 32, {0}]
    %s = matmul %q, %k
    %p = softmax %s, [{1}]
    %y = matmul %p, %q
    return {2})",
                                length, softmax_dim, results));
}

TEST(ChainSteps, AttentionKeepsItsScoresOutOfMemory) {
  const Program program = attention(512, 2, "%y");
  ASSERT_EQ(program.chains.size(), 1);
  EXPECT_EQ(program.chains[0].rows.hint(), 8 * 512);
  EXPECT_EQ(private_buffers(program), 2);
  EXPECT_TRUE(std::ranges::all_of(program.steps, [](const Step& step) { return step.chain == 0; }));
}

TEST(ChainSteps, AResultIsNeverPrivate) {
  EXPECT_EQ(private_buffers(attention(512, 2, "%y, %p")), 1);
}

TEST(ChainSteps, AReductionAcrossRowsEndsAChain) {
  const Program program = attention(512, 1, "%y");
  EXPECT_TRUE(!program.steps.back().chain || program.steps.back().chain != program.steps[0].chain);
}

TEST(ChainSteps, WhatFitsInCacheIsLeftAlone) { EXPECT_TRUE(attention(64, 2, "%y").chains.empty()); }

TEST(ChainSteps, OnlyAReaderOfTheSamePlaceIsAnEpilogue) {
  const auto epilogues = [](std::string_view order) {
    return program_of(fmt::format("%x = input f32[64, 64] %m = matmul %x, %x %v = permute %m, {} "
                                  "%y = tanh %v return %y",
                                  order))
        .chains.size();
  };
  EXPECT_EQ(epilogues("[0, 1]"), 1);
  EXPECT_EQ(epilogues("[1, 0]"), 0);
}

}  // namespace
}  // namespace weft
