// Each code stage of `dump` is one unit, which that stage's own tool accepts.
#include <gmock/gmock.h>

#include "tests/support/listings.h"

namespace weft {
namespace {

using testing::HasSubstr;

TEST(Listings, LlvmIrIsOneModule) {
  const std::string text = dump(results_of_many_steps(), Stage::kLlvm);
  EXPECT_THAT(text, HasSubstr("sort, a routine of the runtime"));
  expect_comments_to_name_functions(text, "define void @", "(");
  EXPECT_TRUE(tool_accepts(WEFT_LLVM_TOOLS "/llc", ".ll", text));
}

TEST(Listings, AssemblyIsOneFile) {
  const std::string text = dump(results_of_many_steps(), Stage::kAsm);
  expect_comments_to_name_functions(text, "\n", ":");
  EXPECT_TRUE(tool_accepts(WEFT_LLVM_TOOLS "/llvm-mc -filetype=obj", ".s", text));
}

}  // namespace
}  // namespace weft
