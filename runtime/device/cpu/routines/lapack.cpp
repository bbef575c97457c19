#include "runtime/device/cpu/routines/lapack.h"

#include <climits>

#include "support/os/shared_library.h"

namespace weft::cpu {
namespace {

const SharedLibrary& library() {
  static const SharedLibrary opened({"liblapack.so.3", "libopenblas.so.0"},
                                    "Install LAPACK; on Debian, libopenblas0 or liblapack3.");
  return opened;
}

}  // namespace

void require_lapack() { library(); }

namespace lapack {

Subroutine::Subroutine(char letter, const char* name) {
  library().bind(function_, fmt::format("{}{}_", letter, name).c_str());
}

int to_int(int64_t count) {
  WEFT_CHECK(count >= 0 && count < INT_MAX, "the matrix is too large for LAPACK");
  return static_cast<int>(count);
}

Problem::Problem(const Call& call, std::span<const int64_t> symbols) : options_(call.options) {
  const size_t batch_dims = call.operands[0].sizes.size() - (has(RoutineOptions::kComplex) ? 3 : 2);
  const auto add = [&](ScalarType dtype, const Shape& shape) {
    const Dims sizes = bound(shape, symbols);
    const IntArrayRef own = IntArrayRef(sizes).slice(batch_dims);
    arguments_.push_back({to_dims(own), product(own) * byte_width(dtype)});
  };
  for (const Call::Argument& operand : call.operands) add(operand.dtype, operand.sizes);
  for (const Type& result : call.results) add(result.dtype, result.shape);
  const Dims first = bound(call.operands[0].sizes, symbols);
  batch_ = product(IntArrayRef(first).slice(0, batch_dims));
}

}  // namespace lapack
}  // namespace weft::cpu
