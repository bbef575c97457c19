// Sizes that are constants or symbols.
//
// A plan is built while looking at one example of each symbol, its *hint*. Comparing two sizes
// answers for the hints and records the answer as a *guard*; the plan is reused only for sizes that
// satisfy every guard. So a pass is written as if all sizes were numbers and cannot forget an
// assumption. A pass that merely hopes for a fact asks with `identical` or `assume_at_most`, which
// constrain the plan less.
#pragma once
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "ir/symbolic/polynomial.h"

namespace weft {

/// A fact about symbols that a plan relies on.
struct Guard {
  enum class Relation : uint8_t { kZero, kNonZero, kNonNegative };
  Polynomial value;
  Relation relation;

  bool holds(std::span<const int64_t> symbols) const;
  auto operator<=>(const Guard&) const = default;
};
std::string to_string(const Guard& guard);

/// The symbols of one graph, shared by all its sizes and by what passes derive from it.
struct Symbols {
  std::vector<int64_t> hints;
  std::set<Guard> guards;

  /// Whether every guard holds.
  bool admit(std::span<const int64_t> values) const;
};

/// A size, stride or offset.
class Size {
 public:
  Size(int64_t constant = 0) : hint_(constant) {}
  Size(Polynomial value, std::shared_ptr<Symbols> symbols);

  bool is_constant() const { return symbolic_ == nullptr; }
  /// Whether this is the constant `value`. Adds no guard.
  bool is(int64_t value) const { return is_constant() && hint_ == value; }
  /// The example value. It adds no guard, so it may steer only speed, never results.
  int64_t hint() const { return hint_; }
  Polynomial polynomial() const { return symbolic_ ? symbolic_->value : Polynomial(hint_); }
  int64_t evaluate(std::span<const int64_t> symbols) const {
    return symbolic_ ? symbolic_->value.evaluate(symbols) : hint_;
  }

  friend Size operator+(const Size& a, const Size& b);
  friend Size operator-(const Size& a, const Size& b);
  friend Size operator*(const Size& a, const Size& b);
  /// Quotient and remainder as polynomials: `a == quotient * b + remainder` for all symbols.
  friend std::pair<Size, Size> divide(const Size& a, const Size& b);

  // These answer for the hints and add a guard.
  friend bool operator==(const Size& a, const Size& b);
  friend bool operator<=(const Size& a, const Size& b);
  friend bool operator>=(const Size& a, const Size& b) { return b <= a; }
  friend bool operator<(const Size& a, const Size& b) { return !(b <= a); }
  friend bool operator>(const Size& a, const Size& b) { return !(a <= b); }

  /// A total order on the expressions themselves. Adds no guard.
  friend std::strong_ordering compare_forms(const Size& a, const Size& b);

 private:
  struct Symbolic {
    Polynomial value;
    std::shared_ptr<Symbols> symbols;
  };
  static std::shared_ptr<Symbols> symbols_of(const Size& a, const Size& b);
  void add_guard(Guard::Relation relation) const;

  int64_t hint_ = 0;
  std::shared_ptr<const Symbolic> symbolic_;
};

/// Equal whatever the symbols are. Adds no guard.
inline bool identical(const Size& a, const Size& b) { return std::is_eq(compare_forms(a, b)); }
/// `a <= b`, with a guard only if the answer is yes.
inline bool assume_at_most(const Size& a, const Size& b) { return a.hint() <= b.hint() && a <= b; }
/// The hint, with a guard that the size is just that.
int64_t pinned(const Size& size);
/// `a / b`, if that leaves no remainder whatever the symbols are.
std::optional<Size> divide_exactly(const Size& a, const Size& b);

std::string to_string(const Size& size);

using Shape = std::vector<Size>;
Size element_count(const Shape& shape);
bool identical(const Shape& a, const Shape& b);
std::string to_string(const Shape& shape);
inline Shape to_shape(std::span<const int64_t> sizes) { return {sizes.begin(), sizes.end()}; }

}  // namespace weft
