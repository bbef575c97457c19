#pragma once
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "ir/graph.h"

namespace weft {

/// The tokens and expressions that graph text and kernel text share. White space and `#` comments
/// separate tokens. Every failure is an `Error` that gives the line and column.
class TextReader {
 public:
  explicit TextReader(std::string_view text);

  /// Consumes the next token if it is `token`.
  bool accept(std::string_view token);
  void expect(std::string_view token);
  std::string_view peek() const { return token_; }
  std::string_view next();
  void expect_end() const;
  [[noreturn]] void fail(std::string_view message) const;

  int64_t integer();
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
  Index index(const Shape& loops) { return sum(loops, 0); }

 private:
  void advance();
  Index sum(const Shape& loops, int depth);
  Index product(const Shape& loops, int depth);
  Index factor(const Shape& loops, int depth);
  Size divisor(int depth);

  std::string_view text_;
  std::string_view token_;
  std::shared_ptr<Symbols> symbols_ = std::make_shared<Symbols>();
};

/// The lines that `symbol_declarations` reads.
std::string symbol_declarations_text(const Symbols& symbols);

}  // namespace weft
