// A plain Fourier transform that holds its caller to the rules of cuFFT's manual.
#include <cufft.h>

#include <complex>
#include <map>
#include <numbers>

#include "tests/cuda/stand_in/device.h"

namespace stand_in {
namespace {

constexpr int64_t kWorkspaceBytes = 512;

struct Plan {
  int device = current_device();
  bool allocates = true;
  cufftType type = CUFFT_C2C;
  int64_t length = 0, rows = 0;
  void* workspace = nullptr;
  cudaStream_t stream = nullptr;
};

auto& plans = *new std::map<cufftHandle, Plan>;
cufftHandle last_plan = 0;

cufftResult with_plan(cufftHandle handle, const std::function<bool(Plan&)>& call) {
  const std::scoped_lock lock(global_lock());
  if (!plans.contains(handle)) return CUFFT_INVALID_PLAN;
  return plans[handle].device == current_device() && call(plans[handle]) ? CUFFT_SUCCESS
                                                                         : CUFFT_INVALID_VALUE;
}

template <typename T>
void transform(const Plan& plan, const std::complex<T>* x, std::complex<T>* y) {
  std::vector<std::complex<double>> roots(plan.length);
  for (int64_t k = 0; k < plan.length; ++k)
    roots[k] = std::polar(
        1.0, -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(plan.length));
  for (int64_t k = 0; k < plan.rows * plan.length; ++k) {
    const int64_t frequency = k % plan.length;
    std::complex<double> sum;
    for (int64_t t = 0; t < plan.length; ++t)
      sum += std::complex<double>(x[k - frequency + t]) * roots[t * frequency % plan.length];
    y[k] = std::complex<T>(sum);
  }
}

template <typename T>
cufftResult execute(cufftHandle handle, cufftType type, void* x, void* y, int direction) {
  Plan plan;
  const cufftResult status = with_plan(handle, [&](const Plan& own) {
    plan = own;
    const bool is_aligned =
        (reinterpret_cast<uintptr_t>(x) | reinterpret_cast<uintptr_t>(y)) % (2 * sizeof(T)) == 0;
    return own.type == type && direction == CUFFT_FORWARD && x != y && is_aligned;
  });
  if (status != CUFFT_SUCCESS) return status;
  const int64_t bytes = plan.rows * plan.length * 2 * int64_t{sizeof(T)};
  const std::vector<Bytes> memory{
      {x, bytes}, {y, bytes}, {plan.workspace, plan.allocates ? 0 : kWorkspaceBytes}};
  const auto work = [=] {
    transform(plan, static_cast<std::complex<T>*>(x), static_cast<std::complex<T>*>(y));
  };
  return enqueue_call("fft", plan.stream, memory, work) ? CUFFT_SUCCESS : CUFFT_EXEC_FAILED;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

cufftResult cufftCreate(cufftHandle* handle) {
  const std::scoped_lock lock(global_lock());
  plans[*handle = ++last_plan];
  return current_device() < 0 ? CUFFT_SETUP_FAILED : CUFFT_SUCCESS;
}
cufftResult cufftDestroy(cufftHandle handle) {
  return with_plan(handle, [&](Plan&) { return plans.erase(handle) == 1; });
}
cufftResult cufftSetAutoAllocation(cufftHandle handle, int allocates) {
  return with_plan(handle, [&](Plan& plan) {
    plan.allocates = allocates != 0;
    return plan.length == 0;
  });
}
// NOLINTBEGIN(readability-non-const-parameter): the header's signature
cufftResult cufftMakePlanMany64(cufftHandle handle, int rank, long long* sizes,
                                long long* input_layout, long long /*input_stride*/,
                                long long /*input_distance*/, long long* output_layout,
                                long long /*output_stride*/, long long /*output_distance*/,
                                cufftType type, long long rows, size_t* workspace_bytes) {
  // NOLINTEND(readability-non-const-parameter)
  return with_plan(handle, [&](Plan& plan) {
    const bool is_new = plan.length == 0;
    plan.type = type;
    plan.length = sizes[0];
    plan.rows = rows;
    *workspace_bytes = kWorkspaceBytes;
    return is_new && rank == 1 && sizes[0] > 0 && rows > 0 && input_layout == nullptr &&
           output_layout == nullptr;
  });
}
cufftResult cufftSetWorkArea(cufftHandle handle, void* workspace) {
  return with_plan(handle, [&](Plan& plan) { return (plan.workspace = workspace) != nullptr; });
}
cufftResult cufftSetStream(cufftHandle handle, cudaStream_t stream) {
  return with_plan(handle, [&](Plan& plan) {
    plan.stream = stream;
    return true;
  });
}
cufftResult cufftExecC2C(cufftHandle handle, cufftComplex* x, cufftComplex* y, int direction) {
  return execute<float>(handle, CUFFT_C2C, x, y, direction);
}
cufftResult cufftExecZ2Z(cufftHandle handle, cufftDoubleComplex* x, cufftDoubleComplex* y,
                         int direction) {
  return execute<double>(handle, CUFFT_Z2Z, x, y, direction);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace stand_in
