#pragma once
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ir/symbolic/size.h"

namespace weft {

class Index;

/// What an index is a linear combination of.
struct Atom {
  enum class Kind : uint8_t {
    kLoop,   ///< The counter of loop `id`, in [0, size).
    kValue,  ///< The result of instruction `id`, clamped to [0, size).
    kDiv,    ///< `operand / size`, of a non-negative operand.
    kMod,    ///< `operand % size`, likewise.
  };
  Kind kind;
  int id = 0;
  Size size;
  std::shared_ptr<const Index> operand;
};

/// An integer expression that addresses an element: `offset + sum of coefficient * atom`. It is
/// kept simplified and sorted, so that two ways of reaching an element usually compare equal.
/// Loops are taken to run at least once.
class Index {
 public:
  struct Term {
    Atom atom;
    Size coefficient;
  };

  Index() = default;
  explicit Index(Size offset) : offset_(std::move(offset)) {}
  static Index loop(int id, const Size& extent) { return of({Atom::Kind::kLoop, id, extent, {}}); }
  static Index value(int id, const Size& bound) { return of({Atom::Kind::kValue, id, bound, {}}); }

  const std::vector<Term>& terms() const { return terms_; }
  const Size& offset() const { return offset_; }
  Index without_offset() const { return *this + Index(0 - offset_); }
  /// The coefficient of the loop's own term; uses of the loop inside other atoms do not count.
  Size stride_of(int loop) const;

  struct Bounds {
    Size min, max;
  };
  Bounds bounds() const;

  /// Replaces each loop and value atom, and simplifies.
  Index substitute(const std::function<Index(const Atom&)>& replacement) const;
  /// Visits every atom, nested ones before the atom that holds them.
  void for_each_atom(const std::function<void(const Atom&)>& visit) const;

  friend Index operator+(const Index& a, const Index& b);
  friend Index operator*(const Index& a, const Size& factor);
  friend Index operator/(const Index& a, const Size& divisor);
  friend Index operator%(const Index& a, const Size& divisor);

  /// These compare the expressions and add no guard.
  friend std::strong_ordering operator<=>(const Index& a, const Index& b);
  friend bool operator==(const Index& a, const Index& b) { return std::is_eq(a <=> b); }

 private:
  static Index of(Atom atom);
  static Index of(Atom::Kind kind, const Index& operand, const Size& divisor);
  std::pair<Index, Index> split_multiples(const Size& divisor) const;

  std::vector<Term> terms_;
  Size offset_;
};

std::string to_string(const Index& index);

/// The coordinates of the element at row-major `position` in `shape`, and the way back.
std::vector<Index> unflatten(const Index& position, const Shape& shape);
Index flatten(const std::vector<Index>& coordinates, const Shape& shape);

}  // namespace weft
