#include "frontend/programs/export/folder.h"

#include <algorithm>

#include "frontend/io/elements.h"
#include "frontend/programs/capture/sizes.h"
#include "frontend/programs/export/compile_ahead.h"
#include "ir/text/graph_text.h"

namespace weft {
namespace {

bool is_c_name(const std::string& name) {
  return !name.empty() && std::isdigit(static_cast<unsigned char>(name[0])) == 0 &&
         std::ranges::all_of(name, [](unsigned char letter) {
           return letter == '_' || (letter < 0x80 && std::isalnum(letter) != 0);
         });
}

// The inputs' names are the user's, so they stand only in string literals, byte by byte.
std::string header_text(const Manifest& manifest) {
  std::string inputs;
  for (const Interface::Input& input : manifest.interface.inputs) {
    inputs += "\n  \"";
    for (const unsigned char letter :
         input.name + ": " + manifest.interface.type_text(input) + "\n") {
      const bool is_plain =
          letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\' && letter != '?';
      inputs +=
          is_plain ? std::string(1, static_cast<char>(letter)) : fmt::format("\\{:03o}", letter);
    }
    inputs += '"';
  }
  return fmt::format(
      R"(/* Written by weft, for {processor}. <weft/exported.h> says how to call it. */
#pragma once
#include <weft/exported.h>

enum {{ {name}_input_count = {inputs}, {name}_output_count = {outputs} }};
static const char {name}_inputs[] = ""{lines};

#ifdef __cplusplus
extern "C"
#else
extern
#endif
const weft_program {name}_program;
)",
      fmt::arg("name", manifest.name), fmt::arg("processor", manifest.processor),
      fmt::arg("lines", inputs), fmt::arg("inputs", manifest.interface.inputs.size()),
      fmt::arg("outputs", manifest.outputs.size()));
}

std::string cmake_text(const std::string& name) {
  return fmt::format(
      R"(# Written by weft. Call add_subdirectory() on this folder, and link the target `{0}`.
if(NOT TARGET weft::runtime)
  find_package(weft REQUIRED)
endif()
add_library({0} INTERFACE)
target_include_directories({0} INTERFACE ${{CMAKE_CURRENT_LIST_DIR}})
target_link_libraries({0} INTERFACE ${{CMAKE_CURRENT_LIST_DIR}}/{1} weft::runtime)
)",
      name, kObjectFile);
}

// The manifest, the graph and the weights are separate files, which may have been mixed up.
void check_agreement(const Captured& program, const Manifest& manifest) {
  const Graph& graph = program.graph;
  const auto check = [](bool holds) {
    WEFT_CHECK(holds, "its {} does not agree with its manifest or its weights", kGraphFile);
  };
  const size_t given = manifest.interface.inputs.size();
  check(graph.outputs.size() == manifest.outputs.size() + manifest.written.size());
  size_t count = 0;
  for (const Node& node : graph.nodes) {
    if (node.op != Op::kInput) continue;
    check(count < given + program.state.size());
    Size elements = 1;
    ScalarType dtype = kFloat32;
    if (count < given) {
      dtype = manifest.interface.inputs[count].dtype;
      for (const auto& [symbol, scale, shift] : manifest.interface.inputs[count].sizes)
        elements = elements *
                   (symbol < 0 ? Size(shift)
                               : Size(Polynomial::symbol(symbol), graph.symbols) * scale + shift);
    } else {
      dtype = program.state[count - given]->scalar_type();
      elements = program.state[count - given]->numel();
    }
    check(node.type.dtype == stored_type(dtype) &&
          identical(node.element_count(), elements * (isComplexType(dtype) ? 2 : 1)));
    ++count;
  }
  for (size_t k = 0; k < graph.outputs.size(); ++k) {
    const Node& node = graph[graph.outputs[k]];
    if (k < manifest.outputs.size()) {
      const ScalarType dtype = manifest.outputs[k].dtype;
      check(node.type.dtype == stored_type(dtype) &&
            (!isComplexType(dtype) || (!node.type.shape.empty() && node.type.shape.back().is(2))));
    } else {
      const Tensor& target = *program.state[manifest.written[k - manifest.outputs.size()]];
      check(node.type.dtype == target.scalar_type() && node.element_count().is(target.numel()));
    }
  }
}

}  // namespace

std::string read_part(const std::filesystem::path& folder, const char* name) {
  WEFT_CHECK(std::filesystem::exists(folder / name),
             "it has no {}, as the folder of an exported program does", name);
  const io::InputFile file(folder / name);
  return file.text(0, file.size());
}

// The slow part, and any refusal, come before the first file is replaced.
void write_folder(const Captured& program, const std::filesystem::path& folder,
                  const ExportOptions& options) {
  WEFT_CHECK(is_c_name(options.name), "the name {} is not one that C allows",
             io::in_quotes(options.name));
  Manifest manifest = program.manifest();
  manifest.name = options.name;
  manifest.processor = options.target.empty() ? best_named_target() : options.target;
  const std::string object = compile_ahead(program.graph, manifest);
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) io::fail_with_errno(error.value());
  const auto write = [&](const std::string& name, const std::string& bytes) {
    io::OutputFile file(folder / name);
    file.append(bytes);
    file.commit();
  };
  save(program.state, folder / kWeightsFile);
  write(kObjectFile, object);
  write(kGraphFile, to_string(program.graph));
  write(options.name + ".h", header_text(manifest));
  write("CMakeLists.txt", cmake_text(options.name));
  write(kManifestFile, to_json_text(manifest));
}

std::shared_ptr<detail::ProgramBody> read_folder(const std::filesystem::path& folder) {
  const Manifest manifest = manifest_from(read_part(folder, kManifestFile));
  auto body = std::make_shared<Captured>();
  const Graph graph = parse_graph(read_part(folder, kGraphFile), kGraphFile);
  WEFT_CHECK(graph.symbols->hints.size() == manifest.interface.symbols.size(),
             "its {} has other symbols than its manifest", kGraphFile);
  body->graph = with_examples(graph, graph.symbols->hints);
  body->interface = manifest.interface;
  body->structure = manifest.structure;
  body->written = manifest.written;
  for (const Manifest::Output& output : manifest.outputs)
    body->output_dtypes.push_back(output.dtype);
  const TensorMap weights = load(folder / kWeightsFile).tensors;
  for (const auto& [name, bytes] : manifest.state) {
    WEFT_CHECK(weights.contains(name), "its weights lack {}", io::in_quotes(name));
    body->state.insert(name, weights[name].detach().contiguous());
  }
  check_agreement(*body, manifest);
  return body;
}

}  // namespace weft
