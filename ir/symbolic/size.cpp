#include "ir/symbolic/size.h"

#include <algorithm>

#include "support/check.h"

namespace weft {

bool Guard::holds(std::span<const int64_t> symbols) const {
  const int64_t result = value.evaluate(symbols);
  if (relation == Relation::kNonNegative) return result >= 0;
  return (result == 0) == (relation == Relation::kZero);
}

std::string to_string(const Guard& guard) {
  if (guard.relation == Guard::Relation::kNonNegative) return fmt::format("{} >= 0", guard.value);
  return fmt::format("{} {} 0", guard.value,
                     guard.relation == Guard::Relation::kZero ? "==" : "!=");
}

bool Symbols::admit(std::span<const int64_t> values) const {
  return std::ranges::all_of(guards, [&](const Guard& guard) { return guard.holds(values); });
}

Size::Size(Polynomial value, std::shared_ptr<Symbols> symbols)
    : hint_(value.evaluate(symbols->hints)) {
  if (!value.is_constant()) {
    symbolic_ = std::make_shared<const Symbolic>(Symbolic{std::move(value), std::move(symbols)});
  }
}

std::shared_ptr<Symbols> Size::symbols_of(const Size& a, const Size& b) {
  return (a.symbolic_ ? a : b).symbolic_->symbols;
}

void Size::add_guard(Guard::Relation relation) const {
  if (symbolic_) symbolic_->symbols->guards.insert({symbolic_->value, relation});
}

Size operator+(const Size& a, const Size& b) {
  if (a.is_constant() && b.is_constant()) return exact_sum(a.hint_, b.hint_);
  if (a.is(0) || b.is(0)) return a.is(0) ? b : a;
  return {a.polynomial() + b.polynomial(), Size::symbols_of(a, b)};
}

Size operator-(const Size& a, const Size& b) {
  if (a.is_constant() && b.is_constant()) return exact_sum(a.hint_, exact_product(b.hint_, -1));
  return {a.polynomial() - b.polynomial(), Size::symbols_of(a, b)};
}

Size operator*(const Size& a, const Size& b) {
  if (a.is_constant() && b.is_constant()) return exact_product(a.hint_, b.hint_);
  if (a.is(1) || b.is(1)) return a.is(1) ? b : a;
  return {a.polynomial() * b.polynomial(), Size::symbols_of(a, b)};
}

std::pair<Size, Size> divide(const Size& a, const Size& b) {
  WEFT_ASSERT(!b.is(0), "divided the size {} by zero", a);
  if (a.is_constant() && b.is_constant()) return {a.hint_ / b.hint_, a.hint_ % b.hint_};
  const auto [quotient, remainder] = a.polynomial().divide(b.polynomial());
  return {Size(quotient, Size::symbols_of(a, b)), Size(remainder, Size::symbols_of(a, b))};
}

bool operator==(const Size& a, const Size& b) {
  const bool equal = a.hint_ == b.hint_;
  (a - b).add_guard(equal ? Guard::Relation::kZero : Guard::Relation::kNonZero);
  return equal;
}

bool operator<=(const Size& a, const Size& b) {
  const bool at_most = a.hint_ <= b.hint_;
  (at_most ? b - a : a - b - 1).add_guard(Guard::Relation::kNonNegative);
  return at_most;
}

std::strong_ordering compare_forms(const Size& a, const Size& b) {
  if (a.hint_ != b.hint_) return a.hint_ <=> b.hint_;
  if (a.symbolic_ && b.symbolic_) return a.symbolic_->value <=> b.symbolic_->value;
  return int{b.is_constant()} <=> int{a.is_constant()};
}

int64_t pinned(const Size& size) {
  WEFT_ASSERT(size == size.hint(), "{} differs from its own hint", size);
  return size.hint();
}

std::optional<Size> divide_exactly(const Size& a, const Size& b) {
  if (b.is(0)) return std::nullopt;
  const auto [quotient, remainder] = divide(a, b);
  if (!remainder.is(0)) return std::nullopt;
  return quotient;
}

std::string to_string(const Size& size) {
  return size.is_constant() ? std::to_string(size.hint()) : to_string(size.polynomial());
}

Size element_count(const Shape& shape) {
  Size count = 1;
  for (const Size& size : shape) count = count * size;
  return count;
}

bool identical(const Shape& a, const Shape& b) {
  return std::ranges::equal(a, b, [](const Size& x, const Size& y) { return identical(x, y); });
}

std::string to_string(const Shape& shape) {
  return "[" + comma_separated(shape, [](const Size& size) { return to_string(size); }) + "]";
}

}  // namespace weft
