// The real NVRTC compiles what weft generates. It needs no GPU.
#include "codegen/cuda/nvrtc.h"

#include <gmock/gmock.h>

#include <numeric>

#include "codegen/cuda/kernel_source.h"
#include "codegen/cuda/routine_sources.h"
#include "codegen/cuda/schedule_program.h"
#include "codegen/cuda/sort_source.h"
#include "ir/text/graph_text.h"
#include "passes/pipeline.h"
#include "tests/support/listings.h"

namespace weft::cuda {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

struct CompiledStep {
  int64_t iterations;
  Compiled code;
};

std::vector<CompiledStep> compile_graph(const std::string& graph, int architecture) {
  std::vector<CompiledStep> kernels;
  for (const Step& step : build_program(parse_graph(graph), kCUDA).steps) {
    if (const Kernel* kernel = step.kernel())
      kernels.push_back(
          {kernel->iteration_count().hint(),
           compile_source(write_kernel(*kernel, choose_schedule(step)).text, architecture)});
  }
  return kernels;
}

// Every element-wise op that takes the dtype, and a cast to each other, side by side in one kernel.
std::string every_op_on(ScalarType dtype) {
  std::string body = fmt::format(
      "%0 = load {0} b0[i0] %1 = load {0} b0[i0 + 1] %2 = load bool b1[i0]", ir_name(dtype));
  std::string buffers = fmt::format("b0: {}, b1: bool", ir_name(dtype));
  std::string stores;
  int count = 2;
  const auto add = [&](const OpDef& def, ScalarType result, std::string_view operands) {
    body += fmt::format(" %{} = {} {} {}", ++count, def.name, ir_name(result), operands);
    buffers += fmt::format(", b{}: {}", count - 1, ir_name(result));
    stores += fmt::format(" store {} b{}[i0], %{}", ir_name(result), count - 1, count);
  };
  for (const DtypeDef& other : kDtypes) {
    if (!other.ir_name.empty()) add(op_def(Op::kCast), other.dtype, "%0");
  }
  add(op_def(Op::kWhere), dtype, "%2, %0, %1");
  for (const OpDef& def : kOpTable) {
    if (def.kind == OpKind::kElementwise && def.arity < 3 && def.op != Op::kCast &&
        accepts(def.domain, dtype) && dtype == widened(dtype))
      add(def, is_comparison(def.op) ? kBool : dtype, def.arity == 1 ? "%0" : "%0, %1");
  }
  return fmt::format("kernel({}) parallel i0 < 1000 {}{}", buffers, body, stores);
}

class Nvrtc : public testing::TestWithParam<int> {};

TEST_P(Nvrtc, CompilesEveryElementwiseOpOnEveryDtype) {
  for (const DtypeDef& def : kDtypes) {
    if (def.ir_name.empty()) continue;
    const Kernel kernel = parse_kernel(every_op_on(def.dtype));
    EXPECT_THAT(compile_source(write_kernel(kernel, {.row_loops = {0}}).text, GetParam()).cubin,
                testing::StartsWith("\177ELF"));
  }
}

TEST_P(Nvrtc, CompilesFoldsScattersAndSorts) {
  for (const char* dtype : {"u8", "i16", "i64", "f32", "f64"}) {
    EXPECT_THAT(compile_graph(fmt::format(R"(
      symbol s0 = 3000
      %x = input {}[50, s0]
      %i = input i64[50, s0]
      %a = cumsum %x, [1]
      %b = amax %a, [0]
      %c = scatter_add %x, %i, %a, [1]
      %d = scatter_mul %c, %i, %x, [0]
      %e = scatter %d, %i, %a, [1]
      %f = prod %e, [0, 1]
      return %b, %f)",
                                          dtype),
                              GetParam()),
                Not(testing::IsEmpty()));
  }
  for (const ScalarType dtype : {kBool, kInt16, kFloat32, kFloat64})
    EXPECT_THAT(compile_source(sort_source(dtype), GetParam()).log,
                HasSubstr("0 bytes spill stores"));
}

// The cases of bench/fused_vs_eager.cpp and bench/peers/workloads.py that are bound by memory.
std::vector<std::pair<const char*, std::vector<Tensor>>> benchmark_cases() {
  const auto input = [](IntArrayRef sizes) {
    Tensor zeros = empty(sizes);
    eval(zeros);
    return zeros;
  };
  const Tensor x = input({2048, 2048});
  const Tensor y = input({2048, 2048});
  const Tensor row = input({2048});
  const Tensor h = x + row;
  const Tensor centred = x + y - (x + y).mean(-1, true);
  const Tensor mean = x * 0.9 + y * 0.1;
  const Tensor heads = x.view({32, 8, 256, 64});
  const Tensor first = heads.narrow(3, 0, 32);
  const Tensor second = heads.narrow(3, 32, 32);
  const Tensor angles = input({256, 32});
  const Tensor columns = input({8192, 500});
  const Tensor deviations = columns - columns.mean(0, true);
  const Tensor offsets = input({16384, 1, 16}) - input({1, 64, 16});
  const std::vector<Tensor> leaves{input({2048, 2048}).requires_grad_(),
                                   input({2048}).requires_grad_(), input({2048}).requires_grad_()};
  const Tensor moved = leaves[0] - leaves[0].mean(-1, true);
  const Tensor normal =
      moved * ((moved * moved).mean(-1, true) + 1e-5).rsqrt() * leaves[1] + leaves[2];
  return {{"transpose", {x.t().contiguous() * 2 + y}},
          {"columns", {deviations / (deviations * deviations).mean(0, true).sqrt()}},
          {"nearest", {(offsets * offsets).sum(-1).amin(1)}},
          {"backward", autograd::grad({(normal * normal.tanh()).mean()}, leaves)},
          {"gelu", {0.5 * h * (1 + (0.7978845608 * (h + 0.044715 * h * h * h)).tanh())}},
          {"broadcast", {where(h * input({2048, 1}) > 0, h * h + 1, 1 - 0.1 * h) - x}},
          {"pricing", {((x / y).log() / y.sqrt()).erf() * (-y).exp()}},
          {"softmax", {where(row > -1, x * 0.125, -1e9).softmax(-1)}},
          {"layer_norm", {centred * ((centred * centred).mean(-1, true) + 1e-5).rsqrt() * row}},
          {"sum", {(x * y).sum()}},
          {"merge_heads", {heads.transpose(1, 2).reshape({2048, 2048}) + y}},
          {"rotary", {cat({first * angles - second, first + second * angles}, -1)}},
          {"adam", {mean, y - 0.001 * mean / (x.sqrt() + 1e-8)}},
          {"halves", {x.to(kBFloat16).view({-1}) * 2}}};
}

TEST_P(Nvrtc, TheBenchmarksKernelsLoadVectorsAndSpillNothing) {
  for (const auto& [name, results] : benchmark_cases()) {
    SCOPED_TRACE(name);
    for (const auto& [iterations, kernel] : compile_graph(dump(results), GetParam())) {
      // What is left of a split reduction is too little to fill the GPU with vectors.
      if (iterations >= 1 << 20) {
        EXPECT_THAT(kernel.ptx, ContainsRegex(R"(ld\.global(\.nc)?\.v4\.[fbu]32)"));
      }
      EXPECT_THAT(kernel.log,
                  HasSubstr(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads"));
    }
  }
}

// Whatever a training step launches: shared launches, attention's softmax and split scans too.
TEST_P(Nvrtc, WholeModelsSpillNothing) {
  for (const ScalarType dtype : {kFloat32, kBFloat16}) {
    std::vector<Tensor> weights;
    const auto weight = [&](IntArrayRef sizes) {
      return weights.emplace_back(sample(sizes, dtype).requires_grad_());
    };
    const Tensor words = embedding(weight({512, 128}), randint(512, {4, 512}));
    const Tensor normal = layer_norm(words, {128}, weight({128}), weight({128}));
    const Tensor heads =
        linear(normal, weight({128, 128}), weight({128})).view({4, 512, 2, 64}).transpose(1, 2);
    const Tensor mixed = scaled_dot_product_attention(heads, heads, heads, {}, 0, true)
                             .transpose(1, 2)
                             .reshape({2048, 128});
    const Tensor text_loss =
        cross_entropy_loss(linear(gelu(mixed), weight({512, 128})), randint(512, {2048}));
    const Tensor features =
        conv2d(sample({8, 16, 28, 28}, dtype), weight({16, 16, 3, 3}), weight({16}), 1, 1);
    const Tensor pooled = max_pool2d(
        batch_norm(features, weight({16}), weight({16}), {}, {}, true, 0.1, 1e-5, true).relu(), 3,
        2, 1);
    std::vector<Tensor> results = autograd::grad({text_loss + pooled.mean()}, weights);
    for (size_t k = 0; k < weights.size(); ++k)
      results[k] = weights[k].detach() - 0.01 * results[k] / (results[k].abs() + 1e-8);
    for (const int64_t size : {5, 100, 768, 3072, 1 << 20})
      results.push_back(sample({size}, dtype) * 0.9 + 1);
    results.push_back(sample({1 << 20}, dtype).cumsum(0));
    const Program program = build_program(parse_graph(dump(results)), {kCUDA, true});
    const auto sources = schedule_program(program, CudaTarget{GetParam()}).sources;
    EXPECT_THAT(sources, testing::Contains(HasSubstr("void part0(")));
    for (const std::string& source : sources)
      EXPECT_THAT(compile_source(source, GetParam()).log,
                  HasSubstr(" 0 bytes spill stores, 0 bytes spill loads"))
          << source;
  }
}

TEST_P(Nvrtc, CompilesTheKernelOfLinearAlgebra) {
  for (const ScalarType dtype : {kFloat32, kFloat64}) {
    for (const bool is_complex : {false, true})
      EXPECT_THAT(compile_source(matrix_source(dtype, is_complex), GetParam()).log,
                  HasSubstr(" 0 bytes spill stores"));
  }
}

// The gradients of a layer's input and bias, in which the assembler would save one register or two.
TEST_P(Nvrtc, AKernelIsNotSpilledToFitMoreBlocks) {
  const Tensor y = sample({128, 256});
  const Tensor gradient = sample({128, 256}) * (1 - y * y);
  for (const auto& [iterations, kernel] :
       compile_graph(dump({gradient, gradient.sum(0)}), GetParam()))
    EXPECT_THAT(kernel.log, HasSubstr(" 0 bytes spill stores"));
}

// Its loads are off a 16-byte boundary by different amounts, so they stay single.
TEST_P(Nvrtc, AStencilSpillsNothing) {
  const Tensor u = sample({1024, 1024});
  const auto part = [&](int64_t row, int64_t column) {
    return u.narrow(0, row, 1022).narrow(1, column, 1022);
  };
  EXPECT_THAT(compile_graph(dump(part(0, 1) + part(2, 1) + part(1, 0) + part(1, 2)), GetParam())
                  .at(0)
                  .code.log,
              HasSubstr(" 0 bytes stack frame, 0 bytes spill stores"));
}

TEST_P(Nvrtc, ATransposeGoesThroughSharedMemory) {
  const Compiled kernel =
      compile_graph("%x = input f32[500, 300] %t = permute %x, [1, 0] %y = neg %t return %y",
                    GetParam())
          .at(0)
          .code;
  EXPECT_THAT(kernel.ptx, AllOf(HasSubstr("st.shared"), HasSubstr("bar.sync")));
  EXPECT_THAT(kernel.log, HasSubstr(" 0 bytes stack frame"));
}

// The IR calls its ninth counter `i8`, and likewise for the wider types.
TEST_P(Nvrtc, NoCounterHidesAType) {
  for (const int bits : {8, 16, 32}) {
    std::vector<int64_t> reversed(bits + 1);
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    const std::string graph =
        fmt::format("%x = input i{}{} %t = permute %x, {} %y = neg %t return %y", bits,
                    Shape(bits + 1, 2), IntArrayRef(reversed));
    const Program program = build_program(parse_graph(graph), kCUDA);
    ASSERT_GT(std::get<Kernel>(program.steps.at(0).work).loop_count(), bits);
    EXPECT_THAT(compile_graph(graph, GetParam()).at(0).code.cubin, testing::StartsWith("\177ELF"));
  }
}

INSTANTIATE_TEST_SUITE_P(, Nvrtc, testing::Values(80, 90), testing::PrintToStringParamName());

TEST(Listings, CudaIsOneFile) {
  const std::string text = dump(results_of_many_steps(), Stage::kCuda);
  expect_comments_to_name_functions(text, ") ", "(");
  EXPECT_TRUE(tool_accepts(WEFT_NVCC " -w -c", ".cu", text));
}

TEST(Listings, PtxIsOneFile) {
  const std::string text = dump(results_of_many_steps(), Stage::kPtx);
  expect_comments_to_name_functions(text, ".entry ", "(");
  EXPECT_TRUE(tool_accepts(WEFT_NVCC " -cubin -arch=sm_90", ".ptx", text));
}

TEST(Ptx, NeverContractsAMultiplyAndAnAdd) {
  const Tensor x = sample({64});
  EXPECT_THAT(dump(x * x + x, Stage::kPtx),
              AllOf(HasSubstr("mul.rn.f32"), HasSubstr("add.rn.f32"), Not(HasSubstr("fma"))));
}

TEST(Ptx, AFailureShowsTheLogAndTheSource) {
  EXPECT_THAT(
      [] { compile_source("int marker = nonsense;", 90); },
      testing::ThrowsMessage<Error>(AllOf(HasSubstr("is undefined"), HasSubstr("int marker"))));
}

}  // namespace
}  // namespace weft::cuda
