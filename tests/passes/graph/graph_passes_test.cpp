#include "passes/graph/decompose.h"
#include "passes/graph/merge_duplicates.h"
#include "passes/graph/remove_copies.h"
#include "passes/graph/remove_dead_code.h"
#include "passes/graph/separate_outputs.h"
#include "passes/graph/simplify.h"
#include "passes/graph/widen_halves.h"
#include "tests/support/ir.h"

namespace weft {
namespace {

TEST(RemoveCopies, AReaderIndexesTheViewDirectly) {
  EXPECT_THAT(remove_copies(parse_graph(R"(
    %x = input f32[4, 8]
    %t = permute %x, [1, 0]
    %c = contiguous %t
    %y = exp %c
    return %y)")),
              MatchesIr("%x = input f32[4, 8] %t = permute %x, [1, 0] %y = exp %t return %y"));
}

TEST(RemoveCopies, KeepsACopyThatIsReturned) {
  constexpr auto kIr = "%x = input f32[4] %v = expand %x, [2, 4] %c = contiguous %v return %c";
  EXPECT_THAT(remove_copies(parse_graph(kIr)), MatchesIr(kIr));
}

TEST(RemoveDeadCode, DropsUnusedWorkButKeepsInputs) {
  EXPECT_THAT(remove_dead_code(parse_graph(
                  "%x = input f32[4] %y = input f32[4] %a = exp %x %b = neg %y return %b")),
              MatchesIr("%x = input f32[4] %y = input f32[4] %b = neg %y return %b"));
}

TEST(MergeDuplicates, EqualChainsBecomeOne) {
  EXPECT_THAT(merge_duplicates(parse_graph(R"(
    %x = input f32[4]
    %a = exp %x
    %b = exp %x
    %c = neg %a
    %d = neg %b
    %y = add %c, %d
    return %y)")),
              MatchesIr("%x = input f32[4] %a = exp %x %c = neg %a %y = add %c, %c return %y"));
}

TEST(MergeDuplicates, ScalarsAndDifferentViewsStayApart) {
  constexpr auto kIr = R"(
    %x = input f32[4]
    %s = scalar f32[2], 1
    %t = scalar f32[2], 1
    %a = view %x, [2], [1], 0
    %b = view %x, [2], [2], 0
    return %s, %t, %a, %b)";
  EXPECT_THAT(merge_duplicates(parse_graph(kIr)), MatchesIr(kIr));
}

TEST(Simplify, FoldsExactOpsButNotMathsFunctions) {
  EXPECT_THAT(
      simplify(parse_graph("%a = constant f32[4], 3 %b = mul %a, %a %c = exp %b return %c")),
      MatchesIr("%b = constant f32[4], 9 %c = exp %b return %c"));
}

TEST(Simplify, DropsTimesOneButNotPlusZeroOrTimesZero) {
  EXPECT_THAT(simplify(parse_graph(R"(
    %x = input f32[4]
    %zero = constant f32[4], 0
    %one = constant f32[4], 1
    %a = mul %x, %one
    %b = add %a, %zero
    %c = mul %b, %zero
    return %c)")),
              MatchesIr(R"(
    %x = input f32[4]
    %zero = constant f32[4], 0
    %b = add %x, %zero
    %c = mul %b, %zero
    return %c)"));
}

TEST(Simplify, TwoTransposesCancel) {
  EXPECT_THAT(simplify(parse_graph(R"(
    %x = input f32[4, 8]
    %a = permute %x, [1, 0]
    %b = permute %a, [1, 0]
    %y = neg %b
    return %y)")),
              MatchesIr("%x = input f32[4, 8] %y = neg %x return %y"));
}

TEST(Simplify, ReadingBackAWriteGivesWhatWasWritten) {
  EXPECT_THAT(simplify(parse_graph(R"(
    %x = input f32[8]
    %v = input f32[2]
    %u = update %x, %v, [1], 3
    %r = view %u, [2], [1], 3
    return %r)")),
              MatchesIr("%x = input f32[8] %v = input f32[2] return %v"));
}

TEST(Simplify, ReadsPastAWriteBesideItButNotOneThatOverlaps) {
  const auto with_second_write_at = [](const std::string& offset) {
    return simplify(parse_graph(
        "%x = input f32[8] %v = input f32[3] %w = input f32[3] %a = update %x, %v, [2], 0 "
        "%b = update %a, %w, [2], " +
        offset + " %r = view %b, [3], [2], 0 return %r"));
  };
  EXPECT_THAT(with_second_write_at("1"),
              MatchesIr("%x = input f32[8] %v = input f32[3] %w = input f32[3] return %v"));
  EXPECT_THAT(to_string(with_second_write_at("2")), testing::HasSubstr("view"));
}

TEST(WidenHalves, ArithmeticRoundsOnceAndMovesStayNarrow) {
  EXPECT_THAT(widen_halves(parse_graph(
                  "%x = input f16[2, 4] %t = permute %x, [1, 0] %y = sigmoid %t return %y")),
              MatchesIr(R"(
    %x = input f16[2, 4]
    %t = permute %x, [1, 0]
    %wide = cast %t, f32
    %s = sigmoid %wide
    %y = cast %s, f16
    return %y)"));
}

TEST(Simplify, AReductionOverNothingIsItsStartingValue) {
  EXPECT_THAT(simplify(parse_graph("%x = input f32[3, 0] %p = prod %x, [1] return %p")),
              MatchesIr("%x = input f32[3, 0] %p = constant f32[3, 1], 1 return %p"));
}

TEST(Decompose, CatWritesEachPieceIntoPlace) {
  EXPECT_THAT(decompose(parse_graph(
                  "%a = input f32[2, 3] %b = input f32[2, 1] %c = cat %a, %b, [1] return %c")),
              MatchesIr(R"(
    %a = input f32[2, 3]
    %b = input f32[2, 1]
    %e = empty f32[2, 4]
    %f = update %e, %a, [4, 1], 0
    %g = update %f, %b, [4, 1], 3
    return %g)"));
}

TEST(Decompose, OnlyAProductOfFloatMatricesStaysAMatmul) {
  const auto decomposed = [](const std::string& a, const std::string& b) {
    return to_string(decompose(
        parse_graph("%a = input " + a + " %b = input " + b + " %c = matmul %a, %b return %c")));
  };
  EXPECT_THAT(decomposed("f32[2, 3]", "f32[3, 4]"), testing::HasSubstr("matmul"));
  EXPECT_THAT(decomposed("f32[2, 3]", "f32[3, 1]"), testing::HasSubstr("dot"));
  EXPECT_THAT(decomposed("i64[2, 3]", "i64[3, 4]"), testing::HasSubstr("sum"));
}

TEST(SeparateOutputs, CopiesAnInputButNotAFreshResult) {
  EXPECT_THAT(separate_outputs(parse_graph(
                  "%x = input f32[2, 4] %s = sum %x, [1] %c = contiguous %s return %x, %c")),
              MatchesIr("%x = input f32[2, 4] %s = sum %x, [1] %c = contiguous %x return %c, %s"));
}

}  // namespace
}  // namespace weft
