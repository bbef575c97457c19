#pragma once
#include <filesystem>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

namespace examples {

/// GPT-2's byte-pair encoding. Text is cut into words, and within each the neighbouring tokens that
/// were learned first are merged first.
class Tokenizer {
 public:
  /// From a tokenizer.json.
  explicit Tokenizer(const std::filesystem::path& path);

  /// The text must be UTF-8.
  std::vector<int64_t> encode(std::string_view text) const;
  /// A token's bytes, which may be only part of a character.
  const std::string& decode(int64_t token) const { return texts_.at(token); }

 private:
  void encode_word(std::string_view word, std::vector<int64_t>& tokens) const;

  struct Merge {
    size_t rank;
    int64_t token;
  };
  std::vector<std::string> texts_;
  std::unordered_map<std::string, int64_t> tokens_;
  std::map<std::pair<int64_t, int64_t>, Merge> merges_;
};

}  // namespace examples
