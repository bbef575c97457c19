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
INSTANTIATE_TEST_SUITE_P(, VectorMath,
                         testing::Values(MATH_FUNCTION(exp, 1.5), MATH_FUNCTION(log, 1.5),
                                         MATH_FUNCTION(tanh, 3), MATH_FUNCTION(erf, 1.5),
                                         MATH_FUNCTION(sin, 2), MATH_FUNCTION(cos, 2),
                                         MATH_FUNCTION(log1p, 2), MATH_FUNCTION(tan, 1.5),
                                         MATH_FUNCTION(exp2, 1.5), MATH_FUNCTION(expm1, 1.5),
                                         MATH_FUNCTION(log2, 1.5), MATH_FUNCTION(log10, 1.5),
                                         MATH_FUNCTION(asin, 1.5), MATH_FUNCTION(acos, 1.5),
                                         MATH_FUNCTION(atan, 1.5), MATH_FUNCTION(atanh, 1.5)),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace weft
