#include "ir/text/text_reader.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "support/check.h"

namespace weft {
namespace {

// The parser recurses, and must fit a small stack.
constexpr int kMaxNesting = 200;
// Multiplying out is exponential. Real sizes have a few terms, of a degree up to the rank.
constexpr size_t kMaxTerms = 64;
constexpr size_t kMaxDegree = 16;
// How many bytes a message shows of a token, or of a line on each side of the place.
constexpr size_t kMaxShown = 80;

// Editors and web pages put in byte-order marks and non-breaking spaces.
constexpr auto kSpaces =
    std::to_array<std::string_view>({" ", "\n", "\t", "\r", "\f", "\xC2\xA0", "\xEF\xBB\xBF"});

bool continues_character(char c) { return (c & 0xC0) == 0x80; }

std::string printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(
      result, [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7F; }, '?');
  return result;
}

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

TextReader::TextReader(std::string_view text, std::string_view file)
    : file_(file),
      text_(text.substr(text.starts_with(kSpaces.back()) ? kSpaces.back().size() : 0)),
      token_(text_.substr(0, 0)) {
  WEFT_CHECK(std::ssize(text) <= kMaxTextBytes, "{}: the text is longer than the limit of {} bytes",
             file, kMaxTextBytes);
  advance();
}

size_t TextReader::skip_space(size_t position) const {
  while (position < text_.size()) {
    const std::string_view rest = text_.substr(position);
    const auto* space = std::ranges::find_if(
        kSpaces, [&](std::string_view each) { return rest.starts_with(each); });
    if (space == kSpaces.end() && rest[0] != '#') break;
    position +=
        space != kSpaces.end() ? space->size() : std::min(rest.find_first_of("\r\n"), rest.size());
  }
  return position;
}

void TextReader::advance() {
  const size_t begin = skip_space(token_.data() + token_.size() - text_.data());
  size_t end = begin;
  const auto is_exponent_sign = [&] {
    return end > begin && is_digit(text_[begin]) && text_[end - 1] == 'e' &&
           (text_[end] == '-' || text_[end] == '+');
  };
  while (end < text_.size() && (is_word_character(text_[end]) || is_exponent_sign())) ++end;
  const bool is_mark = end == begin && end < text_.size();
  if (is_mark) ++end;
  if (is_mark && text_[begin] == '"') {
    while (end < text_.size() && text_[end] != '"' && text_[end] != '\n')
      end += text_[end] == '\\' ? 2 : 1;
    ++end;
  }
  while (end < text_.size() && continues_character(text_[end])) ++end;
  token_ = text_.substr(begin, end - begin);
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
  if (!accept(token)) fail(fmt::format("expected '{}' but found {}", token, found()));
}

void TextReader::expect_end() const {
  if (!token_.empty()) fail(fmt::format("expected the end but found {}", found()));
}

std::string TextReader::found() const {
  return token_.empty() ? "the end" : fmt::format("'{}'", escaped(token_.substr(0, kMaxShown)));
}

void TextReader::fail(std::string_view message) const {
  const size_t place = token_.data() - text_.data();
  int64_t line = 1;
  size_t start = 0;
  for (size_t k = 0; k < place; ++k) {
    if (text_[k] != '\n' && (text_[k] != '\r' || text_.substr(k + 1).starts_with('\n'))) continue;
    ++line;
    start = k + 1;
  }
  const std::string_view before = text_.substr(start, place - start);
  const std::string_view near = before.substr(before.size() - std::min(before.size(), kMaxShown));
  const std::string_view after = text_.substr(place, kMaxShown);
  std::string indent;
  for (const char c : near) {
    if (!continues_character(c)) indent += c == '\t' ? c : ' ';
  }
  WEFT_FAIL("{}:{}:{}: {}\n{}{}\n{}^", file_, line,
            std::ssize(before) - std::ranges::count_if(before, continues_character) + 1, message,
            printable(near), printable(after.substr(0, after.find_first_of("\r\n"))), indent);
}

void TextReader::blame(const std::function<void()>& work) const {
  try {
    work();
  } catch (const Error& error) {
    fail(error.what());
  }
}

std::string TextReader::string() {
  if (!token_.starts_with('"')) fail(fmt::format("expected text in quotes but found {}", found()));
  std::string text;
  for (size_t k = 1; k < token_.size(); ++k) {
    char letter = token_[k];
    if (letter == '"') {
      advance();
      return text;
    }
    if (letter == '\\') {
      const std::string_view rest = token_.substr(k + 1, 3);
      uint8_t byte = 0;
      const bool is_number =
          rest.size() == 3 && rest[0] == 'x' &&
          std::from_chars(rest.begin() + 1, rest.end(), byte, 16).ptr == rest.end();
      if (!is_number && !rest.starts_with('"') && !rest.starts_with('\\'))
        fail(R"(a backslash must start \", \\ or \xNN)");
      letter = is_number ? static_cast<char>(byte) : rest[0];
      k += is_number ? 3 : 1;
    }
    text += letter;
  }
  fail("the text in quotes does not end on its line");
}

int64_t TextReader::integer() { return literal(kInt64).as<int64_t>(); }

int TextReader::numbered(char prefix) {
  int number = 0;
  if (!token_.starts_with(prefix) || !parse_number(token_.substr(1), number)) {
    fail(fmt::format("expected a name like '{}0' but found {}", prefix, found()));
  }
  advance();
  return number;
}

Op TextReader::op() {
  const std::optional<Op> op = find_op(token_);
  if (!op) fail(fmt::format("expected an op but found {}", found()));
  advance();
  return *op;
}

ScalarType TextReader::dtype() {
  for (const DtypeDef& def : kDtypes) {
    if (!def.ir_name.empty() && accept(def.ir_name)) return def.dtype;
  }
  fail(fmt::format("expected a dtype but found {}", found()));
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
    if (!valid)
      fail(fmt::format("expected a value of type {} but found {}", ir_name(dtype), found()));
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
  list("[", "]", [&] {
    if (shape.size() == kMaxRank) fail(fmt::format("a list may have at most {} sizes", kMaxRank));
    shape.push_back(size());
  });
  return shape;
}

// Products of sums grow without bound, so each step is held to the limits.
Index TextReader::combine(const Index& a, const Index& b, bool multiplies) const {
  Index result;
  blame([&] { result = multiplies ? a * b.offset() : a + b; });
  const Polynomial polynomial = result.offset().polynomial();
  if (polynomial.terms().size() > kMaxTerms ||
      (!polynomial.is_constant() && polynomial.terms().begin()->first.size() > kMaxDegree))
    fail(fmt::format("a size may have at most {} terms, each of at most {} symbols", kMaxTerms,
                     kMaxDegree));
  return result;
}

Index TextReader::sum(const Shape& loops, int depth) {
  Index total = product(loops, depth);
  while (token_ == "+" || token_ == "-") {
    const Size sign = next() == "+" ? 1 : -1;
    total = combine(total, combine(product(loops, depth), Index(sign), true), false);
  }
  return total;
}

Index TextReader::product(const Shape& loops, int depth) {
  Index total = factor(loops, depth);
  while (accept("*")) {
    Index other = factor(loops, depth);
    if (total.terms().empty()) std::swap(total, other);
    if (!other.terms().empty()) fail("an index cannot multiply two variables");
    total = combine(total, other, true);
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
  if (accept("-")) return combine(factor(loops, depth + 1), Index(-1), true);
  if (accept("(")) {
    Index inner = sum(loops, depth + 1);
    expect(")");
    return inner;
  }
  if (token_ == "clamp" && is_in_kernel_) {
    advance();
    expect("(");
    const int id = numbered('%');
    return Index::value(id, divisor(depth));
  }
  if (is_in_kernel_ && (token_ == "div" || token_ == "mod")) {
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
