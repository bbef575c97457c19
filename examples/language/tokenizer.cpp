#include "examples/language/tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "examples/json_file.h"

namespace examples {
namespace {

constexpr std::string_view kEndOfText = "<|endoftext|>";
constexpr std::string_view kWord =
    R"('(?:[stmd]|re|ve|ll)| ?(?:\p{L}+|\p{N}+|[^\s\p{L}\p{N}]+)|\s+(?!\S)|\s+)";

// The file spells each byte as a visible character: its own in Latin-1, or else one from 256 up.
std::string bytes_of(std::string_view spelling) {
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

std::vector<std::string_view> words_of(std::string_view text) {
  int error = 0;
  size_t place = 0;
  const std::unique_ptr<pcre2_code, void (*)(pcre2_code*)> pattern(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(kWord.data()), kWord.size(), PCRE2_UTF | PCRE2_UCP,
                    &error, &place, nullptr),
      pcre2_code_free);
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  std::vector<std::string_view> words;
  for (size_t start = 0; start < text.size(); start += words.back().size()) {
    if (pcre2_match(pattern.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), start,
                    start == 0 ? 0 : PCRE2_NO_UTF_CHECK, match.get(), nullptr) < 0)
      throw std::runtime_error("the text is not UTF-8");
    words.push_back(text.substr(start, pcre2_get_ovector_pointer(match.get())[1] - start));
  }
  return words;
}

}  // namespace

Tokenizer::Tokenizer(const std::filesystem::path& path) {
  with_json(path, [&](const nlohmann::json& file) {
    const nlohmann::json& model = file.at("model");
    texts_.resize(model.at("vocab").size());
    for (const auto& [spelling, token] : model.at("vocab").items())
      tokens_[texts_.at(token) = bytes_of(spelling)] = token;
    // A merge is a pair, or in older files its two parts with a space between.
    for (const nlohmann::json& merge : model.at("merges")) {
      const std::string both =
          merge.is_string() ? merge.get<std::string>()
                            : merge.at(0).get<std::string>() + " " + merge.at(1).get<std::string>();
      const std::string left = bytes_of(both.substr(0, both.find(' ')));
      const std::string right = bytes_of(both.substr(both.find(' ') + 1));
      merges_.insert(
          {{tokens_.at(left), tokens_.at(right)}, {merges_.size(), tokens_.at(left + right)}});
    }
  });
}

std::vector<int64_t> Tokenizer::encode(std::string_view text) const {
  std::vector<int64_t> tokens;
  while (true) {
    const size_t end = text.find(kEndOfText);
    for (const std::string_view word : words_of(text.substr(0, end))) encode_word(word, tokens);
    if (end == std::string_view::npos) return tokens;
    tokens.push_back(tokens_.at(std::string(kEndOfText)));
    text.remove_prefix(end + kEndOfText.size());
  }
}

void Tokenizer::encode_word(std::string_view word, std::vector<int64_t>& tokens) const {
  std::vector<int64_t> parts;
  for (const char byte : word) parts.push_back(tokens_.at(std::string(1, byte)));
  while (true) {
    auto best = merges_.end();
    for (size_t k = 0; k + 1 < parts.size(); ++k) {
      const auto found = merges_.find({parts[k], parts[k + 1]});
      if (found != merges_.end() &&
          (best == merges_.end() || found->second.rank < best->second.rank))
        best = found;
    }
    if (best == merges_.end()) break;
    size_t kept = 0;
    for (size_t k = 0; k < parts.size(); ++k) {
      const bool merges = k + 1 < parts.size() && std::pair(parts[k], parts[k + 1]) == best->first;
      parts[kept++] = merges ? best->second.token : parts[k];
      k += merges ? 1 : 0;
    }
    parts.resize(kept);
  }
  tokens.insert(tokens.end(), parts.begin(), parts.end());
}

}  // namespace examples
