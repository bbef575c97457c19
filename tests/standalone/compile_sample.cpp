// Writes the object code and the scheduled program that run_sample.cpp runs.
#include <cstdio>
#include <fstream>

#include "codegen/cpu/compiler.h"
#include "ir/text/graph_text.h"
#include "passes/pipeline.h"
#include "passes/program/data_checks.h"

namespace {

// It has a symbol, a scalar, kernels that call SLEEF and libm, each kind of routine, and a data
// check.
constexpr const char* kGraph = R"(
  symbol s0 = 40
  %x = input f32[s0, 32]
  %w = input f32[32, 32]
  %witness = input i64[1]
  %scale = scalar f32[s0, 32], 1
  %safe = checked %x, %witness
  %product = matmul %safe, %w
  %scaled = mul %product, %scale
  %angle = atan %scaled
  %y = sinh %angle
  %order = largest %y, [s0, 1]
  %factors = qr %w
  %r = result %factors, 1
  return %y, %order, %r)";

}  // namespace

int main(int argc, char** argv) try {
  using namespace weft;
  WEFT_CHECK(argc == 3, "usage: weft_compile_sample OBJECT PROGRAM");
  Graph graph = parse_graph(kGraph);
  std::vector<DataCheck> checks = expose_data_checks(graph);
  CpuProgram program = schedule_program(build_program(graph), host_target());
  program.scheduled.checks = std::move(checks);
  std::ofstream(argv[1]) << compile_with_table(program.functions, host_target(),
                                               "sample_functions");
  std::ofstream(argv[2]) << to_bytes(program.scheduled);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
