#include "tests/support/listings.h"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

namespace weft {

std::vector<Tensor> results_of_many_steps() {
  const Tensor weight = sample({40, 40});
  Tensor x = sample({40, 40});
  for (int layer = 0; layer < 3; ++layer) x = x.matmul(weight).tan().softmax(1);
  return {x.argsort(), x.to(kInt16).argsort(), x.t().argsort(), sample({9}).to(kFloat16) * 3};
}

void expect_comments_to_name_functions(const std::string& text, const std::string& before,
                                       const std::string& after) {
  std::set<std::string> names;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line) && line.find(" step ") <= 2;) {
    const std::string name = line.substr(line.rfind(' ') + 1);
    if (!name.starts_with("weft_")) continue;
    EXPECT_TRUE(names.insert(name).second) << name;
    EXPECT_NE(text.find(fmt::format("{}{}{}", before, name, after)), std::string::npos) << name;
  }
  EXPECT_GE(names.size(), 4) << text;
}

testing::AssertionResult tool_accepts(const std::string& command, const std::string& suffix,
                                      const std::string& text) {
  const std::string stem = fmt::format("{}weft_listing_{}", testing::TempDir(), getpid());
  std::ofstream(stem + suffix) << text;
  const int status =
      std::system(fmt::format("{0} '{1}{2}' -o '{1}.out'", command, stem, suffix).c_str());
  for (const std::string& path : {stem + suffix, stem + ".out"}) std::filesystem::remove(path);
  if (status == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << command << " refuses:\n" << text;
}

}  // namespace weft
