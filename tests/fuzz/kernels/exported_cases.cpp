// The fuzzer's programs for a processor that only an emulator has; scripts/aarch64 runs the steps.
//
//     weft_exported_cases write FOLDER TARGET COUNT    exports each, with its inputs as its weights
//     weft_exported_cases check FOLDER TARGET COUNT    compares what run_cases.c left there
#include <fstream>

#include "frontend/io/elements.h"
#include "frontend/programs/export/compile_ahead.h"
#include "frontend/programs/export/folder.h"
#include "ir/graph/builder.h"
#include "runtime/device/thread_pool.h"
#include "tests/fuzz/kernels/compare.h"
#include "tools/all_targets.h"

namespace weft::fuzz {
namespace {

// Its one true input is empty, and has a dim for each symbol.
void write_case(const std::filesystem::path& folder, const std::string& target, int seed) {
  const Case example = random_case(seed);
  const std::string name = fmt::format("case{}", seed);
  Manifest manifest{
      .interface = {.inputs = {{"sizes", kUInt8, {{}}}}}, .name = name, .processor = target};
  const std::vector<int64_t>& hints = example.graph.symbols->hints;
  for (const int64_t hint : hints) {
    manifest.interface.inputs[0].sizes.push_back(
        {static_cast<int>(manifest.interface.symbols.size())});
    manifest.interface.symbols.push_back({"s", hint, hint, hint});
  }
  GraphBuilder builder(example.graph.symbols);
  builder.source(Op::kInput, {kUInt8, {0}});
  const std::vector<BufferRef> inputs = input_buffers(example);
  TensorMap weights;
  for (Node node : example.graph.nodes) {
    for (NodeId& operand : node.operands) ++operand;
    node.donated = false;
    if (node.op == Op::kScalar) node.op = Op::kConstant;
    if (node.op == Op::kInput) {
      manifest.state.push_back(
          {std::to_string(weights.size()), std::ssize(example.inputs[weights.size()])});
      const Tensor elements =
          io::tensor_in(inputs[weights.size()], node.type.dtype, node.element_count().hint());
      weights.insert(manifest.state.back().name, elements);
    }
    builder.add(std::move(node));
  }
  std::vector<NodeId> outputs = example.graph.outputs;
  for (NodeId& output : outputs) {
    manifest.outputs.push_back(
        {kUInt8,
         {(example.graph[output].element_count() * byte_width(example.graph[output].type.dtype))
              .polynomial()}});
    ++output;
  }
  std::ofstream(folder / (name + ".o")) << compile_ahead(builder.finish(outputs), manifest);
  save(weights, folder / (name + ".safetensors"));
  std::ofstream(folder / (name + ".inc"))
      << fmt::format("CASE({}, {}, 0{}{})\n", name, outputs.size(), hints.empty() ? "" : ", ",
                     fmt::join(hints, ", "));
}

void check_case(const std::filesystem::path& folder, int seed) {
  const Case example = random_case(seed);
  const std::string bytes = read_part(folder, fmt::format("case{}.out", seed).c_str());
  std::vector<BufferRef> outputs;
  size_t used = 0;
  for (const NodeId id : example.graph.outputs) {
    const int64_t count =
        example.graph[id].element_count().hint() * byte_width(example.graph[id].type.dtype);
    used += bytes.copy(static_cast<char*>(outputs.emplace_back(BufferRef::make(count))->data()),
                       count, used);
  }
  WEFT_CHECK(used == bytes.size(), "it gave {} bytes, not {}", bytes.size(), used);
  compare_with_reference(example, outputs);
}

}  // namespace
}  // namespace weft::fuzz

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv, argv + argc);
  WEFT_CHECK(words.size() == 5, "usage: weft_exported_cases write|check FOLDER TARGET COUNT");
  weft::add_all_targets();
  const int count = std::stoi(words[4]);
  std::atomic<int> failures = 0;
  weft::parallel_for(count, [&](int seed) {
    try {
      words[1] == "write" ? weft::fuzz::write_case(words[2], words[3], seed)
                          : weft::fuzz::check_case(words[2], seed);
    } catch (const weft::Error& error) {
      fmt::print("FAILED seed {}: {}\n", seed, error.what());
      ++failures;
    }
  });
  fmt::print("{}: {} programs for {}, {} failed\n", words[1], count, words[3], failures.load());
  return failures == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
