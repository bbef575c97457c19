// BERT's uncased WordPiece tokenizer, from a model's `tokenizer.json`.
#pragma once
#include <filesystem>
#include <string>
#include <unordered_map>
#include <vector>

namespace examples {

class WordPiece {
 public:
  explicit WordPiece(const std::filesystem::path& file);
  /// Between the marks for a start and an end. It throws unless the text is UTF-8.
  std::vector<int64_t> encode(const std::string& text) const;

 private:
  void add_word(std::string_view word, std::vector<int64_t>& ids) const;

  std::unordered_map<std::string, int64_t> ids_;
};

}  // namespace examples
