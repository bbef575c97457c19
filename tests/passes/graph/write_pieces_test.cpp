#include "passes/graph/write_pieces.h"

#include "passes/pipeline.h"
#include "support/check.h"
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

// The last step happens in the input's memory, whose border is already there.
TEST(WritePieces, EachStepOfAStencilWritesEachElementOnce) {
  std::string text = "%u0 = input f32[256, 256], donated";
  for (int step = 0; step < 3; ++step) {
    text += fmt::format(R"(
      %a{0} = view %u{0}, [254, 254], [256, 1], 1
      %b{0} = view %u{0}, [254, 254], [256, 1], 513
      %s{0} = add %a{0}, %b{0}
      %u{1} = update %u{0}, %s{0}, [256, 1], 257)",
                        step, step + 1);
  }
  EXPECT_EQ(elements_written(text + " return %u3"), 2 * 256 * 256 + 254 * 254);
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
