// Phrases that the explanation, the log, the profile and the report share.
#pragma once
#include <span>

#include "ir/graph/graph.h"

namespace weft {

/// `model.py:3, 5-7; util.py:9 in encoder`. It is empty if nothing is known.
std::string places_text(std::span<const Origin* const> origins);
/// ` at model.py:3`, or nothing.
std::string at(const Origin* origin);
/// `"hidden" (f32[4, 8] from gelu at model.py:3)`, with sizes as numbers.
std::string value_text(const Node& node);
std::string bytes_text(double bytes);
/// `1 kernel`, `2 kernels`
std::string count_text(int64_t count, std::string_view noun);

/// A JSON string that is also safe within an HTML script. The text is UTF-8.
std::string json_text(std::string_view text);

}  // namespace weft
