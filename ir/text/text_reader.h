#pragma once
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "ir/graph/graph.h"

namespace weft {

/// Room for the most nodes that a graph may have.
inline constexpr int64_t kMaxTextBytes = int64_t{64} << 20;

/// The tokens and expressions that graph text and kernel text share. White space and `#` comments
/// separate tokens. Every failure is an `Error` that gives the file, line and column, and then that
/// line with a caret under the place.
class TextReader {
 public:
  /// It borrows both.
  explicit TextReader(std::string_view text, std::string_view file = "text");

  /// Consumes the next token if it is `token`.
  bool accept(std::string_view token);
  void expect(std::string_view token);
  std::string_view peek() const { return token_; }
  /// The next token, for a message.
  std::string found() const;
  std::string_view next();
  void expect_end() const;
  [[noreturn]] void fail(std::string_view message) const;

  /// Gives any error of `work`, which reads nothing, the current place.
  void blame(const std::function<void()>& work) const;

  int64_t integer();
  /// Undoes `escaped`, within double quotes.
  std::string string();
  /// The number in a token such as `b2`.
  int numbered(char prefix);
  Op op();
  ScalarType dtype();
  Literal literal(ScalarType dtype);
  /// Reads `open item, item, ... close`.
  void list(std::string_view open, std::string_view close, const std::function<void()>& item);

  /// Reads the `symbol s0 = 128` lines that open a text.
  std::shared_ptr<Symbols> symbol_declarations();
  Size size();
  Shape shape();
  /// An index over loops with the given extents.
  Index index(const Shape& loops) {
    is_in_kernel_ = true;
    return sum(loops, 0);
  }

 private:
  void advance();
  size_t skip_space(size_t position) const;
  Index combine(const Index& a, const Index& b, bool multiplies) const;
  Index sum(const Shape& loops, int depth);
  Index product(const Shape& loops, int depth);
  Index factor(const Shape& loops, int depth);
  Size divisor(int depth);

  std::string_view file_;
  std::string_view text_;
  std::string_view token_;
  bool is_in_kernel_ = false;
  std::shared_ptr<Symbols> symbols_ = std::make_shared<Symbols>();
};

/// The lines that `symbol_declarations` reads.
std::string symbol_declarations_text(const Symbols& symbols);

}  // namespace weft
