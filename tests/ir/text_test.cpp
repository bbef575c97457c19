#include "ir/graph/builder.h"
#include "tests/support/errors.h"
#include "tests/support/ir.h"

namespace weft {
namespace {

// This is also version 1, which every later release must read.
TEST(GraphText, PrintsWhatItParsed) {
  constexpr auto kText = R"(version 1
symbol s0 = 4
%0 = input f32[s0, 8], donated @ name "é\"\\\x0a#" op "ones" scope "a/b" file "/m.py" line 3 gradient
%1 = input i64[s0, 8]
%2 = scalar f32[s0, 8], 0.1
%3 = constant f32[s0, 2], -inf
%4 = mul %0, %2 : f32[s0, 8]
%5 = permute %4, [1, 0] : f32[8, s0]
%6 = matmul %4, %5 : f32[s0, s0]
%7 = sum %6, [1] : f32[s0, 1]
%8 = expand %7, [s0, 8] : f32[s0, 8]
%9 = gather %8, %1, [1] : f32[s0, 8]
%10 = update %9, %3, [8, 2], 1 : f32[s0, 8]
%11 = view %10, [s0], [8], 3 : f32[s0]
%12 = cast %11, f64 : f64[s0]
%13 = reshape %10, [8*s0] : f32[8*s0]
%14 = scatter_max %4, %1, %0, [1] : f32[s0, 8]
%15 = cumsum %14, [0] : f32[s0, 8]
%16 = largest %15, [s0, 3] : i64[s0, 3]
%17 = constant bf16[], 0.5
%18 = view %13, [8], [-1], 7 : f32[8]
%19 = reshape %10, [s0, 1, 2, 4] : f32[s0, 1, 2, 4]
%20 = conv_weight %19, %19, [4, 3, 4, 1, 2, -1] : f32[1, 2, 2, 3]
%21 = patches %19, [2, 1, 2, 1, 1, 0], [4, 3, 2, 2, 1, 1] : f32[s0, 3, 4]
return %12, %16
)";
  EXPECT_EQ(to_string(parse_graph(kText)), kText);
}

TEST(GraphText, NamesCommentsAndLineEndsAreFree) {
  EXPECT_THAT(
      parse_graph("# doubled\r\n%x = input f32[2]\r\n\r\n\t%y = add %x, %x # sum\r\nreturn %y"),
      MatchesIr("%0 = input f32[2] %1 = add %0, %0 return %1"));
}

TEST(GraphText, AMistakeIsReportedWithItsPlace) {
  EXPECT_ERROR(parse_graph("%x = input f32[2]\n%y = exp %z\nreturn %y"),
               "text:2:10: '%z' is not defined\n%y = exp %z\n         ^");
  EXPECT_ERROR(parse_graph("%x = input i64[2]\n%y = exp %x\nreturn %y"), "not defined for int64");
  EXPECT_ERROR(parse_graph("%x = input f32[2]\n%y = frob %x\nreturn %y"), "frob");
  EXPECT_ERROR(parse_graph("%x = input f32[2]\n%y = view %x, [2], [1], 1\nreturn"), "outside");
  EXPECT_ERROR(parse_graph("%x = input f32[2]\n%y = neg %x : f32[3]\nreturn"), "not the one");
  EXPECT_ERROR(parse_graph("%x = input f32[2]"), "'return'");
}

TEST(Verifier, RejectsAUseBeforeItsDefinitionAndAWrongType) {
  const Graph good = parse_graph("%x = input f32[2] %y = neg %x return %y");
  Graph cyclic = good;
  cyclic.nodes[1].operands = {1};
  EXPECT_ERROR(verify(cyclic), "before it is defined");
  Graph mistyped = good;
  mistyped.nodes[1].type.dtype = kFloat64;
  EXPECT_ERROR(verify(mistyped), "does not match");
}

constexpr auto kRowSum = R"(kernel(b0: f32, b1: i64, b2: f32)
  parallel i0 < 4
  serial i1 < 8
    %0 = load i64 b1[i0]
    %1 = load f32 b0[i1 + 8*clamp(%0, 5)]
    %2 = scalar f32 a0
    %3 = mul f32 %1, %2
    %4 = sum f32 %3
    store f32 b2[i0], %4
)";

TEST(KernelText, PrintsWhatItParsed) {
  verify(parse_kernel(kRowSum));
  EXPECT_EQ(to_string(parse_kernel(kRowSum)), kRowSum);
}

TEST(KernelText, KeepsAScanAndACombiner) {
  constexpr auto kText = R"(kernel(b0: i32)
  serial i0 < 8
    %0 = iota i64 [i0]
    %1 = cumsum i64 %0
    %2 = cast i32 %0
    accumulate i32 b0[clamp(%1, 30)], %2, maximum
)";
  verify(parse_kernel(kText));
  EXPECT_EQ(to_string(parse_kernel(kText)), kText);
}

TEST(Verifier, RejectsAKernelThatWritesNothingOrReducesOverNothing) {
  Kernel silent = parse_kernel(kRowSum);
  silent.body.pop_back();
  EXPECT_ERROR(verify(silent), "nothing is written");
  Kernel parallel = parse_kernel(kRowSum);
  parallel.loops[1].serial = false;
  EXPECT_ERROR(verify(parallel), "no serial loop");
}

}  // namespace
}  // namespace weft
