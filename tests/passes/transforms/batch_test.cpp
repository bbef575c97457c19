#include "passes/transforms/batch.h"

#include "passes/graph/simplify.h"
#include "tests/support/ir.h"

namespace weft {
namespace {

using testing::HasSubstr;

std::string batched(std::string_view text, const std::vector<bool>& inputs) {
  const Graph graph = batch(parse_graph(text), inputs, 5);
  verify(graph);
  return to_string(simplify(graph));
}

TEST(Batch, TheExamplesAreANewFirstDim) {
  EXPECT_THAT(batch(parse_graph("%x = input f32[3, 4] %y = sum %x, [1] return %y"), {true}, 5),
              MatchesIr("%x = input f32[5, 3, 4] %y = sum %x, [2] return %y"));
}

TEST(Batch, WhatTheExamplesShareIsComputedOnce) {
  EXPECT_THAT(batched("%x = input f32[4] %w = input f32[4] %e = exp %w %y = mul %x, %e return %y",
                      {true, false}),
              HasSubstr("exp %1 : f32[4]"));
}

TEST(Batch, AProductWithASharedMatrixIsOneProduct) {
  constexpr auto kText = "%a = input f32[2, 3] %b = input f32[3, 4] %y = matmul %a, %b return %y";
  EXPECT_THAT(batched(kText, {true, false}), HasSubstr(": f32[10, 4]"));
  EXPECT_THAT(batched(kText, {false, true}), HasSubstr(": f32[20, 2]"));
  EXPECT_THAT(batched(kText, {true, true}), HasSubstr("matmul %0, %1 : f32[5, 2, 4]"));
}

TEST(Batch, ASharedTableIsNotRepeated) {
  EXPECT_THAT(batched("%t = input f32[100] %i = input i64[2] %y = gather %t, %i, [0] return %y",
                      {false, true}),
              testing::ContainsRegex("gather %0, %[0-9]+, \\[0\\] : f32\\[10\\]"));
}

}  // namespace
}  // namespace weft
