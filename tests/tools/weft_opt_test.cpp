// The parts of weft-opt. tests/python/test_weft_opt.py runs the command.
#include <fstream>
#include <random>
#include <sstream>

#include "examples/vision/resnet.h"
#include "examples/vision/small_cnn.h"
#include "ir/graph/builder.h"
#include "ir/text/graph_text.h"
#include "passes/graph/simplify.h"
#include "tests/support/errors.h"
#include "tests/support/seeds.h"
#include "tests/support/tensors.h"
#include "tools/run_graph.h"

namespace weft {
namespace {

Graph swap_subtractions(const Graph& graph) {
  return rewrite(graph, [](GraphBuilder& builder, Node node) {
    if (node.op == Op::kSub) std::swap(node.operands[0], node.operands[1]);
    return builder.add(std::move(node));
  });
}

TEST(Check, NamesTheFirstPassThatChangesAResult) {
  const Graph graph =
      parse_graph(R"(%x = input f32[4] %y = exp %x %z = sub %y, %x @ name "gap" return %y, %z)");
  const std::vector<Tensor> inputs{zeros({4})};
  EXPECT_EQ(find_change(graph, graph_passes(), inputs), std::nullopt);
  const std::vector<GraphPass> passes{
      {"simplify", simplify}, {"swap", swap_subtractions}, {"swap_back", swap_subtractions}};
  EXPECT_EQ(find_change(graph, passes, inputs),
            "the pass swap changed the output gap: element 0 was 1, and is -1");
}

// The text must have all that the live graph has.
void expect_same_through_text(const TensorMap& inputs, const TensorMap& outputs) {
  for (const TensorMap* tensors : {&inputs, &outputs}) {
    for (const auto& [name, tensor] : *tensors) set_name(tensor, name);
  }
  const std::string text = dump(outputs.values());
  const Graph graph = parse_graph(text);
  EXPECT_EQ(to_string(graph), text);
  std::vector<Tensor> given;
  for (const Node& node : graph.nodes) {
    if (node.op == Op::kInput) given.push_back(inputs[node.provenance.origin->name]);
  }
  const TensorMap results = run_compiled(graph, given);
  for (const auto& [name, tensor] : outputs)
    EXPECT_TRUE(agree(values(results[name]), values(tensor), 1e-5)) << name;
}

TEST(Text, CarriesTheExamplesNetworks) {
  const nn::Sequential resnet = examples::resnet18(10);
  resnet->eval();
  TensorMap inputs = resnet->state_dict();
  eval(inputs.insert("images", sample({1, 3, 32, 32})));
  eval(inputs.values());
  expect_same_through_text(inputs, {{"logits", resnet(inputs["images"])}});

  const nn::Sequential cnn = examples::small_cnn(12, 10);
  inputs = cnn->state_dict();
  inputs.insert("images", sample({4, 1, 12, 12}));
  inputs.insert("labels", arange(4));
  eval(inputs.values());
  const Tensor loss = nn::functional::cross_entropy(cnn(inputs["images"]), inputs["labels"]);
  loss.backward();
  expect_same_through_text(inputs, {{"loss", loss}, {"gradient", cnn->parameters()[0].grad()}});
}

TEST(Text, MutationsParseAndCompileOrAreRefusedWithAPlace) {
  std::ostringstream sample;
  sample << std::ifstream(WEFT_SAMPLE).rdbuf();
  const std::string original = sample.str();
  int parsed = 0;
  for_each_seed(3000, [&](uint64_t seed) {
    std::mt19937_64 random(seed);
    std::string text = original;
    text.replace(random() % text.size(), random() % 3,
                 original.substr(random() % original.size(), random() % 4));
    try {
      const Graph graph = parse_graph(text);
      EXPECT_EQ(to_string(parse_graph(to_string(graph))), to_string(graph));
      if (++parsed % 8 == 0) std::ignore = build_program(graph);
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::ContainsRegex("^text:[0-9]+:[0-9]+: ")) << text;
    }
  });
  EXPECT_GT(parsed, 0);
}

TEST(Text, PastItsLimitsIsRefused) {
  EXPECT_ERROR(parse_graph("%x = input f32[" + std::string(1000, '(')), "nested more than 200");
  EXPECT_ERROR(parse_graph("%x = input f32[4294967296, 4294967296]"), "more than 2^56 elements");
  EXPECT_ERROR(parse_graph("%x = input f32[4294967296 * 4294967296]"), "is too large");
  std::string power = "symbol s0 = 1 symbol s1 = 1 %x = input f32[1";
  for (int k = 0; k < 100; ++k) power += " * (s0 + s1 + 1)";
  EXPECT_ERROR(parse_graph(power), "at most 64 terms");
  EXPECT_ERROR(parse_graph("version 2"), "reads only up to 1");
}

}  // namespace
}  // namespace weft
