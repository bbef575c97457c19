// Where in the user's program a value came from.
#pragma once
#include <compare>
#include <string>
#include <string_view>

namespace weft {

/// Any field may be empty. All the text is the user's, and must be escaped wherever it is written.
struct Origin {
  std::string file;
  int line = 0;
  std::string op;     ///< The public op that was called.
  std::string scope;  ///< `encoder/attention`
  std::string name;   ///< Of the value itself.
  bool is_gradient = false;

  auto operator<=>(const Origin&) const = default;
};

/// The one lasting copy of an origin. Past a million different ones, it gives null.
const Origin* intern(const Origin& origin);

/// That of the nodes which compute the gradient of a value.
const Origin* of_gradient(const Origin* origin);

/// What a node keeps through every pass. Nodes that a pass makes get that of the one that they
/// replace.
struct Provenance {
  int recorded = -1;  ///< A node of the graph that the passes started from.
  const Origin* origin = nullptr;
  /// Of a recorded node: whether eager mode would store it, as the result of a public op.
  bool ends_op = true;
  /// Of an input: what had it computed or copied, if the program did not ask for that. It is
  /// static.
  const char* cause = nullptr;
};

/// For people: `model.py:12 in encoder (gradient)`, with only the last part of the file's path. It
/// is empty if nothing is known.
std::string place_of(const Origin* origin);

/// With `\xNN` for control characters and what is not UTF-8, and a backslash before `"` and `\`.
std::string escaped(std::string_view text, bool goes_in_quotes = true);

}  // namespace weft
