#include "frontend/programs/import/pt2_archive.h"

#include <charconv>
#include <nlohmann/json.hpp>

#include "frontend/io/formats.h"
#include "frontend/io/limits.h"
#include "frontend/programs/import/aten_graph.h"

namespace weft {
namespace {

using aten::Values;
using io::in_quotes;
using nlohmann::json;

// Minor versions only add to the schema.
constexpr int kSchemaVersion = 8;

class Imported final : public detail::ProgramBody {
 public:
  /// Where a graph's input comes from, or its output goes.
  struct Port {
    enum class Kind : uint8_t { kTensor, kNumber, kState, kInput, kConstant } kind;
    size_t place = 0;  // Among the state, or the caller's inputs.
  };

  explicit Imported(aten::AtenGraph graph) : graph_(std::move(graph)) {}

  std::vector<Tensor> layer_weights() const override {
    std::vector<Tensor> weights;
    for (const size_t input : graph_.layer_weights()) {
      if (input >= sources.size() || sources[input].kind != Port::Kind::kState) continue;
      const Tensor& weight = *state[sources[input].place];
      if (weight.dim() == 2 && weight.is_floating_point()) weights.push_back(weight);
    }
    return weights;
  }

  std::vector<Tensor> run(TensorList inputs, std::span<const int64_t> /*symbols*/) const override {
    using enum Port::Kind;
    Values given;
    for (const auto& [kind, place] : sources) {
      OpValue& value = given.emplace_back();
      if (kind == kState) value = *state[place];
      if (kind == kTensor) value = inputs[place];
      if (kind == kNumber) value = inputs[place].item();
    }
    const Values results = graph_.run(std::move(given), device);
    WEFT_CHECK(results.size() == targets.size(), "the program gives {} outputs, not {}",
               results.size(), targets.size());
    std::vector<Tensor> outputs;
    for (size_t k = 0; k < results.size(); ++k) {
      const auto& [kind, place] = targets[k];
      if (kind == kTensor) outputs.push_back(aten::take<Tensor>(results[k]));
      if (kind == kNumber) {
        const auto number = aten::take<Scalar>(results[k]);
        outputs.push_back(scalar_tensor(number, TensorOptions(number.type()).device(device)));
      }
      if (kind == kInput) inputs[place].copy_(aten::take<Tensor>(results[k]));
      if (kind == kState) state[place]->detach().copy_(aten::take<Tensor>(results[k]).detach());
    }
    return outputs;
  }

  std::vector<Port> sources, targets;

 private:
  aten::AtenGraph graph_;
};

class Archive {
 public:
  explicit Archive(const std::filesystem::path& path) : file_(path), zip_(as_zip(file_)) {
    constexpr std::string_view kMark = "/archive_format";
    for (const std::string& name : zip_.names()) {
      if (name.ends_with(kMark)) root_ = name.substr(0, name.size() - kMark.size() + 1);
    }
    WEFT_CHECK(!root_.empty() && text("archive_format") == "pt2",
               "it is not an archive of torch.export.save. A checkpoint is read by load().");
    WEFT_CHECK(text("archive_version") == "0", "its archive is of version {}, and weft reads 0",
               in_quotes(text("archive_version")));
    WEFT_CHECK(zip_.contains(root_ + "models/model.json"),
               "it has no exported program, as a package of AOTInductor does not");
    is_big_endian_ = zip_.contains(root_ + "byteorder") && text("byteorder") == "big";
  }

  // The library copies and prints by recursion.
  json document(const std::string& name) const {
    return json::parse(text(name), [](int depth, json::parse_event_t, const json&) {
      WEFT_CHECK(depth <= 10 * io::kMaxNesting, "its JSON is nested more than {} deep",
                 10 * io::kMaxNesting);
      return true;
    });
  }

  TensorMap tensors(const std::string& kind) {
    const std::string folder = fmt::format("data/{}/", kind);
    const json listed = document(fmt::format("{}model_{}_config.json", folder, kind));
    TensorMap all;
    for (const auto& [name, entry] : listed.at("config").items()) {
      all.insert(name, io::naming(name, [&, &entry = entry] {
                   WEFT_CHECK(!entry.at("use_pickle").get<bool>(),
                              "it is pickled, as a subclass of Tensor or a custom object is");
                   return tensor_in(folder + entry.at("path_name").get<std::string>(),
                                    entry.at("tensor_meta"));
                 }));
    }
    return all;
  }

 private:
  static io::InputFile& as_zip(io::InputFile& file) {
    WEFT_CHECK(file.text(0, 2) == "PK", "it is not a .pt2 archive; it starts with {}",
               in_quotes(file.text(0, 32)));
    return file;
  }

  std::string text(const std::string& name) const {
    io::Stream stream = zip_.open(root_ + name);
    return stream.text(stream.left);
  }

  // Tied weights name one entry with one layout, and come back as one tensor.
  Tensor tensor_in(const std::string& entry, const json& meta) {
    Tensor& tensor = tensors_[entry + meta.dump()];
    if (tensor.defined()) return tensor;
    const auto numbers = [&](const char* key) {
      Dims all;
      for (const json& number : meta.at(key)) all.push_back(number.at("as_int").get<int64_t>());
      return all;
    };
    const Layout layout = checked_layout(numbers("sizes"), numbers("strides"),
                                         meta.at("storage_offset").at("as_int").get<int64_t>());
    const ScalarType dtype = aten::dtype_numbered(meta.at("dtype").get<int64_t>());
    Tensor& storage = storages_[{entry, dtype}];
    if (!storage.defined()) {
      io::Stream stream = zip_.open(root_ + entry);
      const int64_t count = stream.left / byte_width(dtype);
      storage = io::filled_tensor(dtype, count == layout.numel() ? layout.sizes : Dims{count},
                                  is_big_endian_,
                                  [&](void* to, int64_t bytes) { stream.read(to, bytes); });
    }
    WEFT_CHECK(layout.numel() == 0 || layout.end() <= storage.numel(),
               "its shape {} reaches past the {} elements that are stored",
               IntArrayRef(layout.sizes), storage.numel());
    tensor = layout.numel() == 0 ? empty(layout.sizes, dtype) : make_alias(storage, layout, dtype);
    return tensor.requires_grad_(meta.at("requires_grad").get<bool>());
  }

  io::InputFile file_;
  io::ZipReader zip_;
  std::string root_;
  bool is_big_endian_ = false;
  std::map<std::pair<std::string, ScalarType>, Tensor> storages_;
  std::map<std::string, Tensor> tensors_;
};

// Sizes are SymPy's text. An input's is at most `Add(Mul(Integer(2), Symbol('s0', ...)),
// Integer(1))`, unless it follows from several others. That is then a symbol of its own.
class SizeReader {
 public:
  SizeReader(Interface& interface, const json& ranges) : interface_(interface), ranges_(ranges) {}

  Interface::Extent extent(const json& size) {
    if (size.contains("as_int")) return {.shift = size["as_int"].get<int64_t>()};
    const auto text = size.at("as_expr").at("expr_str").get<std::string>();
    const auto hint = size["as_expr"].at("hint").at("as_int").get<int64_t>();
    rest_ = text;
    Interface::Extent found;
    const bool adds = skip("Add(");
    const bool scales = skip("Mul(Integer(") && integer(found.scale) && skip("), ");
    std::string name(skip("Symbol('") ? rest_.substr(0, rest_.find('\'')) : "");
    rest_.remove_prefix(std::min(rest_.find(')'), rest_.size()));
    const bool is_linear = !name.empty() && found.scale > 0 && skip(scales ? "))" : ")") &&
                           (!adds || (skip(", Integer(") && integer(found.shift) && skip("))"))) &&
                           rest_.empty();
    if (!is_linear) {
      found = {};
      name = fmt::format("size{}", interface_.symbols.size());
    }
    found.symbol = symbol(name, exact_sum(hint, exact_product(found.shift, -1)) / found.scale);
    return found;
  }

 private:
  bool skip(std::string_view start) {
    if (!rest_.starts_with(start)) return false;
    rest_.remove_prefix(start.size());
    return true;
  }
  bool integer(int64_t& number) {
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), number);
    rest_.remove_prefix(end - rest_.begin());
    return error == std::errc();
  }

  // PyTorch traces as if a size were at least 2, and then accepts 0 and 1.
  int symbol(const std::string& name, int64_t example) {
    std::vector<Interface::Symbol>& symbols = interface_.symbols;
    const auto place = std::ranges::find(symbols, name, &Interface::Symbol::name) - symbols.begin();
    if (place < std::ssize(symbols)) return static_cast<int>(place);
    Interface::Symbol& made =
        symbols.emplace_back(Interface::Symbol{.name = name, .example = example});
    if (const auto range = ranges_.find(name); range != ranges_.end()) {
      if (range->at("min_val") > 2) made.least = range->at("min_val").get<int64_t>();
      if (!range->at("max_val").is_null()) made.most = range->at("max_val").get<int64_t>();
    }
    return static_cast<int>(place);
  }

  Interface& interface_;
  const json& ranges_;
  std::string_view rest_;
};

using Kind = Imported::Port::Kind;

// Null unless the argument is a number that is known only at run time.
std::optional<ScalarType> type_of_number(const json& argument) {
  if (argument.contains("as_sym_int")) return kInt64;
  if (argument.contains("as_sym_float")) return kFloat64;
  return argument.contains("as_sym_bool") ? std::optional(kBool) : std::nullopt;
}

void read_inputs(Imported& body, Archive& archive, const json& program, json& structure) {
  const json& module = program.at("graph_module");
  const json& graph = module.at("graph");
  const TensorMap weights = archive.tensors("weights");
  const TensorMap constants = archive.tensors("constants");
  SizeReader sizes(body.interface, program.at("range_constraints"));
  std::vector<Interface::Input>& inputs = body.interface.inputs;
  size_t leaf = 0;
  for (const json& spec : module.at("signature").at("input_specs")) {
    const json& argument = graph.at("inputs").at(body.sources.size());
    const std::string kind =
        spec.get_ref<const json::object_t&>().empty() ? "" : spec.begin().key();
    if (kind == "parameter" || kind == "buffer" || kind == "tensor_constant") {
      const auto name = spec[kind].at(kind + "_name").get<std::string>();
      const Tensor* tensor = weights.contains(name) ? &weights[name] : constants.find(name);
      WEFT_CHECK(tensor != nullptr, "it lacks the tensor {}", in_quotes(name));
      body.sources.push_back({Kind::kState, body.state.size()});
      body.state.insert(name, *tensor);
      if (kind == "parameter") body.parameters.insert(name);
      if (!weights.contains(name)) body.unlisted.insert(name);
      continue;
    }
    WEFT_CHECK(kind == "user_input" || kind == "constant_input",
               "it has an input of the kind {}, which weft lacks", in_quotes(kind));
    if (argument.contains("as_tensor")) {
      const auto name = argument["as_tensor"].at("name").get<std::string>();
      const json& meta = graph.at("tensor_values").at(name);
      body.sources.push_back({Kind::kTensor, inputs.size()});
      inputs.push_back({name, aten::dtype_numbered(meta.at("dtype").get<int64_t>())});
      for (const json& size : meta.at("sizes")) inputs.back().sizes.push_back(sizes.extent(size));
    } else if (const std::optional<ScalarType> dtype = type_of_number(argument)) {
      body.sources.push_back({Kind::kNumber, inputs.size()});
      inputs.push_back({argument.front().at("as_name").get<std::string>(), *dtype});
    } else {
      body.sources.push_back({Kind::kConstant});
      structure["fixed_inputs"][std::to_string(leaf)] = argument;
    }
    ++leaf;
  }
}

void read_outputs(Imported& body, const json& module, json& structure) {
  const auto place_of = [](const std::vector<std::string>& names, const json& name) {
    const auto place =
        static_cast<size_t>(std::ranges::find(names, name.get<std::string>()) - names.begin());
    WEFT_CHECK(place < names.size(), "it writes to {}, which it lacks",
               in_quotes(name.get<std::string>()));
    return place;
  };
  std::vector<std::string> inputs;
  inputs.reserve(body.interface.inputs.size());
  for (const Interface::Input& input : body.interface.inputs) inputs.push_back(input.name);
  const std::vector<std::string> state = body.state.keys();
  size_t leaf = 0;
  for (const json& spec : module.at("signature").at("output_specs")) {
    const json& argument = module.at("graph").at("outputs").at(body.targets.size());
    if (spec.contains("buffer_mutation")) {
      body.targets.push_back(
          {Kind::kState, place_of(state, spec["buffer_mutation"].at("buffer_name"))});
    } else if (spec.contains("parameter_mutation")) {
      body.targets.push_back(
          {Kind::kState, place_of(state, spec["parameter_mutation"].at("parameter_name"))});
    } else if (spec.contains("user_input_mutation")) {
      body.targets.push_back(
          {Kind::kInput, place_of(inputs, spec["user_input_mutation"].at("user_input_name"))});
    } else if (argument.contains("as_tensor") || type_of_number(argument)) {
      body.targets.push_back({argument.contains("as_tensor") ? Kind::kTensor : Kind::kNumber});
      if (type_of_number(argument)) structure["number_outputs"].push_back(leaf);
      ++leaf;
    } else {
      body.targets.push_back({Kind::kConstant});
      structure["fixed_outputs"][std::to_string(leaf++)] = argument;
    }
  }
}

}  // namespace

std::shared_ptr<detail::ProgramBody> read_pt2(const std::filesystem::path& path) try {
  Archive archive(path);
  const json program = archive.document("models/model.json");
  const json& version = program.at("schema_version");
  WEFT_CHECK(
      version.at("major") == kSchemaVersion,
      "its schema is of version {}.{}, and weft reads {}. Export it again with PyTorch 2.14.",
      version["major"].get<int>(), version.at("minor").get<int>(), kSchemaVersion);
  const json& module = program.at("graph_module");
  std::set<std::string> unknown;
  auto body = std::make_shared<Imported>(aten::AtenGraph(module.at("graph"), unknown));
  WEFT_CHECK(unknown.empty(),
             "it uses {} that weft lacks: {}. run_decompositions() before saving removes many.",
             unknown.size() == 1 ? "an op" : "ops",
             comma_separated(unknown, [](const std::string& name) { return in_quotes(name); }));
  const json& call = module.at("module_call_graph").at(0).at("signature");
  json structure{{"inputs", call.at("in_spec")},
                 {"outputs", call.at("out_spec")},
                 {"names", call.value("forward_arg_names", json())},
                 {"fields", module.value("treespec_namedtuple_fields", json())}};
  read_inputs(*body, archive, program, structure);
  read_outputs(*body, module, structure);
  body->structure = structure.dump();
  return body;
} catch (const json::exception& error) {
  WEFT_FAIL("it is damaged: {}", in_quotes(error.what()));
}

}  // namespace weft
