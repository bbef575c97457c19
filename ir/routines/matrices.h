// What the rules of linear algebra are written in: batches of matrices, real or complex.
#pragma once
#include "ir/routines/routine.h"

namespace weft::linalg {

/// The sizes of a routine's operand.
struct MatrixType {
  /// Throws `Error` unless it is matrices of float32 or float64.
  MatrixType(const Node& node, const Type& type);

  /// One array of `sizes` for each of the batch: of this one's kind of number, or of reals.
  Type each(const Shape& sizes) const;
  Type each_real(const Shape& sizes) const;
  /// An int32 for each of the batch, which is 0 if all went well.
  Type info() const { return {kInt32, batch}; }
  Size rank() const { return rows <= columns ? rows : columns; }

  ScalarType dtype;
  bool is_complex;
  Shape batch;
  Size rows, columns;
};
MatrixType square_type(const Node& node, const Type& type);

/// An array of real or complex numbers in the IR being built. Element-wise operators broadcast dims
/// of size 1, between arrays with equally many dims.
struct Array {
  Value real;
  Value imag;  ///< No value stands for 0.

  /// From and to a routine's form, where the parts of complex numbers are a last dim.
  static Array unpack(Value stored, bool is_complex);
  Value pack(bool is_complex) const;

  explicit operator bool() const { return static_cast<bool>(real); }
  /// Counting from the end: -1 is the last dim.
  Size size(int dim) const;

  Array conj() const;
  Array transposed() const;
  Array adjoint() const { return transposed().conj(); }
  /// The elements from that many diagonals above the main one down, or up.
  Array tril(int diagonal = 0) const;
  Array triu(int diagonal = 0) const;
  Array without_diagonal() const;
  Array diagonal() const;
  /// Of vectors: the diagonal matrices that hold them.
  Array as_diagonal() const;
  /// With a new dim of size 1, counting from the end.
  Array unsqueeze(int dim) const;
  Array narrow(int dim, const Size& length) const;
  Array zeros() const { return {constant_like(real, 0)}; }
};

Array operator-(const Array& a);
Array operator+(const Array& a, const Array& b);
Array operator-(const Array& a, const Array& b);
Array operator*(const Array& a, const Array& b);
Array operator*(const Array& a, double b);
/// The divisor is real.
Array operator/(const Array& a, const Array& b);
Array matmul(const Array& a, const Array& b);
/// Each element's position along a dim, counting from the end.
Value position_along(Builder& builder, const Shape& shape, int dim);

/// What a rule of linear algebra reads, unpacked. In the rules, ' is the adjoint.
class MatrixRule {
 public:
  explicit MatrixRule(const Backward& backward) : b_(backward) {}

  bool has(RoutineOptions::Flag flag) const { return b_.node().options.has(flag); }
  bool is_complex() const { return has(RoutineOptions::kComplex); }
  Array operand(int k) const { return unpack(b_.operand(k)); }
  Array result(int k = 0) const { return unpack(b_.result(k)); }
  /// Of a result that is not always real; perhaps no value.
  Array grad(int k = 0) const {
    return unpack(gives_tuple(b_.node().op) ? b_.grad_of(k) : b_.grad);
  }
  Array unpack(Value stored) const { return Array::unpack(stored, is_complex()); }
  Value pack(const Array& array) const { return array.pack(is_complex()); }

  /// Another routine's results on the same kind of number, still packed.
  std::vector<Value> call(Op op, const std::vector<Array>& operands,
                          RoutineOptions options = {}) const;
  /// `inv(triangle) @ x` and `x @ inv(triangle)`.
  Array under(const Array& triangle, const Array& x, RoutineOptions options) const;
  Array over(const Array& x, const Array& triangle, RoutineOptions options) const;

 private:
  const Backward& b_;
};

inline constexpr RoutineOptions kLowerTriangle{};
inline constexpr RoutineOptions kUpperTriangle{RoutineOptions::kUpper};

}  // namespace weft::linalg
