#include "examples/language/vocabulary.h"

#include "examples/json_file.h"

namespace examples {
namespace {

using Kind = Vocabulary::Kind;
using nlohmann::json;

constexpr const char* kGpt2Word =
    R"('(?:[stmd]|re|ve|ll)| ?(?:\p{L}+|\p{N}+|[^\s\p{L}\p{N}]+)|\s+(?!\S)|\s+)";
constexpr const char* kLlama3Word =
    R"((?i:'(?:[stmd]|re|ve|ll))|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|)"
    R"(\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr const char* kEndOfText = "<|endoftext|>";
constexpr const char* kDigit = R"(\p{N})";
constexpr std::string_view kVisibleSpace = "\u2581";

[[noreturn]] void refuse(const std::string& what) {
  throw std::runtime_error("this program cannot follow a tokenizer with " + what);
}

// GPT-2 spells each byte as a visible character: its own in Latin-1, or else one from 256 up.
std::string bytes_of_characters(std::string_view spelling) {
  static const std::string invisible = [] {
    std::string bytes;
    for (int byte = 0; byte < 256; ++byte) {
      if (byte <= ' ' || (byte >= 127 && byte <= 160) || byte == 173)
        bytes += static_cast<char>(byte);
    }
    return bytes;
  }();
  std::string bytes;
  for (size_t k = 0; k < spelling.size(); ++k) {
    unsigned code = static_cast<unsigned char>(spelling[k]);
    if (code >= 128) code = (code & 31) << 6 | (spelling.at(++k) & 63);
    bytes += code < 256 ? static_cast<char>(code) : invisible.at(code - 256);
  }
  return bytes;
}

std::string bytes_of(const Vocabulary& vocabulary, std::string spelling) {
  if (vocabulary.starts_from_bytes) return bytes_of_characters(spelling);
  for (size_t at = 0; (at = spelling.find(kVisibleSpace, at)) != std::string::npos;)
    spelling.replace(at, kVisibleSpace.size(), " ");
  return spelling;
}

// SentencePiece spells a byte as <0x0A>.
Vocabulary::Token token_spelled(const Vocabulary& vocabulary, const std::string& spelling) {
  if (!vocabulary.starts_from_bytes && spelling.size() == 6 && spelling.starts_with("<0x"))
    return {{static_cast<char>(std::stoi(spelling.substr(3, 2), nullptr, 16))}, Kind::kByte};
  return {bytes_of(vocabulary, spelling)};
}

// A merge is a pair, or its two parts with a space between.
void add_merges(const json& merges, Vocabulary& vocabulary) {
  for (const json& merge : merges) {
    const std::string both = merge.is_string() ? merge : merge.at(0);
    const size_t space = merge.is_string() ? both.find(' ') : both.size();
    vocabulary.merges.emplace_back(
        bytes_of(vocabulary, both.substr(0, space)),
        bytes_of(vocabulary,
                 merge.is_string() ? both.substr(space + 1) : merge.at(1).get<std::string>()));
  }
}

// A stage is null, one step, or a sequence of steps under `key`.
std::vector<json> steps_of(const json& file, const char* stage, const char* key) {
  const json own = file.value(stage, json());
  if (own.is_null()) return {};
  return own.at("type") == "Sequence" ? own.at(key).get<std::vector<json>>() : std::vector{own};
}

void follow_normalizer(const json& step, Vocabulary& vocabulary) {
  if (step.at("type") == "Prepend" && step.at("prepend") == kVisibleSpace) {
    vocabulary.space = Vocabulary::Space::kAtStartAndAfterLiterals;
  } else if (step.at("type") != "Replace" || step.at("content") != kVisibleSpace) {
    refuse("the normalizer " + step.dump());
  }
}

void follow_pre_tokenizer(const json& step, Vocabulary& vocabulary) {
  const std::string type = step.at("type");
  if (type == "ByteLevel" && !step.value("add_prefix_space", false)) {
    if (step.value("use_regex", true)) vocabulary.patterns.emplace_back(kGpt2Word);
  } else if (type == "Digits") {
    vocabulary.patterns.push_back(std::string(kDigit) + (step.at("individual_digits") ? "" : "+"));
  } else if (type == "Split" && step.at("behavior") == "Isolated" && !step.value("invert", false)) {
    vocabulary.patterns.push_back(step.at("pattern").at("Regex"));
  } else if (type == "Metaspace" && !step.value("split", true) &&
             step.at("prepend_scheme") != "always") {
    if (step["prepend_scheme"] == "first") vocabulary.space = Vocabulary::Space::kAtStartIfMissing;
  } else {
    refuse("the pre_tokenizer " + step.dump());
  }
}

void follow_post_processor(const json& step, Vocabulary& vocabulary) {
  if (step.at("type") == "ByteLevel") return;
  if (step.at("type") != "TemplateProcessing" || !step.at("single").back().contains("Sequence") ||
      step["single"].size() > 2)
    refuse("the post_processor " + step.dump());
  if (step["single"].size() == 1) return;
  const std::string name = step["single"][0].at("SpecialToken").at("id");
  vocabulary.first_token = step.at("special_tokens").at(name).at("ids").at(0);
}

Vocabulary vocabulary_of(const json& file) {
  const json& model = file.at("model");
  if (model.value("type", "BPE") != "BPE") refuse("the model " + model["type"].dump());
  Vocabulary vocabulary{.starts_from_bytes = !model.value("byte_fallback", false),
                        .takes_whole_words = model.value("ignore_merges", false)};
  for (const json& step : steps_of(file, "normalizer", "normalizers"))
    follow_normalizer(step, vocabulary);
  for (const json& step : steps_of(file, "pre_tokenizer", "pretokenizers"))
    follow_pre_tokenizer(step, vocabulary);
  for (const json& step : steps_of(file, "post_processor", "processors"))
    follow_post_processor(step, vocabulary);
  json added = file.value("added_tokens", json::array());
  // A file that has only a model is taken for GPT-2's.
  if (file.size() == 1) vocabulary.patterns = {kGpt2Word};
  if (file.size() == 1 && model.at("vocab").contains(kEndOfText))
    added.push_back({{"id", model["vocab"][kEndOfText]}, {"content", kEndOfText}});
  vocabulary.tokens.resize(model.at("vocab").size() + added.size());
  for (const auto& [spelling, token] : model["vocab"].items())
    vocabulary.tokens.at(token) = token_spelled(vocabulary, spelling);
  for (const json& token : added) {
    vocabulary.tokens.at(token.at("id")) = {
        token.at("content"), token.value("special", false) ? Kind::kControl : Kind::kLiteral};
  }
  add_merges(model.at("merges"), vocabulary);
  return vocabulary;
}

}  // namespace

Vocabulary read_vocabulary(const std::filesystem::path& path) {
  return with_json(path, vocabulary_of);
}

Vocabulary vocabulary_in(const std::map<std::string, std::string>& metadata) {
  const auto text = [&](const std::string& key, const char* usual = nullptr) -> std::string {
    const auto found = metadata.find("tokenizer.ggml." + key);
    if (found != metadata.end()) return found->second;
    if (usual == nullptr) throw std::runtime_error("the metadata lacks tokenizer.ggml." + key);
    return usual;
  };
  const std::string model = text("model");
  const std::string words = text("pre", "default");
  Vocabulary vocabulary{.starts_from_bytes = model == "gpt2"};
  if (model == "llama") {
    vocabulary.scores = json::parse(text("scores")).get<std::vector<float>>();
    if (text("add_space_prefix", "true") == "true")
      vocabulary.space = Vocabulary::Space::kAtStartAndAfterLiterals;
  } else if (model == "gpt2" && (words == "gpt-2" || words == "smollm")) {
    if (words == "smollm") vocabulary.patterns = {kDigit};
    vocabulary.patterns.emplace_back(kGpt2Word);
  } else if (model == "gpt2" &&
             (words == "llama-bpe" || words == "llama3" || words == "llama-v3")) {
    vocabulary.patterns = {kLlama3Word};
    vocabulary.takes_whole_words = true;
  } else {
    refuse("the model " + model + " and the pre-tokenizer " + words);
  }
  const bool usually_starts = model == "llama" || vocabulary.takes_whole_words;
  if (text("add_bos_token", usually_starts ? "true" : "false") == "true")
    vocabulary.first_token = json::parse(text("bos_token_id"));
  // NOLINTNEXTLINE(performance-enum-size): as the file has it
  enum Type : int { kUnknown = 2, kControl = 3, kUsers = 4 };
  const json types = json::parse(text("token_type"));
  for (const std::string spelling : json::parse(text("tokens"))) {
    const int type = types.at(vocabulary.tokens.size());
    const bool is_literal = type == kUnknown || type == kControl || type == kUsers;
    vocabulary.tokens.push_back(
        is_literal ? Vocabulary::Token{spelling, type == kUsers ? Kind::kLiteral : Kind::kControl}
                   : token_spelled(vocabulary, spelling));
  }
  if (model == "gpt2") add_merges(json::parse(text("merges")), vocabulary);
  return vocabulary;
}

}  // namespace examples
