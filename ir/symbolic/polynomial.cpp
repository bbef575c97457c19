#include "ir/symbolic/polynomial.h"

#include <algorithm>
#include <cstdlib>
#include <iterator>

#include "ir/symbolic/overflow.h"
#include "support/check.h"

namespace weft {

// The lowest number is left out, since it has no negative.
int64_t exact_sum(int64_t a, int64_t b) {
  int64_t sum = 0;
  WEFT_CHECK_AS(SizeOverflow, !__builtin_add_overflow(a, b, &sum) && sum != INT64_MIN,
                "the size {} + {} is too large", a, b);
  return sum;
}

int64_t exact_product(int64_t a, int64_t b) {
  int64_t product = 0;
  WEFT_CHECK_AS(SizeOverflow, !__builtin_mul_overflow(a, b, &product) && product != INT64_MIN,
                "the size {} * {} is too large", a, b);
  return product;
}

Polynomial::Polynomial(int64_t constant) { add({}, constant); }

Polynomial Polynomial::symbol(int number) {
  Polynomial result;
  result.add({number}, 1);
  return result;
}

void Polynomial::add(const Monomial& monomial, int64_t coefficient) {
  terms_[monomial] = exact_sum(terms_[monomial], coefficient);
  if (terms_[monomial] == 0) terms_.erase(monomial);
}

bool Polynomial::is_constant() const { return terms_.empty() || terms_.begin()->first.empty(); }

int64_t Polynomial::evaluate(std::span<const int64_t> symbols) const {
  // Unsigned, so that trying a plan on sizes far from its own wraps and does not overflow.
  uint64_t sum = 0;
  for (const auto& [monomial, coefficient] : terms_) {
    auto product = static_cast<uint64_t>(coefficient);
    for (const int symbol : monomial) product *= static_cast<uint64_t>(symbols[symbol]);
    sum += product;
  }
  return static_cast<int64_t>(sum);
}

std::pair<Polynomial, Polynomial> Polynomial::divide(const Polynomial& divisor) const {
  WEFT_ASSERT(!divisor.terms_.empty(), "divided {} by zero", *this);
  const auto& [leading, leading_coefficient] = *divisor.terms_.begin();
  Polynomial quotient;
  Polynomial remainder;
  Polynomial rest = *this;
  while (!rest.terms_.empty()) {
    const auto [monomial, coefficient] = *rest.terms_.begin();
    if (coefficient / leading_coefficient == 0 || !std::ranges::includes(monomial, leading)) {
      remainder.add(monomial, coefficient);
      rest.add(monomial, -coefficient);
      continue;
    }
    Monomial missing;
    std::ranges::set_difference(monomial, leading, std::back_inserter(missing));
    Polynomial step;
    step.add(missing, coefficient / leading_coefficient);
    quotient = quotient + step;
    rest = rest - step * divisor;
  }
  return {quotient, remainder};
}

Polynomial operator+(Polynomial a, const Polynomial& b) {
  for (const auto& [monomial, coefficient] : b.terms_) a.add(monomial, coefficient);
  return a;
}

Polynomial operator-(Polynomial a, const Polynomial& b) {
  for (const auto& [monomial, coefficient] : b.terms_) a.add(monomial, -coefficient);
  return a;
}

Polynomial operator*(const Polynomial& a, const Polynomial& b) {
  Polynomial product;
  for (const auto& [left, left_coefficient] : a.terms_) {
    for (const auto& [right, right_coefficient] : b.terms_) {
      Polynomial::Monomial merged;
      std::ranges::merge(left, right, std::back_inserter(merged));
      product.add(merged, exact_product(left_coefficient, right_coefficient));
    }
  }
  return product;
}

std::string to_string(const Polynomial& polynomial) {
  std::string text;
  for (const auto& [monomial, coefficient] : polynomial.terms()) {
    if (!text.empty()) {
      text += coefficient < 0 ? " - " : " + ";
    } else if (coefficient < 0) {
      text += "-";
    }
    std::vector<std::string> factors;
    if (monomial.empty() || std::abs(coefficient) != 1) {
      factors.push_back(std::to_string(std::abs(coefficient)));
    }
    for (const int symbol : monomial) factors.push_back(fmt::format("s{}", symbol));
    text += fmt::format("{}", fmt::join(factors, "*"));
  }
  return text.empty() ? "0" : text;
}

}  // namespace weft
