#include "examples/language/wordpiece.h"

#include <utf8proc.h>

#include <algorithm>
#include <cctype>
#include <memory>

#include "examples/json_file.h"

namespace examples {
namespace {

// In letters. A longer word is unknown.
constexpr int kLongestWord = 100;

bool is_between(int32_t letter, utf8proc_category_t first, utf8proc_category_t last) {
  return utf8proc_category(letter) >= first && utf8proc_category(letter) <= last;
}

// Punctuation and the Chinese characters.
bool is_a_word_by_itself(int32_t letter) {
  constexpr std::array<std::pair<int32_t, int32_t>, 5> kChinese{{{0x3400, 0x4DBF},
                                                                 {0x4E00, 0x9FFF},
                                                                 {0xF900, 0xFAFF},
                                                                 {0x20000, 0x2CEAF},
                                                                 {0x2F800, 0x2FA1F}}};
  return (letter < 0x80 && std::ispunct(letter) != 0) ||
         is_between(letter, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO) ||
         std::ranges::any_of(kChinese, [&](const auto& block) {
           return letter >= block.first && letter <= block.second;
         });
}

// In lower case, and with no accents or control characters.
std::vector<std::string> words_of(const std::string& text) {
  const auto decompose = [&](std::vector<int32_t>& letters) {
    return utf8proc_decompose(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text),
                              letters.data(), std::ssize(letters), UTF8PROC_DECOMPOSE);
  };
  std::vector<int32_t> letters;
  const auto count = decompose(letters);
  if (count < 0) throw std::runtime_error("a sentence is not UTF-8");
  letters.resize(count);
  decompose(letters);
  std::vector<std::string> words(1);
  for (const int32_t letter : letters) {
    const bool is_space = letter == '\t' || letter == '\n' || letter == '\r' ||
                          is_between(letter, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
    if (is_space || is_a_word_by_itself(letter)) words.emplace_back();
    if (is_space || utf8proc_category(letter) == UTF8PROC_CATEGORY_MN ||
        is_between(letter, UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CO))
      continue;
    std::array<uint8_t, 4> bytes{};
    words.back().append(bytes.begin(), bytes.begin() + utf8proc_encode_char(
                                                           utf8proc_tolower(letter), bytes.data()));
    if (is_a_word_by_itself(letter)) words.emplace_back();
  }
  return words;
}

}  // namespace

WordPiece::WordPiece(const std::filesystem::path& file) {
  with_json(file, [&](const nlohmann::json& json) { json.at("model").at("vocab").get_to(ids_); });
  for (const char* mark : {"[CLS]", "[SEP]", "[UNK]"}) {
    if (!ids_.contains(mark))
      throw std::runtime_error(file.string() + " is not BERT's tokenizer: it lacks " + mark);
  }
}

// Each piece is the longest that is known. All but the first start with "##".
void WordPiece::add_word(std::string_view word, std::vector<int64_t>& ids) const {
  const size_t first = ids.size();
  const bool is_short =
      std::ranges::count_if(word, [](char byte) { return (byte & 0xC0) != 0x80; }) <= kLongestWord;
  while (!word.empty()) {
    size_t length = is_short ? word.size() : 0;
    const auto piece = [&] {
      return (ids.size() == first ? "" : "##") + std::string(word.substr(0, length));
    };
    while (length > 0 && !ids_.contains(piece())) --length;
    if (length == 0) {
      ids.resize(first);
      ids.push_back(ids_.at("[UNK]"));
      return;
    }
    ids.push_back(ids_.at(piece()));
    word.remove_prefix(length);
  }
}

std::vector<int64_t> WordPiece::encode(const std::string& text) const {
  std::vector<int64_t> ids{ids_.at("[CLS]")};
  for (const std::string& word : words_of(text)) add_word(word, ids);
  ids.push_back(ids_.at("[SEP]"));
  return ids;
}

}  // namespace examples
