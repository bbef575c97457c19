#include "weft/inspect.h"

#include <thread>

#include "ir/text/graph_text.h"
#include "tests/support/errors.h"
#include "tests/support/tensors.h"

namespace weft {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

TEST(Names, NeedNoSourceLinesAndStayText) {
  const Tensor x = sample({4});
  EXPECT_THAT(dump(x.exp()), Not(HasSubstr("@")));
  const std::string name = "a\"\\\n\xff# é";
  set_name(x, name);
  const NameScope outer("model");
  const Tensor y = [&] {
    const NameScope inner("layer 1");
    return x.exp();
  }();
  const Graph graph = parse_graph(dump(y.sin()));
  EXPECT_EQ(graph[0].provenance.origin->name, name);
  EXPECT_EQ(graph[1].provenance.origin->scope, "model/layer 1");
  EXPECT_EQ(graph[2].provenance.origin->scope, "model");
  std::thread([&] { EXPECT_THAT(dump(x.tanh()), Not(HasSubstr("scope"))); }).join();
}

TEST(Explain, CountsBytesAgainstEagerModesAndRunsNothing) {
  const Tensor x = sample({500, 500});
  const auto compute = [&] { return gelu(x.t().contiguous() * 2); };
  std::string text;
  EXPECT_EQ(measure([&] { text = explain(compute()); }).kernels_launched, 0);
  EXPECT_THAT(text, AllOf(HasSubstr("1 kernel and 2 MB moved, against 3 and 6 MB in eager mode"),
                          HasSubstr("removes a copy: f32[500, 500] from contiguous")));
  EXPECT_THAT(explain(x.t().exp() * 2), HasSubstr("against 2 and 4 MB in eager mode"));
  const ModeGuard eager(Mode::kEager);
  EXPECT_EQ(measure([&] { compute(); }).kernels_launched, 3);
  EXPECT_EQ(explain(x), "There is nothing to compute.\n");
}

TEST(Explain, GivesTheReasonForEachBoundary) {
  const Tensor x = sample({64, 64});
  const Tensor big = sample({1 << 20});
  const auto reason = [](const Tensor& y, const char* text) {
    EXPECT_THAT(explain(y), HasSubstr(text));
  };
  reason(x.sum(0).sum(), "that reduces 4096 elements to 64, and this reduces 64 elements to 1");
  reason((x - x.sum(0)).sum(1), "reduce along different dims");
  reason(x + x.softmax(1).t(), "reads it transposed, shifted or repeated");
  reason(x.exp().matmul(x), "a matmul reads its operands from memory");
  reason(x.matmul(x).exp(), "this is its epilogue");
  reason(x.matmul(x).sum(0), "a matmul writes its result to memory");
  reason(big - big.sum(), "threads share that long reduction");
  const Tensor shared = x.tanh().exp();
  reason(shared * shared.matmul(x).t(), "another kernel must run between them");
  const Tensor written = x.clone();
  written[0].mul_(2);
  reason(written.exp(), "a write to part of a tensor ends its kernel");
  reason(written, "first copies the tensor that it writes to");
}

TEST(Explain, SaysWhenAKernelWouldBeTooLarge) {
  const Tensor x = sample({64});
  std::vector<Tensor> terms;
  terms.reserve(256);
  for (int k = 0; k < 256; ++k) terms.push_back(x * k);
  for (size_t count = terms.size() / 2; count > 0; count /= 2) {
    for (size_t k = 0; k < count; ++k) terms[k] = terms[2 * k] + terms[2 * k + 1];
  }
  EXPECT_THAT(explain(terms[0]), HasSubstr("the limit on a kernel's size"));
}

TEST(Profiler, CountsCallsUntilItStops) {
  const Tensor x = sample({50, 60});
  Profiler profiler;
  for (int k = 0; k < 3; ++k) eval(x.matmul(x.t()));
  std::thread([&] { eval(x.matmul(x.t())); }).join();
  profiler.stop();
  eval(x.matmul(x.t()));
  EXPECT_THAT(profiler.table(), ContainsRegex("\n"
                                              R"( +4 [ 0-9.]+ matmul \[1, 50, 50, 60\])"));
  EXPECT_ERROR(profiler.write_trace("/nowhere/trace.json"), "No such file");
}

}  // namespace
}  // namespace weft
