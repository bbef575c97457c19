#include "tools/graph_file.h"

#include <iconv.h>

#include <cstdio>
#include <system_error>

#include "ir/text/graph_text.h"
#include "ir/text/text_reader.h"

namespace weft {
namespace {

// It stops once past the limit, so endless input is refused too.
std::string read_all(FILE* file, const std::string& name) {
  constexpr size_t kStep = size_t{1} << 16;
  std::string text;
  while (std::ssize(text) <= kMaxTextBytes && std::feof(file) == 0) {
    const size_t filled = text.size();
    text.resize(filled + kStep);
    text.resize(filled + std::fread(&text[filled], 1, kStep, file));
    WEFT_CHECK(std::ferror(file) == 0, "{}: {}", name, std::generic_category().message(errno));
  }
  return text;
}

// PowerShell's `>` writes it.
std::string from_utf16(std::string text, const std::string& name) {
  std::string result(2 * text.size(), '\0');
  char* from = text.data();
  char* to = result.data();
  size_t left = text.size();
  size_t room = result.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  WEFT_CHECK(reinterpret_cast<intptr_t>(converter) != -1, "{}: this system cannot read UTF-16",
             name);
  iconv(converter, &from, &left, &to, &room);
  iconv_close(converter);
  WEFT_CHECK(left == 0, "{}: it is not valid UTF-16, at byte {}", name, text.size() - left);
  return result.substr(0, result.size() - room);
}

}  // namespace

Graph read_graph(const std::string& path) {
  const bool is_standard = path == "-";
  const std::string name = is_standard ? "<stdin>" : path;
  const std::unique_ptr<FILE, int (*)(FILE*)> opened(
      is_standard ? nullptr : std::fopen(path.c_str(), "rb"), std::fclose);
  WEFT_CHECK(is_standard || opened, "{}: {}", name, std::generic_category().message(errno));
  const std::string text = read_all(is_standard ? stdin : opened.get(), name);
  const bool is_wide = std::ssize(text) <= kMaxTextBytes &&
                       (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"));
  return parse_graph(is_wide ? from_utf16(text, name) : text, name);
}

}  // namespace weft
