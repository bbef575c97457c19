#include "runtime/inspect/wording.h"

#include <map>
#include <set>

#include "ir/layout.h"

namespace weft {
namespace {

std::string lines_text(const std::set<int>& lines) {
  std::string text;
  for (const int line : lines) {
    const bool follows = lines.contains(line - 1);
    if (follows && line < INT32_MAX && lines.contains(line + 1)) continue;
    const char* separator = text.empty() ? ":" : ", ";
    text += fmt::format("{}{}", follows ? "-" : separator, line);
  }
  return text;
}

}  // namespace

std::string places_text(std::span<const Origin* const> origins) {
  std::map<Origin, std::set<int>> lines;
  for (const Origin* origin : origins) {
    if (origin == nullptr || (origin->file.empty() && origin->scope.empty())) continue;
    std::set<int>& own =
        lines[{.file = origin->file, .scope = origin->scope, .is_gradient = origin->is_gradient}];
    if (origin->line > 0) own.insert(origin->line);
  }
  std::vector<std::string> places;
  for (const auto& [origin, own] : lines) {
    const Origin file{origin.file};
    const std::string name = place_of(&file);
    places.push_back(name + lines_text(own) + place_of(&origin).substr(name.size()));
  }
  return fmt::format("{}", fmt::join(places, "; "));
}

std::string at(const Origin* origin) {
  const std::string place = place_of(origin);
  return place.empty() ? "" : (origin->file.empty() ? " in " : " at ") + place;
}

std::string value_text(const Node& node) {
  const Origin* origin = node.provenance.origin;
  const std::string op =
      origin != nullptr && !origin->op.empty() ? escaped(origin->op) : to_string(node.op);
  const std::string text = fmt::format("{}{} from {}{}", ir_name(node.type.dtype),
                                       IntArrayRef(hints(node.type.shape)), op, at(origin));
  return origin != nullptr && !origin->name.empty()
             ? fmt::format("\"{}\" ({})", escaped(origin->name), text)
             : text;
}

std::string bytes_text(double bytes) {
  constexpr std::array kUnits{"B", "kB", "MB", "GB", "TB", "PB"};
  size_t unit = 0;
  for (; bytes >= 999.5 && unit + 1 < kUnits.size(); bytes /= 1000) ++unit;
  return fmt::format("{:.3g} {}", bytes, kUnits[unit]);
}

std::string count_text(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string json_text(std::string_view text) {
  std::string result = "\"";
  for (const char letter : text) {
    if (letter == '\n') {
      result += "\\n";
    } else if (static_cast<unsigned char>(letter) < ' ' || letter == '"' || letter == '\\' ||
               letter == '<') {
      result += fmt::format("\\u{:04x}", static_cast<int>(letter));
    } else {
      result += letter;
    }
  }
  return result + '"';
}

}  // namespace weft
