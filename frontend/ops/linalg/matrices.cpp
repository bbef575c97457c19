#include "frontend/ops/linalg/matrices.h"

#include <algorithm>
#include <numeric>

#include "runtime/device/cpu/routines/lapack.h"
#include "weft/linalg_error.h"

namespace weft {

void check_matrices(const Tensor& a) {
  WEFT_CHECK(a.dim() >= 2, "shape {} is not a matrix or a batch of them", a.sizes());
  const ScalarType dtype = real_type(a.scalar_type());
  WEFT_CHECK(dtype == kFloat32 || dtype == kFloat64,
             "not defined for {}. Convert the tensor to float32 or float64.", a.scalar_type());
  if (a.is_cpu()) cpu::require_lapack();
}

void check_square(const Tensor& a) {
  check_matrices(a);
  WEFT_CHECK(a.size(-1) == a.size(-2), "shape {} is not of square matrices", a.sizes());
}

Results::Results(Op routine, TensorList operands, RoutineOptions options)
    : is_complex_(operands[0].is_complex()) {
  Variables stored;
  for (const Tensor& operand : operands) stored.push_back(read(operand).parts());
  parts_ = call_routine(routine, stored, options.with(RoutineOptions::kComplex, is_complex_));
}

void Results::check_when_read(const Complaint& complaint) {
  fail_readers_unless_zero({parts_.data(), parts_.size() - 1}, parts_.back(), complaint);
}

Tensor Results::by_columns(const Variable& matrices) {
  Dims order(matrices.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.back(), order[order.size() - 2]);
  return make_tensor(matrices, Layout::in_order(matrices.sizes(), order));
}

void check_info(const Tensor& info, const char* message) {
  const Tensor on_cpu = on_host(across_examples(info));
  const std::span numbers(
      static_cast<const int32_t*>(impl_of(on_cpu).storage->memory("an op that raises at the call")),
      on_cpu.numel());
  const auto bad = std::ranges::find_if(numbers, [](int32_t number) { return number != 0; });
  if (bad == numbers.end()) return;
  const std::string matrix = on_cpu.dim() > 0
                                 ? fmt::format("matrix {} of the batch", bad - numbers.begin())
                                 : "the matrix";
  throw LinAlgError(fmt::format(fmt::runtime(message), matrix, *bad));
}

}  // namespace weft
