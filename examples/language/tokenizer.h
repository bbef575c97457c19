#pragma once
#include <unordered_map>

#include "examples/language/vocabulary.h"

namespace examples {

/// Byte-pair encoding. Text is cut into words, and within each the neighbouring tokens that were
/// learned first are merged first.
class Tokenizer {
 public:
  explicit Tokenizer(Vocabulary vocabulary);
  Tokenizer(const Tokenizer&) = delete;
  Tokenizer& operator=(const Tokenizer&) = delete;

  /// A whole text, with any token that texts start with. It must be UTF-8.
  std::vector<int64_t> encode(std::string_view text) const;
  /// A part of one. If it `is_plain`, what looks like a control token is only text.
  void append(std::string_view text, bool is_plain, std::vector<int64_t>& tokens) const;
  /// A token's bytes, which may be only part of a character. One that it lacks has none.
  std::string_view decode(int64_t token) const;
  /// The control token or literal that is spelled so.
  std::optional<int64_t> find_literal(std::string_view text) const;

 private:
  struct Merge {
    double rank;
    int64_t token;
  };
  std::optional<Merge> merge_of(int64_t left, int64_t right) const;
  void append_words(std::string text, std::vector<int64_t>& tokens) const;
  std::vector<int64_t> smallest_parts(std::string_view word) const;
  void append_word(std::string_view word, std::vector<int64_t>& tokens) const;

  Vocabulary vocabulary_;
  std::unordered_map<std::string_view, int64_t> texts_, bytes_;
  std::vector<int64_t> literals_;
  std::unordered_map<int64_t, Merge> merges_;  // By both tokens, in one number.
};

}  // namespace examples
