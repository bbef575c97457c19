#include "examples/language/tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <utf8proc.h>

#include <algorithm>
#include <memory>
#include <queue>
#include <stdexcept>

namespace examples {
namespace {

using Kind = Vocabulary::Kind;
using Words = std::vector<std::string_view>;

int64_t key_of(int64_t left, int64_t right) { return left << 32 | right; }

size_t first_character_length(std::string_view text) {
  utf8proc_int32_t character = 0;
  const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                       std::ssize(text), &character);
  if (length <= 0) throw std::runtime_error("the text is not UTF-8");
  return length;
}

Words cut_at_matches(const Words& words, const std::string& expression) {
  int error = 0;
  size_t place = 0;
  const std::unique_ptr<pcre2_code, void (*)(pcre2_code*)> pattern(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(expression.data()), expression.size(),
                    PCRE2_UTF | PCRE2_UCP, &error, &place, nullptr),
      pcre2_code_free);
  if (!pattern) throw std::runtime_error("the tokenizer's pattern is not valid: " + expression);
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  Words parts;
  for (const std::string_view word : words) {
    for (size_t start = 0; start < word.size();) {
      const int found =
          pcre2_match(pattern.get(), reinterpret_cast<PCRE2_SPTR>(word.data()), word.size(), start,
                      PCRE2_NOTEMPTY | (start == 0 ? 0 : PCRE2_NO_UTF_CHECK), match.get(), nullptr);
      if (found < PCRE2_ERROR_NOMATCH) throw std::runtime_error("the text is not UTF-8");
      for (const int side : {0, 1}) {
        const size_t end = found < 0 ? word.size() : pcre2_get_ovector_pointer(match.get())[side];
        if (end > start) parts.push_back(word.substr(start, end - start));
        start = end;
      }
    }
  }
  return parts;
}

}  // namespace

Tokenizer::Tokenizer(Vocabulary vocabulary) : vocabulary_(std::move(vocabulary)) {
  texts_.reserve(vocabulary_.tokens.size());
  for (int64_t token = 0; token < std::ssize(vocabulary_.tokens); ++token) {
    const auto& [bytes, kind] = vocabulary_.tokens[token];
    if (bytes.empty()) continue;
    if (kind == Kind::kText || kind == Kind::kByte) {
      (kind == Kind::kText ? texts_ : bytes_).emplace(bytes, token);
    } else {
      literals_.push_back(token);
    }
  }
  merges_.reserve(vocabulary_.merges.size());
  for (const auto& [left, right] : vocabulary_.merges) {
    const auto first = texts_.find(left);
    const auto second = texts_.find(right);
    const auto both = texts_.find(left + right);
    if (first == texts_.end() || second == texts_.end() || both == texts_.end()) continue;
    merges_.insert({key_of(first->second, second->second),
                    {static_cast<double>(merges_.size()), both->second}});
  }
  vocabulary_.merges = {};
}

std::string_view Tokenizer::decode(int64_t token) const {
  if (token >= std::ssize(vocabulary_.tokens)) return {};
  return vocabulary_.tokens[token].bytes;
}

std::optional<int64_t> Tokenizer::find_literal(std::string_view text) const {
  const auto found =
      std::ranges::find(literals_, text, [&](int64_t token) { return decode(token); });
  return found == literals_.end() ? std::nullopt : std::optional(*found);
}

std::vector<int64_t> Tokenizer::encode(std::string_view text) const {
  std::vector<int64_t> tokens;
  if (vocabulary_.first_token) tokens.push_back(*vocabulary_.first_token);
  if (vocabulary_.space == Vocabulary::Space::kAtStartIfMissing && !text.starts_with(' ') &&
      !text.empty() && std::ranges::none_of(literals_, [&](int64_t token) {
        return text.starts_with(decode(token));
      })) {
    append(" " + std::string(text), false, tokens);
  } else {
    append(text, false, tokens);
  }
  return tokens;
}

// The first literal wins, and of those the longest.
void Tokenizer::append(std::string_view text, bool is_plain, std::vector<int64_t>& tokens) const {
  size_t start = 0;
  for (size_t place = 0; place < text.size(); ++place) {
    std::optional<int64_t> best;
    for (const int64_t token : literals_) {
      if (text.substr(place).starts_with(decode(token)) &&
          (!is_plain || vocabulary_.tokens[token].kind != Kind::kControl) &&
          (!best || decode(token).size() > decode(*best).size()))
        best = token;
    }
    if (!best) continue;
    append_words(std::string(text.substr(start, place - start)), tokens);
    tokens.push_back(*best);
    start = place + decode(*best).size();
    place = start - 1;
  }
  append_words(std::string(text.substr(start)), tokens);
}

void Tokenizer::append_words(std::string text, std::vector<int64_t>& tokens) const {
  if (text.empty()) return;
  if (vocabulary_.space == Vocabulary::Space::kAtStartAndAfterLiterals) text.insert(0, " ");
  Words words{text};
  for (const std::string& pattern : vocabulary_.patterns) words = cut_at_matches(words, pattern);
  for (const std::string_view word : words) append_word(word, tokens);
}

std::optional<Tokenizer::Merge> Tokenizer::merge_of(int64_t left, int64_t right) const {
  if (vocabulary_.scores.empty()) {
    const auto found = merges_.find(key_of(left, right));
    return found == merges_.end() ? std::nullopt : std::optional(found->second);
  }
  const auto& [first, first_kind] = vocabulary_.tokens[left];
  const auto& [second, second_kind] = vocabulary_.tokens[right];
  const auto found = texts_.find(first + second);
  if (found == texts_.end() || first_kind == Kind::kByte || second_kind == Kind::kByte)
    return std::nullopt;
  return Merge{-vocabulary_.scores.at(found->second), found->second};
}

std::vector<int64_t> Tokenizer::smallest_parts(std::string_view word) const {
  std::vector<int64_t> parts;
  for (size_t length = 0; !word.empty(); word.remove_prefix(length)) {
    length = vocabulary_.starts_from_bytes ? 1 : first_character_length(word);
    if (const auto found = texts_.find(word.substr(0, length)); found != texts_.end()) {
      parts.push_back(found->second);
      continue;
    }
    for (size_t k = 0; k < length; ++k) {
      const auto found = bytes_.find(word.substr(k, 1));
      if (found == bytes_.end()) {
        throw std::runtime_error("the model has no token for the text's byte " +
                                 std::to_string(static_cast<unsigned char>(word[k])));
      }
      parts.push_back(found->second);
    }
  }
  return parts;
}

// The parts are a linked list. A pair in the queue is stale once either of its parts has changed.
void Tokenizer::append_word(std::string_view word, std::vector<int64_t>& tokens) const {
  if (vocabulary_.takes_whole_words && texts_.contains(word)) {
    tokens.push_back(texts_.at(word));
    return;
  }
  constexpr int64_t kMerged = -1;
  std::vector<int64_t> parts = smallest_parts(word);
  const int64_t count = std::ssize(parts);
  std::vector<int64_t> next(count);
  std::vector<int64_t> before(count);
  using Pair = std::tuple<double, int64_t, int64_t, int64_t, int64_t>;
  std::priority_queue<Pair, std::vector<Pair>, std::greater<>> queue;
  const auto offer = [&](int64_t place) {
    if (place < 0 || next[place] == count) return;
    if (const std::optional<Merge> merge = merge_of(parts[place], parts[next[place]]))
      queue.emplace(merge->rank, place, parts[place], parts[next[place]], merge->token);
  };
  for (int64_t place = 0; place < count; ++place) {
    before[place] = place - 1;
    next[place] = place + 1;
    offer(place);
  }
  while (!queue.empty()) {
    const auto [rank, place, left, right, token] = queue.top();
    queue.pop();
    if (parts[place] != left || next[place] == count || parts[next[place]] != right) continue;
    parts[place] = token;
    parts[next[place]] = kMerged;
    next[place] = next[next[place]];
    if (next[place] < count) before[next[place]] = place;
    offer(before[place]);
    offer(place);
  }
  std::ranges::remove_copy(parts, std::back_inserter(tokens), kMerged);
}

}  // namespace examples
