#pragma once
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace examples {

/// What defines a byte-pair encoding.
struct Vocabulary {
  enum class Kind : uint8_t {
    kText,
    kByte,     ///< It stands in for a part of a character that has no token.
    kLiteral,  ///< It is found in a text before that is cut into words...
    kControl,  ///< ...as this is too, unless the text is plain.
  };
  struct Token {
    std::string bytes;
    Kind kind = Kind::kText;
  };
  std::vector<Token> tokens;

  /// Pairs of tokens' bytes, the first to be merged first. If there are none, any pair that makes a
  /// token is merged, by these scores of the tokens.
  std::vector<std::pair<std::string, std::string>> merges;
  std::vector<float> scores;

  /// Each cuts the words further, at both ends of its matches.
  std::vector<std::string> patterns;
  /// Whether merging starts from bytes, as in GPT-2, or from characters, as in SentencePiece.
  bool starts_from_bytes = true;
  bool takes_whole_words = false;
  /// Where a space is put before text.
  enum class Space : uint8_t { kNowhere, kAtStartIfMissing, kAtStartAndAfterLiterals };
  Space space = Space::kNowhere;
  std::optional<int64_t> first_token;
};

/// From a tokenizer.json, or a GGUF file's metadata. Each refuses what it cannot follow.
Vocabulary read_vocabulary(const std::filesystem::path& path);
Vocabulary vocabulary_in(const std::map<std::string, std::string>& metadata);

}  // namespace examples
