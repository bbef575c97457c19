// libFuzzer's target for the parser of graphs. What parses must print as text that parses to the
// same.
#include <cstdlib>
#include <optional>

#include "ir/text/graph_text.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::optional<weft::Graph> graph;
  try {
    graph = weft::parse_graph({reinterpret_cast<const char*>(data), size});
  } catch (const weft::Error& error) {
    if (!std::string_view(error.what()).starts_with("text:")) throw;
    return 0;
  }
  const std::string text = to_string(*graph);
  if (to_string(weft::parse_graph(text)) != text) std::abort();
  return 0;
}
