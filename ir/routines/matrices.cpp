#include "ir/routines/matrices.h"

#include "ir/layout.h"

namespace weft {

// Only the order of growth: the constant differs from one decomposition to the next.
double cubic_flops(const Call& call, std::span<const int64_t> symbols) {
  Dims sizes = bound(call.operands[0].sizes, symbols);
  const bool is_complex = call.options.has(RoutineOptions::kComplex);
  if (is_complex) sizes.pop_back();
  return (is_complex ? 4 : 1) * static_cast<double>(product(sizes)) *
         static_cast<double>(std::min(sizes.back(), sizes[sizes.size() - 2]));
}

namespace linalg {
namespace {

template <typename Map>
Array each_part(const Array& x, Map map) {
  return {map(x.real), x.imag ? map(x.imag) : Value{}};
}

Value combine(Op op, Value a, Value b) {
  Shape shape = a.shape();
  const Shape other = b.shape();
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim].is(1)) shape[dim] = other[dim];
  }
  return apply(op, {expand(a, shape), expand(b, shape)});
}

// (a + bi)(c + di), where `times` multiplies reals and b or d may be absent.
template <typename Times>
Array complex_product(const Array& x, const Array& y, Times times) {
  if (!y.imag) return each_part(x, [&](Value part) { return times(part, y.real); });
  if (!x.imag) return each_part(y, [&](Value part) { return times(x.real, part); });
  return {times(x.real, y.real) - times(x.imag, y.imag),
          times(x.real, y.imag) + times(x.imag, y.real)};
}

// Keeps the elements for which `holds(column - row)`.
template <typename Holds>
Array masked(const Array& x, Holds holds) {
  Builder& builder = *x.real.builder;
  const Shape shape = x.real.shape();
  const Value keeps =
      holds(position_along(builder, shape, -1) - position_along(builder, shape, -2));
  return each_part(x, [&](Value part) { return where(keeps, part, constant_like(part, 0)); });
}

}  // namespace

MatrixType::MatrixType(const Node& node, const Type& type)
    : dtype(type.dtype), is_complex(node.options.has(RoutineOptions::kComplex)), batch(type.shape) {
  WEFT_CHECK(dtype == kFloat32 || dtype == kFloat64, "{}: not defined for {}", node.op, dtype);
  WEFT_CHECK(batch.size() >= (is_complex ? 3 : 2) && (!is_complex || batch.back().hint() == 2),
             "{}: {} is not {}matrices", node.op, type, is_complex ? "complex " : "");
  if (is_complex) batch.pop_back();
  rows = batch[batch.size() - 2];
  columns = batch.back();
  batch.resize(batch.size() - 2);
}

Type MatrixType::each_real(const Shape& sizes) const {
  Type type{dtype, batch};
  type.shape.insert(type.shape.end(), sizes.begin(), sizes.end());
  return type;
}

Type MatrixType::each(const Shape& sizes) const {
  Type type = each_real(sizes);
  if (is_complex) type.shape.emplace_back(2);
  return type;
}

MatrixType square_type(const Node& node, const Type& type) {
  MatrixType matrices(node, type);
  WEFT_CHECK(matrices.rows.hint() == matrices.columns.hint(), "{}: {} is not square", node.op,
             type);
  return matrices;
}

Array Array::unpack(Value stored, bool is_complex) {
  if (!stored || !is_complex) return {stored};
  Window real = Window::dense(stored.shape());
  real.sizes.pop_back();
  real.strides.pop_back();
  return {view(stored, real), view(stored, {real.sizes, real.strides, 1})};
}

Value Array::pack(bool is_complex) const {
  if (!is_complex) return real;
  const Array parts = Array{real, imag ? imag : constant_like(real, 0)}.unsqueeze(-1);
  return apply(Op::kCat, {parts.real, parts.imag}, axis_bit(std::ssize(real.shape())));
}

Size Array::size(int dim) const {
  const Shape shape = real.shape();
  return shape[shape.size() + dim];
}

Array Array::conj() const { return {real, imag ? -imag : imag}; }
Array Array::transposed() const { return each_part(*this, transpose); }

Array Array::tril(int diagonal) const {
  return masked(*this, [&](Value offset) { return offset <= diagonal; });
}

Array Array::triu(int diagonal) const {
  return masked(*this, [&](Value offset) { return diagonal <= offset; });
}

Array Array::without_diagonal() const {
  return masked(*this, [](Value offset) { return apply(Op::kNot, {equals(offset, 0)}); });
}

Array Array::diagonal() const {
  Window window = Window::dense(real.shape());
  window.sizes.pop_back();
  window.strides.pop_back();
  window.strides.back() = window.strides.back() + 1;
  return each_part(*this, [&](Value part) { return view(part, window); });
}

Array Array::as_diagonal() const {
  Shape shape = real.shape();
  shape.push_back(size(-1));
  const Array repeated = each_part(unsqueeze(-2), [&](Value part) { return expand(part, shape); });
  return masked(repeated, [](Value offset) { return equals(offset, 0); });
}

Array Array::unsqueeze(int dim) const {
  Shape shape = real.shape();
  shape.insert(shape.end() + dim + 1, 1);
  return each_part(*this, [&](Value part) { return reshape(part, shape); });
}

Array Array::narrow(int dim, const Size& length) const {
  const Shape shape = real.shape();
  const Window window = Window::narrowed(shape, static_cast<int>(shape.size()) + dim, 0, length);
  return each_part(*this, [&](Value part) { return view(part, window); });
}

Array operator-(const Array& a) {
  return each_part(a, [](Value part) { return -part; });
}

Array operator+(const Array& a, const Array& b) {
  const Value real = combine(Op::kAdd, a.real, b.real);
  if (a.imag && b.imag) return {real, combine(Op::kAdd, a.imag, b.imag)};
  const Value imag = a.imag ? a.imag : b.imag;
  return {real, imag ? expand(imag, real.shape()) : imag};
}

Array operator-(const Array& a, const Array& b) { return a + -b; }

Array operator*(const Array& a, const Array& b) {
  return complex_product(a, b, [](Value x, Value y) { return combine(Op::kMul, x, y); });
}

Array operator*(const Array& a, double b) {
  return each_part(a, [&](Value part) { return part * b; });
}

Array operator/(const Array& a, const Array& b) {
  return each_part(a, [&](Value part) { return combine(Op::kDiv, part, b.real); });
}

Array matmul(const Array& a, const Array& b) {
  return complex_product(a, b, [](Value x, Value y) { return apply(Op::kMatmul, {x, y}); });
}

Value position_along(Builder& builder, const Shape& shape, int dim) {
  Window window{shape, Shape(shape.size(), 0)};
  window.strides[shape.size() + dim] = 1;
  return view(builder.source(Op::kIota, {kInt64, {shape[shape.size() + dim]}}), window);
}

std::vector<Value> MatrixRule::call(Op op, const std::vector<Array>& operands,
                                    RoutineOptions options) const {
  std::vector<Value> packed;
  packed.reserve(operands.size());
  for (const Array& operand : operands) packed.push_back(pack(operand));
  return weft::call(op, packed, options.with(RoutineOptions::kComplex, is_complex()));
}

Array MatrixRule::under(const Array& triangle, const Array& x, RoutineOptions options) const {
  return unpack(call(Op::kSolveTriangular, {triangle, x}, options)[0]);
}

Array MatrixRule::over(const Array& x, const Array& triangle, RoutineOptions options) const {
  const RoutineOptions other =
      options.with(RoutineOptions::kUpper, !options.has(RoutineOptions::kUpper));
  return under(triangle.transposed(), x.transposed(), other).transposed();
}

}  // namespace linalg
}  // namespace weft
