// Python's operators and functions on sizes and other plain numbers, and on bits.
#include <cmath>
#include <numeric>

#include "frontend/programs/import/aten_table.h"
#include "ir/symbolic/polynomial.h"

namespace weft::aten {
namespace {

bool are_whole(const Scalar& a, const Scalar& b) {
  return a.isIntegral(true) && b.isIntegral(true);
}

Scalar add(const Scalar& a, const Scalar& b) {
  return are_whole(a, b) ? Scalar(exact_sum(a.toLong(), b.toLong())) : a.toDouble() + b.toDouble();
}
Scalar multiply(const Scalar& a, const Scalar& b) {
  return are_whole(a, b) ? Scalar(exact_product(a.toLong(), b.toLong()))
                         : a.toDouble() * b.toDouble();
}
Scalar subtract(const Scalar& a, const Scalar& b) { return add(a, multiply(b, -1)); }

Scalar divide_down(const Scalar& a, const Scalar& b) {
  WEFT_CHECK(b.toBool(), "the program divides a number by zero");
  if (!are_whole(a, b)) return std::floor(a.toDouble() / b.toDouble());
  const int64_t x = a.toLong();
  const int64_t y = b.toLong();
  return y == -1 ? multiply(a, b) : Scalar(x / y - int{x % y != 0 && (x < 0) != (y < 0)});
}

Scalar power(const Scalar& a, const Scalar& b) {
  const Scalar result = std::pow(a.toDouble(), b.toDouble());
  return are_whole(a, b) && b.toLong() >= 0 ? Scalar(result.toLong()) : result;
}

std::partial_ordering compare(const Scalar& a, const Scalar& b) {
  return are_whole(a, b) ? a.toLong() <=> b.toLong() : a.toDouble() <=> b.toDouble();
}

template <bool (*kHolds)(std::partial_ordering)>
Scalar comparison(const Scalar& a, const Scalar& b) {
  return kHolds(compare(a, b));
}

Scalar whole(double number) { return Scalar(number).toLong(); }

// ATen's names for Python's operators on tensors.
Row operator_row(std::string_view name, const char* op) {
  return {name, "self other", [op](const Values& given) { return call_op(op, given); }};
}

}  // namespace

std::vector<Row> number_rows() {
  using Number = const Scalar&;
  return {
      row("_operator.add", "a b", add),
      row("_operator.sub", "a b", subtract),
      row("_operator.mul", "a b", multiply),
      row("_operator.floordiv", "a b", divide_down),
      row("_operator.pow", "a b", power),
      row("_operator.mod", "a b",
          [](Number a, Number b) { return subtract(a, multiply(divide_down(a, b), b)); }),
      row("_operator.truediv", "a b", [](double a, double b) { return Scalar(a / b); }),
      row("_operator.neg", "a", [](Number a) { return multiply(a, -1); }),
      row("_operator.pos", "a", [](Number a) { return a; }),
      row("_operator.eq", "a b", comparison<std::is_eq>),
      row("_operator.ne", "a b", comparison<std::is_neq>),
      row("_operator.lt", "a b", comparison<std::is_lt>),
      row("_operator.le", "a b", comparison<std::is_lteq>),
      row("_operator.gt", "a b", comparison<std::is_gt>),
      row("_operator.ge", "a b", comparison<std::is_gteq>),
      row("_operator.and_", "a b",
          [](Number a, Number b) {
            return a.isBoolean() ? Scalar(a.toBool() && b.toBool()) : a.toLong() & b.toLong();
          }),
      row("_operator.or_", "a b",
          [](Number a, Number b) {
            return a.isBoolean() ? Scalar(a.toBool() || b.toBool()) : a.toLong() | b.toLong();
          }),
      row("torch.sym_not _operator.not_", "a", [](bool a) { return Scalar(!a); }),
      row("torch.sym_max", "a b",
          [](Number a, Number b) { return std::is_lt(compare(a, b)) ? b : a; }),
      row("torch.sym_min", "a b",
          [](Number a, Number b) { return std::is_gt(compare(a, b)) ? b : a; }),
      row("torch.sym_ite", "b t f",
          [](bool condition, Number a, Number b) { return condition ? a : b; }),
      row("torch.sym_sum", "args",
          [](const Ints& all) {
            return Scalar(std::accumulate(all.begin(), all.end(), int64_t{0}, exact_sum));
          }),
      row("torch.sym_float", "a", [](double a) { return Scalar(a); }),
      row("torch.sym_int math.trunc", "a", [](Number a) { return Scalar(a.toLong()); }),
      row("math.floor", "a", [](double a) { return whole(std::floor(a)); }),
      row("math.ceil", "a", [](double a) { return whole(std::ceil(a)); }),
      row("torch._sym_sqrt torch.sym_sqrt", "a", [](double a) { return Scalar(std::sqrt(a)); }),
      operator_row("__and__", "bitwise_and"),
      operator_row("__or__", "bitwise_or"),
      operator_row("__xor__", "bitwise_xor"),
      operator_row("__lshift__", "bitwise_left_shift"),
      operator_row("__rshift__", "bitwise_right_shift"),
      operator_row("__iand__", "bitwise_and_"),
      operator_row("__ior__", "bitwise_or_"),
      operator_row("__ixor__", "bitwise_xor_"),
  };
}

}  // namespace weft::aten
