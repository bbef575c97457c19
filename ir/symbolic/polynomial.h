#pragma once
#include <compare>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace weft {

/// These throw `Error` if the result does not fit.
int64_t exact_sum(int64_t a, int64_t b);
int64_t exact_product(int64_t a, int64_t b);

/// A polynomial with integer coefficients over numbered symbols, such as `4*s0*s1 + 2`. Its form is
/// canonical, so equal polynomials compare equal.
class Polynomial {
 public:
  Polynomial() = default;
  explicit Polynomial(int64_t constant);
  static Polynomial symbol(int number);

  bool is_constant() const;
  /// The value when symbol `k` is `symbols[k]`.
  int64_t evaluate(std::span<const int64_t> symbols) const;

  /// Long division: `*this == quotient * divisor + remainder`, with coefficients rounded to zero.
  std::pair<Polynomial, Polynomial> divide(const Polynomial& divisor) const;

  /// The symbols multiplied in one term, sorted, with repeats for powers.
  using Monomial = std::vector<int>;
  /// Graded order, highest first, which is what makes long division terminate.
  struct Order {
    bool operator()(const Monomial& a, const Monomial& b) const {
      return a.size() != b.size() ? a.size() > b.size() : a < b;
    }
  };
  using Terms = std::map<Monomial, int64_t, Order>;
  const Terms& terms() const { return terms_; }

  friend Polynomial operator+(Polynomial a, const Polynomial& b);
  friend Polynomial operator-(Polynomial a, const Polynomial& b);
  friend Polynomial operator*(const Polynomial& a, const Polynomial& b);
  auto operator<=>(const Polynomial&) const = default;

 private:
  void add(const Monomial& monomial, int64_t coefficient);
  Terms terms_;
};

std::string to_string(const Polynomial& polynomial);

}  // namespace weft
