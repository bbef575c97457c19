#include "tests/support/tensors.h"

#include <cmath>

namespace weft {
namespace {

bool is_close(double actual, double expected, double tolerance) {
  if (std::isnan(actual) || std::isnan(expected)) return std::isnan(actual) && std::isnan(expected);
  if (tolerance == 0 || std::isinf(expected)) {
    return actual == expected && std::signbit(actual) == std::signbit(expected);
  }
  return std::abs(actual - expected) <= tolerance * (1 + std::abs(expected));
}

}  // namespace

Tensor sample(IntArrayRef sizes, ScalarType dtype) {
  Tensor tensor = randn(sizes, dtype);
  eval(tensor);
  return tensor;
}

testing::AssertionResult agree(const Values& actual, const Values& expected, double tolerance) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " elements, not " << expected.size();
  }
  for (size_t k = 0; k < actual.size(); ++k) {
    if (!is_close(actual[k], expected[k], tolerance)) {
      return testing::AssertionFailure()
             << "element " << k << " is " << actual[k] << ", not " << expected[k];
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult agree(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.sizes() != expected.sizes() || actual.dtype() != expected.dtype()) {
    return testing::AssertionFailure()
           << actual.dtype() << actual.sizes() << ", not " << expected.dtype() << expected.sizes();
  }
  if (actual.dtype() == kInt64 && actual.to_vector<int64_t>() != expected.to_vector<int64_t>()) {
    return testing::AssertionFailure() << actual << ", not " << expected;
  }
  return agree(values(actual), values(expected), tolerance);
}

testing::AssertionResult matches_reference(const std::function<Tensor()>& compute,
                                           double tolerance) {
  const auto in_mode = [&](Mode mode) {
    const ModeGuard guard(mode);
    Tensor result = compute();
    eval(result);
    return result;
  };
  return agree(in_mode(Mode::kLazy), in_mode(Mode::kReference), tolerance);
}

Stats measure(const std::function<void()>& work) {
  eval({});
  reset_stats();
  const int64_t before = stats().bytes_in_use;
  work();
  Stats counted = stats();
  counted.peak_bytes -= before;
  return counted;
}

}  // namespace weft
