// Schedules and emits for processors that the host may not be, and has LLVM's `llc` compile that.
#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "codegen/cpu/compiler.h"
#include "ir/text/graph_text.h"
#include "passes/pipeline.h"
#include "support/check.h"

namespace weft {
namespace {

using testing::ContainsRegex;
using testing::Not;

struct Processor {
  const char* name;
  CpuTarget target;
  const char* flags;
  const char* multiply_add;  // On whole vectors.
  const char* dot_feature;
  const char* byte_dot;
};

void PrintTo(const Processor& processor, std::ostream* out) { *out << processor.name; }

class OtherTargets : public testing::TestWithParam<Processor> {
 protected:
  static std::string assemble(const std::string& module) {
    const std::string stem = fmt::format("{}weft_llc_{}", testing::TempDir(), getpid());
    std::ofstream(stem + ".ll") << module;
    const std::string command =
        fmt::format("'{0}' {1} '{2}.ll' -o '{2}.s'", WEFT_LLC, GetParam().flags, stem);
    EXPECT_EQ(std::system(command.c_str()), 0) << module;
    std::ostringstream text;
    text << std::ifstream(stem + ".s").rdbuf();
    for (const char* suffix : {".ll", ".s"}) std::filesystem::remove(stem + suffix);
    return text.str();
  }

  static std::string assembly_of(std::string_view graph) {
    const Program program = build_program(parse_graph(graph));
    const Step& step = program.steps.back().call() ? program.steps.back() : program.steps.at(0);
    CpuTarget target = host_target();
    target.vector_bytes = GetParam().target.vector_bytes;
    target.vector_registers = GetParam().target.vector_registers;
    target.features = GetParam().dot_feature;
    const std::array functions{functions_of(program, step, target).at(0)};
    return assemble(list_functions(functions, target, Listing::kLlvm).text);
  }
};

TEST_P(OtherTargets, KernelsUseWholeVectors) {
  for (const char* graph :
       {"%x = input f32[4099, 2051] %y = tanh %x return %y",
        "%x = input f32[300, 777] %y = softmax %x, [1] return %y",
        "%x = input f32[300, 77] %y = softmax %x, [0] return %y",
        "%x = input f32[301, 203] %t = permute %x, [1, 0] %y = exp %t return %y",
        "%x = input f32[1001, 3] %t = permute %x, [1, 0] %y = erf %t return %y",
        "symbol s0 = 100 %x = input f32[s0] %y = log %x return %y"}) {
    EXPECT_THAT(assembly_of(graph), ContainsRegex(GetParam().multiply_add)) << graph;
  }
}

// A scan along the only dim has one lane.
TEST_P(OtherTargets, ConvertHalvesOneAtATime) {
  EXPECT_THAT(assembly_of("%x = input f16[9] %y = cumsum %x, [0] return %y"),
              ContainsRegex("vcvtph2ps|fcvt\ts[0-9]+, h"));
}

TEST_P(OtherTargets, AMatmulTileFitsTheRegisters) {
  const std::string text = assembly_of("%x = input f32[512, 512] %y = matmul %x, %x return %y");
  const size_t first = text.find("Inner Loop Header");
  ASSERT_NE(first, std::string::npos) << text;
  const size_t branch = std::min(text.find("\n\tj", first), text.find("\n\tb.", first));
  const std::string inner_loop = text.substr(first, branch - first);
  EXPECT_THAT(inner_loop, ContainsRegex(GetParam().multiply_add));
  EXPECT_THAT(inner_loop, Not(ContainsRegex("Spill|Reload")));
}

TEST_P(OtherTargets, BytesUseTheDotProductInstruction) {
  const std::string text =
      assembly_of("%x = input i8[512, 512] %w = cast %x, i32 %y = matmul %w, %w return %y");
  EXPECT_THAT(text, ContainsRegex(GetParam().byte_dot));
}

INSTANTIATE_TEST_SUITE_P(, OtherTargets,
                         testing::Values(Processor{"avx2",
                                                   {32, 16},
                                                   "-mtriple=x86_64-linux-gnu -mcpu=znver3",
                                                   "vfmadd[0-9]+ps[^\n]*ymm",
                                                   "",
                                                   "vpmaddwd[^\n]*ymm"},
                                         Processor{"avxvnni",
                                                   {32, 16},
                                                   "-mtriple=x86_64-linux-gnu -mcpu=alderlake",
                                                   "vfmadd[0-9]+ps[^\n]*ymm",
                                                   "+avxvnni",
                                                   "vpdpbusd[^\n]*ymm"},
                                         Processor{"avx512",
                                                   {64, 32},
                                                   "-mtriple=x86_64-linux-gnu -mcpu=icelake-server",
                                                   "vfmadd[0-9]+ps[^\n]*zmm",
                                                   "+avx512vnni",
                                                   "vpdpbusd[^\n]*zmm"},
                                         Processor{"neon",
                                                   {16, 32},
                                                   "-mtriple=aarch64-linux-gnu -mcpu=neoverse-n1",
                                                   "fmla\tv[0-9]+\\.4s",
                                                   "+dotprod",
                                                   "sdot\tv[0-9]+\\.4s"}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace weft
