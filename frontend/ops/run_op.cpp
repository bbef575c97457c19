#include "frontend/ops/run_op.h"

#include "frontend/ops/write.h"
#include "frontend/tensor/tensor_impl.h"
#include "runtime/device/cuda/driver.h"
#include "runtime/inspect/origins.h"
#include "runtime/inspect/profile.h"
#include "runtime/trace/pending.h"
#include "support/check.h"

namespace weft {
namespace {

constinit thread_local const char* running = nullptr;

[[gnu::noinline]] Device device_among(Givens placed) {
  const Tensor* chosen = nullptr;
  const auto goes_with_any = [](const Tensor& tensor) {
    return tensor.is_cpu() && tensor.dim() == 0;
  };
  Device device = RecordOn::device();
  for (const Given& given : placed) {
    for (const Tensor& tensor : std::span(given.first, given.count)) {
      if (!tensor.defined()) continue;
      const Device own = impl_of(tensor).storage->device();
      if (chosen == nullptr || (own != device && goes_with_any(*chosen))) {
        chosen = &tensor;
        device = own;
      } else if (own != device) {
        WEFT_CHECK(goes_with_any(tensor),
                   "the operands are on {} and {}, but must be on one device. Move one with to().",
                   device.str(), own.str());
      } else if (layout_of(*chosen).sizes.empty()) {
        chosen = &tensor;
      }
    }
  }
  return device;
}

template <typename Result>
[[gnu::always_inline]] inline Result run_named(const char* name, Givens placed,
                                               absl::FunctionRef<Result()> compute) {
  struct Scope {
    explicit Scope(const char* name) { running = name; }
    ~Scope() { running = nullptr; }
  } const scope(name);
  try {
    if (!cuda::is_in_use()) return compute();
    const RecordOn place(device_among(placed));
    return compute();
  } catch (Error& error) {
    error = Error(fmt::format("{}: {}", name, error.what()));
    throw;
  }
}

void finish(const char* name, const Tensor& result) {
  const TensorImpl& impl = impl_of(result);
  if (impl.history && impl.history->name == nullptr) impl.history->name = name;
  finish_op(impl.storage->value());
}

void finish(const char* name, const std::vector<Tensor>& results) {
  for (const Tensor& result : results) finish(name, result);
}

template <typename... Parts>
void finish(const char* name, const std::tuple<Parts...>& results) {
  std::apply([&](const Parts&... parts) { (finish(name, parts), ...); }, results);
}

void finish(const char*, bool) {}

template <typename Result>
Result run_outermost(const char* name, Givens placed, absl::FunctionRef<Result()> compute) {
  Clock::tick();
  Result result = run_named(name, placed, compute);
  finish(name, result);
  return result;
}

template <typename Result>
[[gnu::noinline]] Result run_watched(const char* name, Givens placed,
                                     absl::FunctionRef<Result()> compute) {
  const Timed timed(Phase::kRecording, "recording");
  const UseOrigin origin(origin_of_call(name));
  return run_outermost(name, placed, compute);
}

}  // namespace

template <typename Result>
Result run_op(const char* name, Givens placed, absl::FunctionRef<Result()> compute) {
  if (running != nullptr) return compute();
  if (is_watched()) [[unlikely]]
    return run_watched(name, placed, compute);
  return run_outermost(name, placed, compute);
}

template Tensor run_op(const char*, Givens, absl::FunctionRef<Tensor()>);
template Tensor& run_op(const char*, Givens, absl::FunctionRef<Tensor&()>);
template std::vector<Tensor> run_op(const char*, Givens, absl::FunctionRef<std::vector<Tensor>()>);
template std::tuple<Tensor, Tensor> run_op(const char*, Givens,
                                           absl::FunctionRef<std::tuple<Tensor, Tensor>()>);
template std::tuple<Tensor, Tensor, Tensor> run_op(
    const char*, Givens, absl::FunctionRef<std::tuple<Tensor, Tensor, Tensor>()>);
template bool run_op(const char*, Givens, absl::FunctionRef<bool()>);

Tensor& run_in_place(const char* name, Givens placed, const Tensor& self,
                     std::initializer_list<Operand> others, absl::FunctionRef<Tensor()> compute) {
  return run_op<Tensor&>(name, placed, [&]() -> Tensor& {
    for (const Operand& other : others) {
      if (other.tensor() != nullptr) check_no_partial_overlap(self, *other.tensor());
    }
    const Variable result = read(compute());
    WEFT_CHECK(result.sizes() == self.sizes(),
               "the result has shape {}, which does not fit in place into shape {}. Use the "
               "out-of-place op.",
               result.sizes(), self.sizes());
    WEFT_CHECK(can_cast(result.dtype(), self.scalar_type()) &&
                   !(self.is_complex() && isFloatingType(result.dtype())),
               "the result is {}, which cannot be written in place into a tensor of {}. Use the "
               "out-of-place op.",
               result.dtype(), self.scalar_type());
    return write(self, result.cast(self.scalar_type()));
  });
}

const char* current_op() { return running; }

}  // namespace weft
