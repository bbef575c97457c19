#include "ir/text_reader.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "ir/check.h"

namespace weft {
namespace {

constexpr int kMaxNesting = 200;

bool is_word_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.' || c == '%';
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

template <typename T>
bool parse_number(std::string_view text, T& value) {
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && stop == text.end();
}

}  // namespace

TextReader::TextReader(std::string_view text) : text_(text), token_(text.substr(0, 0)) {
  advance();
}

void TextReader::advance() {
  size_t begin = token_.data() + token_.size() - text_.data();
  while (true) {
    begin = std::min(text_.find_first_not_of(" \t\r\n", begin), text_.size());
    if (begin == text_.size() || text_[begin] != '#') break;
    begin = text_.find('\n', begin);
  }
  size_t end = begin;
  const auto is_exponent_sign = [&] {
    return end > begin && is_digit(text_[begin]) && text_[end - 1] == 'e' &&
           (text_[end] == '-' || text_[end] == '+');
  };
  while (end < text_.size() && (is_word_character(text_[end]) || is_exponent_sign())) ++end;
  token_ = text_.substr(begin, std::max<size_t>(end - begin, 1));
}

std::string_view TextReader::next() {
  if (token_.empty()) fail("the text ends too early");
  const std::string_view token = token_;
  advance();
  return token;
}

bool TextReader::accept(std::string_view token) {
  if (token_ != token) return false;
  advance();
  return true;
}

void TextReader::expect(std::string_view token) {
  if (!accept(token)) fail(fmt::format("expected '{}' but found '{}'", token, token_));
}

void TextReader::expect_end() const {
  if (!token_.empty()) fail(fmt::format("expected the end but found '{}'", token_));
}

void TextReader::fail(std::string_view message) const {
  const std::string_view before = text_.substr(0, token_.data() - text_.data());
  const size_t line_start = before.rfind('\n') + 1;
  WEFT_FAIL("line {}, column {}: {}", std::ranges::count(before, '\n') + 1,
            before.size() - line_start + 1, message);
}

int64_t TextReader::integer() { return literal(kInt64).as<int64_t>(); }

int TextReader::numbered(char prefix) {
  int number = 0;
  if (!token_.starts_with(prefix) || !parse_number(token_.substr(1), number)) {
    fail(fmt::format("expected a name like '{}0' but found '{}'", prefix, token_));
  }
  advance();
  return number;
}

Op TextReader::op() {
  const std::optional<Op> op = find_op(token_);
  if (!op) fail(fmt::format("'{}' is not an op", token_));
  advance();
  return *op;
}

ScalarType TextReader::dtype() {
  for (const DtypeDef& def : kDtypes) {
    if (!def.ir_name.empty() && accept(def.ir_name)) return def.dtype;
  }
  fail(fmt::format("'{}' is not a dtype", token_));
}

Literal TextReader::literal(ScalarType dtype) {
  std::string text = accept("-") ? "-" : "";
  text += token_;
  return visit_dtype(widened(dtype), [&]<typename T>(T value) {
    bool valid = false;
    if constexpr (std::is_same_v<T, bool>) {
      value = text == "true";
      valid = value || text == "false";
    } else {
      valid = parse_number(text, value);
    }
    if (!valid) fail(fmt::format("'{}' is not a value of type {}", text, ir_name(dtype)));
    advance();
    return convert(Literal::of(value), widened(dtype), dtype);
  });
}

void TextReader::list(std::string_view open, std::string_view close,
                      const std::function<void()>& item) {
  expect(open);
  if (accept(close)) return;
  item();
  while (accept(",")) item();
  expect(close);
}

std::shared_ptr<Symbols> TextReader::symbol_declarations() {
  while (accept("symbol")) {
    expect(fmt::format("s{}", symbols_->hints.size()));
    expect("=");
    symbols_->hints.push_back(integer());
  }
  return symbols_;
}

Size TextReader::size() {
  const Index index = sum({}, 0);
  if (!index.terms().empty()) fail("a size is made of numbers and symbols only");
  return index.offset();
}

Shape TextReader::shape() {
  Shape shape;
  list("[", "]", [&] { shape.push_back(size()); });
  return shape;
}

Index TextReader::sum(const Shape& loops, int depth) {
  Index total = product(loops, depth);
  while (token_ == "+" || token_ == "-") {
    const Size sign = next() == "+" ? 1 : -1;
    total = total + product(loops, depth) * sign;
  }
  return total;
}

Index TextReader::product(const Shape& loops, int depth) {
  Index total = factor(loops, depth);
  while (accept("*")) {
    Index other = factor(loops, depth);
    if (total.terms().empty()) std::swap(total, other);
    if (!other.terms().empty()) fail("an index cannot multiply two variables");
    total = total * other.offset();
  }
  return total;
}

// The `, n)` that closes `div`, `mod` and `clamp`.
Size TextReader::divisor(int depth) {
  expect(",");
  const Index size = sum({}, depth + 1);
  if (!size.terms().empty() || size.offset().hint() <= 0) fail("expected a positive size");
  expect(")");
  return size.offset();
}

Index TextReader::factor(const Shape& loops, int depth) {
  if (depth > kMaxNesting) fail(fmt::format("nested more than {} deep", kMaxNesting));
  if (accept("-")) return factor(loops, depth + 1) * -1;
  if (accept("(")) {
    Index inner = sum(loops, depth + 1);
    expect(")");
    return inner;
  }
  if (accept("clamp")) {
    expect("(");
    const int id = numbered('%');
    return Index::value(id, divisor(depth));
  }
  if (token_ == "div" || token_ == "mod") {
    const bool is_quotient = next() == "div";
    expect("(");
    const Index operand = sum(loops, depth + 1);
    return is_quotient ? operand / divisor(depth) : operand % divisor(depth);
  }
  if (token_.starts_with('s')) {
    const int symbol = numbered('s');
    if (symbol >= std::ssize(symbols_->hints)) fail(fmt::format("s{} is not declared", symbol));
    return Index(Size(Polynomial::symbol(symbol), symbols_));
  }
  if (token_.starts_with('i')) {
    const int loop = numbered('i');
    if (loop >= std::ssize(loops)) fail(fmt::format("i{} is not declared", loop));
    return Index::loop(loop, loops[loop]);
  }
  return Index(integer());
}

std::string symbol_declarations_text(const Symbols& symbols) {
  std::string text;
  for (size_t k = 0; k < symbols.hints.size(); ++k) {
    text += fmt::format("symbol s{} = {}\n", k, symbols.hints[k]);
  }
  return text;
}

}  // namespace weft
