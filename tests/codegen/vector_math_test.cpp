// Measures each inline maths function against libm in a wider type, and prints its worst error.
// With WEFT_TEST_EVERY_FLOAT set, float32 is measured on all of its 2^32 values.
#include <bit>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <random>

#include "tests/support/tensors.h"

namespace weft {
namespace {

struct MathFunction {
  const char* name;
  Tensor (*compute)(const Tensor&);
  double (*wider_than_float)(double);
  long double (*wider_than_double)(long double);
  double max_ulp;
};

void PrintTo(const MathFunction& function, std::ostream* out) { *out << function.name; }

template <typename T, typename Wide>
double ulp_error(T actual, Wide exact) {
  const T rounded = static_cast<T>(exact);
  if (std::isnan(rounded) || std::isnan(actual)) {
    return std::isnan(rounded) && std::isnan(actual) ? 0 : INFINITY;
  }
  if (std::isinf(rounded) || exact == 0) {
    return actual == rounded && std::signbit(actual) == std::signbit(rounded) ? 0 : INFINITY;
  }
  using Limits = std::numeric_limits<T>;
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return static_cast<double>(std::ldexp(std::abs(actual - exact), Limits::digits - 1 - exponent));
}

template <typename T, typename Wide>
double worst_error(const MathFunction& function, Wide (*exact)(Wide), std::vector<T> inputs) {
  const Tensor results =
      function.compute(from_blob(inputs.data(), std::ssize(inputs), scalar_type_of<T>()));
  const T* actual = results.const_data_ptr<T>();
  double worst = 0;
  for (size_t k = 0; k < inputs.size(); ++k) {
    worst = std::max(worst, ulp_error(actual[k], exact(inputs[k])));
  }
  return worst;
}

class VectorMath : public testing::TestWithParam<MathFunction> {};

TEST_P(VectorMath, Float32IsWithinItsBound) {
  const MathFunction& function = GetParam();
  const uint64_t step = std::getenv("WEFT_TEST_EVERY_FLOAT") == nullptr ? 4099 : 1;
  double worst = 0;
  for (uint64_t bits = 0; bits <= UINT32_MAX;) {
    std::vector<float> inputs{-0.0F, INFINITY, -INFINITY, 1};
    for (; bits <= UINT32_MAX && inputs.size() < (1U << 20); bits += step) {
      inputs.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
    }
    worst = std::max(worst, worst_error(function, function.wider_than_float, std::move(inputs)));
  }
  std::cout << function.name << " float32: " << worst << " ULP\n";
  EXPECT_LE(worst, function.max_ulp);
}

TEST_P(VectorMath, Float64IsWithinItsBound) {
  const MathFunction& function = GetParam();
  std::mt19937_64 random(1);
  std::vector<double> inputs{0, -0.0, INFINITY, -INFINITY, NAN, 1, 5e-324};
  for (int k = 0; k < 100000; ++k) {
    inputs.push_back(std::bit_cast<double>(random()));
    for (const double range : {2.0, 30.0, 760.0, 1e9}) {
      inputs.push_back(std::uniform_real_distribution(-range, range)(random));
    }
  }
  const double worst = worst_error(function, function.wider_than_double, std::move(inputs));
  std::cout << function.name << " float64: " << worst << " ULP\n";
  EXPECT_LE(worst, function.max_ulp);
}

#define MATH_FUNCTION(name, max_ulp) \
  MathFunction { #name, weft::name, ::name, ::name##l, max_ulp }
INSTANTIATE_TEST_SUITE_P(
    , VectorMath,
    testing::Values(MATH_FUNCTION(exp, 1.5), MATH_FUNCTION(log, 1.5), MATH_FUNCTION(tanh, 3),
                    MATH_FUNCTION(erf, 1.5), MATH_FUNCTION(sin, 2), MATH_FUNCTION(cos, 2),
                    MATH_FUNCTION(log1p, 2), MATH_FUNCTION(tan, 1.5), MATH_FUNCTION(exp2, 1.5),
                    MATH_FUNCTION(expm1, 1.5), MATH_FUNCTION(log2, 1.5), MATH_FUNCTION(log10, 1.5),
                    MATH_FUNCTION(asin, 1.5), MATH_FUNCTION(acos, 1.5), MATH_FUNCTION(atan, 1.5),
                    MATH_FUNCTION(atanh, 1.5), MATH_FUNCTION(sinh, 3), MATH_FUNCTION(cosh, 2),
                    MATH_FUNCTION(asinh, 1.5), MATH_FUNCTION(acosh, 1.5)),
    testing::PrintToStringParamName());

// Every pair of some special values, of ordinary ones and of any bits.
template <typename T>
double worst_on_pairs(Tensor (*compute)(const Tensor&, const Tensor&),
                      long double (*exact)(long double, long double)) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values;
  for (const T value : {T{0}, T{0.5}, T{1}, T{2}, T{3}, T{0x1p24}, Limits::denorm_min(),
                        Limits::min(), Limits::max(), Limits::infinity(), Limits::quiet_NaN()})
    values.insert(values.end(), {value, -value});
  std::mt19937_64 random(1);
  while (values.size() < 700) {
    values.push_back(std::bit_cast<T>(
        static_cast<std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>(random()) |
        1U << (Limits::digits > 32 ? 0 : 22)));
    for (const T range : {T{2}, T{40}, T{1e7}})
      values.push_back(std::uniform_real_distribution<T>(-range, range)(random));
  }
  const Tensor line = from_blob(values.data(), std::ssize(values), scalar_type_of<T>());
  const Tensor results = compute(line.unsqueeze(1), line);
  const T* actual = results.const_data_ptr<T>();
  double worst = 0;
  for (const T x : values) {
    for (const T y : values) worst = std::max(worst, ulp_error(*actual++, exact(x, y)));
  }
  return worst;
}

#define EXPECT_PAIRS_WITHIN(name, for_float32, for_float64)                               \
  const auto compute = [](const Tensor& x, const Tensor& y) { return weft::name(x, y); }; \
  EXPECT_LE(worst_on_pairs<float>(compute, ::name##l), for_float32);                      \
  EXPECT_LE(worst_on_pairs<double>(compute, ::name##l), for_float64)

TEST(VectorMathOfPairs, FmodIsExact) { EXPECT_PAIRS_WITHIN(fmod, 0, 0); }
TEST(VectorMathOfPairs, HypotIsWithinItsBound) { EXPECT_PAIRS_WITHIN(hypot, 0.51, 1.1); }
TEST(VectorMathOfPairs, PowIsWithinItsBound) { EXPECT_PAIRS_WITHIN(pow, 0.51, 1); }

}  // namespace
}  // namespace weft
