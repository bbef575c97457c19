// `fft x`: the discrete Fourier transform of each row of complex numbers, [..., n, 2], unscaled.
#include <cmath>

#include "ir/layout.h"
#include "ir/routines/matrices.h"

namespace weft {
namespace {

// The adjoint is the unscaled inverse, which is the transform between two conjugations.
Value fft_rule(const Backward& b) {
  const auto conjugate = [](Value x) { return linalg::Array::unpack(x, true).conj().pack(true); };
  return conjugate(call(Op::kFft, {conjugate(b.grad)}, {})[0]);
}

}  // namespace

const Derivative kFftDerivative{fft_rule};

std::vector<Type> fft_types(const Node& /*node*/, OperandTypes operands) {
  const Type& x = *operands[0];
  WEFT_CHECK((x.dtype == kFloat32 || x.dtype == kFloat64) && x.shape.size() >= 2 &&
                 x.shape.back().hint() == 2,
             "fft: {} is not rows of complex numbers in float32 or float64", x);
  return {x};
}

double fft_flops(const Call& call, std::span<const int64_t> symbols) {
  const Dims sizes = bound(call.operands[0].sizes, symbols);
  const auto length = static_cast<double>(std::max<int64_t>(sizes[sizes.size() - 2], 1));
  return 2.5 * static_cast<double>(product(sizes)) * std::log2(length);
}

}  // namespace weft
