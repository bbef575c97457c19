#include "ir/origin.h"

#include <set>

#include "support/check.h"
#include "support/lock.h"

namespace weft {
namespace {

// They are never freed, so generated names must not grow them without end.
constexpr size_t kMaxOrigins = 1'000'000;

// Of the well-formed character that the text starts with, or 0.
size_t character_length(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < 0x80) return 1;
  const size_t length = 2 + size_t{first >= 0xE0} + size_t{first >= 0xF0};
  if (first < 0xC2 || first > 0xF4 || text.size() < length) return 0;
  char32_t code = first & (0x7F >> length);
  for (size_t k = 1; k < length; ++k) {
    if ((text[k] & 0xC0) != 0x80) return 0;
    code = code << 6 | (text[k] & 0x3F);
  }
  const bool is_shortest = length == 2 || code >= (length == 3 ? 0x800U : 0x10000U);
  const bool is_character =
      code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF) && (code & 0xFFFE) != 0xFFFE;
  return is_shortest && is_character && code >= 0xA0 ? length : 0;
}

}  // namespace

const Origin* intern(const Origin& origin) {
  static std::mutex mutex;
  static auto& known = *new std::set<Origin>;
  const Lock lock(mutex);
  const auto found = known.size() < kMaxOrigins ? known.insert(origin).first : known.find(origin);
  return found == known.end() ? nullptr : &*found;
}

const Origin* of_gradient(const Origin* origin) {
  if (origin == nullptr) return nullptr;
  return intern({origin->file, origin->line, origin->op, origin->scope, "", true});
}

std::string place_of(const Origin* origin) {
  if (origin == nullptr) return "";
  std::string text = escaped(origin->file.substr(origin->file.rfind('/') + 1));
  if (origin->line > 0) text += fmt::format(":{}", origin->line);
  if (!origin->scope.empty()) text += (text.empty() ? "" : " in ") + escaped(origin->scope);
  return origin->is_gradient && !text.empty() ? text + " (gradient)" : text;
}

std::string escaped(std::string_view text, bool goes_in_quotes) {
  std::string result;
  while (!text.empty()) {
    const auto first = static_cast<unsigned char>(text[0]);
    const size_t length = first < ' ' || first == 0x7F ? 0 : character_length(text);
    if (goes_in_quotes && (first == '"' || first == '\\')) result += '\\';
    result += length == 0 ? fmt::format("\\x{:02x}", first) : std::string(text.substr(0, length));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

}  // namespace weft
