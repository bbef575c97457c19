#include "passes/write_pieces.h"

#include "passes/pipeline.h"
#include "tests/support/ir.h"

namespace weft {
namespace {

// How many elements the kernels of the graph store, all told.
int64_t elements_written(std::string_view text) {
  int64_t count = 0;
  for (const Step& step : build_program(parse_graph(text)).steps) {
    const auto& kernel = std::get<Kernel>(step.work);
    count +=
        kernel.iteration_count().hint() * std::ranges::count_if(kernel.body, &Instruction::writes);
  }
  return count;
}

TEST(WritePieces, PaddingIsWrittenOnlyAroundItsContents) {
  EXPECT_EQ(elements_written(R"(
    %x = input f32[254, 254]
    %z = constant f32[256, 256], 0
    %y = update %z, %x, [256, 1], 257
    return %y)"),
            256 * 256);
}

TEST(WritePieces, AStencilWritesEachElementOnce) {
  EXPECT_EQ(elements_written(R"(
    %u = input f32[256, 256], donated
    %a = view %u, [254, 254], [256, 1], 1
    %b = view %u, [254, 254], [256, 1], 513
    %s = add %a, %b
    %y = update %u, %s, [256, 1], 257
    return %y)"),
            256 * 256);
}

TEST(WritePieces, AReaderOfACatReadsThePiecesWhereTheyLie) {
  EXPECT_EQ(elements_written(R"(
    %a = input f32[256, 100]
    %b = input f32[256, 156]
    %c = cat %a, %b, [1]
    %y = exp %c
    return %y)"),
            256 * 256);
}

TEST(WritePieces, LeavesAnUpdateThatCanHappenInPlace) {
  constexpr auto kText = R"(
    %u = input f32[256, 256], donated
    %v = input f32[254, 254]
    %y = update %u, %v, [256, 1], 257
    return %y)";
  EXPECT_THAT(write_pieces(parse_graph(kText)), MatchesIr(kText));
}

}  // namespace
}  // namespace weft
