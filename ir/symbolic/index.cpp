#include "ir/symbolic/index.h"

#include <algorithm>

#include "support/check.h"

namespace weft {
namespace {

std::strong_ordering compare(const Atom& a, const Atom& b) {
  if (const auto order = std::tie(a.kind, a.id) <=> std::tie(b.kind, b.id); std::is_neq(order)) {
    return order;
  }
  if (const auto order = compare_forms(a.size, b.size); std::is_neq(order)) return order;
  return a.operand ? *a.operand <=> *b.operand : std::strong_ordering::equal;
}

// Every atom is at least 0, and at most this.
Size upper_bound(const Atom& atom) {
  if (atom.kind != Atom::Kind::kDiv) return atom.size - 1;
  Size largest = atom.operand->bounds().max;
  if (largest.is_constant() && atom.size.is_constant()) return largest.hint() / atom.size.hint();
  if (const auto count = divide_exactly(largest + 1, atom.size)) return *count - 1;
  return largest;
}

std::string atom_text(const Atom& atom) {
  switch (atom.kind) {
    case Atom::Kind::kLoop: return fmt::format("i{}", atom.id);
    case Atom::Kind::kValue: return fmt::format("clamp(%{}, {})", atom.id, atom.size);
    case Atom::Kind::kDiv: return fmt::format("div({}, {})", *atom.operand, atom.size);
    case Atom::Kind::kMod: break;
  }
  return fmt::format("mod({}, {})", *atom.operand, atom.size);
}

}  // namespace

Index Index::of(Atom atom) {
  Index index;
  if (!upper_bound(atom).is(0)) index.terms_.push_back({std::move(atom), 1});
  return index;
}

Index Index::of(Atom::Kind kind, const Index& operand, const Size& divisor) {
  return of({kind, 0, divisor, std::make_shared<const Index>(operand)});
}

Size Index::stride_of(int loop) const {
  for (const Term& term : terms_) {
    if (term.atom.kind == Atom::Kind::kLoop && term.atom.id == loop) return term.coefficient;
  }
  return 0;
}

Index::Bounds Index::bounds() const {
  Bounds bounds{offset_, offset_};
  for (const auto& [atom, coefficient] : terms_) {
    Size& end = coefficient >= 0 ? bounds.max : bounds.min;
    end = end + coefficient * upper_bound(atom);
  }
  return bounds;
}

Index Index::substitute(const std::function<Index(const Atom&)>& replacement) const {
  Index result(offset_);
  for (const auto& [atom, coefficient] : terms_) {
    Index replaced = atom.operand ? atom.operand->substitute(replacement) : replacement(atom);
    if (atom.kind == Atom::Kind::kDiv) replaced = replaced / atom.size;
    if (atom.kind == Atom::Kind::kMod) replaced = replaced % atom.size;
    result = result + replaced * coefficient;
  }
  return result;
}

void Index::for_each_atom(const std::function<void(const Atom&)>& visit) const {
  for (const Term& term : terms_) {
    if (term.atom.operand) term.atom.operand->for_each_atom(visit);
    visit(term.atom);
  }
}

Index operator+(const Index& a, const Index& b) {
  Index sum = a;
  sum.offset_ = a.offset_ + b.offset_;
  for (const Index::Term& term : b.terms_) {
    const auto place = std::ranges::find_if(
        sum.terms_, [&](const Index::Term& t) { return std::is_gteq(compare(t.atom, term.atom)); });
    if (place == sum.terms_.end() || std::is_neq(compare(place->atom, term.atom))) {
      sum.terms_.insert(place, term);
      continue;
    }
    place->coefficient = place->coefficient + term.coefficient;
    if (place->coefficient.is(0)) sum.terms_.erase(place);
  }
  return sum;
}

Index operator*(const Index& a, const Size& factor) {
  if (factor.is(0)) return {};
  Index product = a;
  product.offset_ = a.offset_ * factor;
  for (Index::Term& term : product.terms_) term.coefficient = term.coefficient * factor;
  return product;
}

// Writes the index as `row * divisor + column` with `column >= 0`, moving what it can into `row`.
std::pair<Index, Index> Index::split_multiples(const Size& divisor) const {
  Index row;
  Index column;
  std::tie(row.offset_, column.offset_) = divide(offset_, divisor);
  for (const auto& [atom, coefficient] : terms_) {
    const auto [quotient, remainder] = divide(coefficient, divisor);
    if (!quotient.is(0)) row.terms_.push_back({atom, quotient});
    if (!remainder.is(0)) column.terms_.push_back({atom, remainder});
  }
  if (!assume_at_most(0, column.bounds().min)) return {Index(), *this};
  return {row, column};
}

// (row * n + column) / n  ->  row + column / n,  which is just row if column < n.
// Splitting a flattened dim leaves this behind, and the division would hide a unit stride.
Index operator/(const Index& a, const Size& divisor) {
  if (divisor.is(1)) return a;
  const auto [row, column] = a.split_multiples(divisor);
  if (assume_at_most(column.bounds().max + 1, divisor)) return row;
  return row + Index::of(Atom::Kind::kDiv, column, divisor);
}

// (row * n + column) % n  ->  column % n,  which is just column if column < n.
Index operator%(const Index& a, const Size& divisor) {
  if (divisor.is(1)) return {};
  Index column = a.split_multiples(divisor).second;
  if (assume_at_most(column.bounds().max + 1, divisor)) return column;
  return Index::of(Atom::Kind::kMod, column, divisor);
}

std::strong_ordering operator<=>(const Index& a, const Index& b) {
  if (const auto order = compare_forms(a.offset_, b.offset_); std::is_neq(order)) return order;
  return std::lexicographical_compare_three_way(
      a.terms_.begin(), a.terms_.end(), b.terms_.begin(), b.terms_.end(),
      [](const Index::Term& x, const Index::Term& y) {
        const auto order = compare(x.atom, y.atom);
        return std::is_neq(order) ? order : compare_forms(x.coefficient, y.coefficient);
      });
}

std::string to_string(const Index& index) {
  std::vector<std::string> parts;
  for (const auto& [atom, coefficient] : index.terms()) {
    if (coefficient.is(1)) {
      parts.push_back(atom_text(atom));
    } else if (coefficient.polynomial().terms().size() == 1) {
      parts.push_back(fmt::format("{}*{}", coefficient, atom_text(atom)));
    } else {
      parts.push_back(fmt::format("({})*{}", coefficient, atom_text(atom)));
    }
  }
  if (parts.empty() || !index.offset().is(0)) parts.push_back(to_string(index.offset()));
  return fmt::format("{}", fmt::join(parts, " + "));
}

std::vector<Index> unflatten(const Index& position, const Shape& shape) {
  std::vector<Index> coordinates(shape.size());
  Index rest = position;
  for (size_t dim = shape.size(); dim > 1; --dim) {
    coordinates[dim - 1] = rest % shape[dim - 1];
    rest = rest / shape[dim - 1];
  }
  if (!shape.empty()) coordinates[0] = rest;
  return coordinates;
}

Index flatten(const std::vector<Index>& coordinates, const Shape& shape) {
  Index position;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    position = position * shape[dim] + coordinates[dim];
  }
  return position;
}

}  // namespace weft
