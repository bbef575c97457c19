#include "frontend/ops/run_op.h"

#include "frontend/autograd/anomaly.h"
#include "frontend/autograd/recompute.h"
#include "frontend/ops/sparse/forms.h"
#include "frontend/ops/write.h"
#include "frontend/tensor/tensor_impl.h"
#include "runtime/device/cuda/driver.h"
#include "runtime/inspect/origins.h"
#include "runtime/inspect/profile.h"
#include "runtime/trace/examples.h"
#include "runtime/trace/loans.h"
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
      const Device own = any_impl_of(tensor).storage->device();
      if (chosen == nullptr || (own != device && goes_with_any(*chosen))) {
        chosen = &tensor;
        device = own;
      } else if (own != device) {
        WEFT_CHECK(goes_with_any(tensor),
                   "the operands are on {} and {}, but must be on one device. Move one with to().",
                   device.str(), own.str());
      } else if (chosen->dim() == 0) {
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
    ~Scope() { slot = nullptr; }
    const char*& slot;
  } const scope{looked_up(running)};
  scope.slot = name;
  try {
    if (!cuda::is_in_use()) return compute();
    const RecordOn place(device_among(placed));
    return compute();
  } catch (Error& error) {
    error = Error(fmt::format("{}: {}", name, error.what()));
    throw;
  }
}

void for_each_tensor(const Tensor& result, const auto& visit) { visit(any_impl_of(result)); }

void for_each_tensor(const std::vector<Tensor>& results, const auto& visit) {
  for (const Tensor& result : results) visit(any_impl_of(result));
}

template <typename... Parts>
void for_each_tensor(const std::tuple<Parts...>& results, const auto& visit) {
  std::apply([&](const Parts&... parts) { (visit(any_impl_of(parts)), ...); }, results);
}

void for_each_tensor(bool /*result*/, const auto& /*visit*/) {}

void add_tangents(const History& history, std::vector<NodeRef>& values) {
  for (const History::Tangent& tangent : history.tangents) {
    values.push_back(all_examples(tangent.value));
    if (tangent.history) add_tangents(*tangent.history, values);
  }
}

[[gnu::noinline]] void cut_with_tangents(const TensorImpl& result) {
  std::vector values{all_examples(result.storage->value())};
  add_tangents(*result.history, values);
  cut_together_if_due(values);
}

template <typename Result>
[[gnu::always_inline]] inline Result run_outermost(const char* name, Givens placed,
                                                   absl::FunctionRef<Result()> compute) {
  OpLoans loans;
  Clock::tick();
  Result result = run_named(name, placed, compute);
  if (!loans.empty()) [[unlikely]] {
    std::vector<NodeRef> values;
    for_each_tensor(result, [&](const TensorImpl& impl) {
      values.push_back(all_examples(impl.storage->value()));
    });
    loans.settle_all(values);
  }
  for_each_tensor(result, [&](const TensorImpl& impl) {
    if (impl.history && impl.history->name == nullptr) impl.history->name = name;
    if (impl.history && !impl.history->tangents.empty()) [[unlikely]]
      cut_with_tangents(impl);
    if (packing_of(impl) == nullptr) finish_op(*impl.storage);
  });
  return result;
}

template <typename Result>
[[gnu::noinline]] Result run_watched(const char* name, Givens placed,
                                     absl::FunctionRef<Result()> compute) {
  const Timed timed(Phase::kRecording, "recording");
  const UseOrigin origin(origin_of_call(name));
  const bool checks = looks_for_nans() && !may_be_given_nans(placed);
  Result result = run_outermost(name, placed, compute);
  for_each_tensor(result, [&](const TensorImpl& impl) {
    if (checks && packing_of(impl) == nullptr)
      check_result_for_nans(name, impl.storage->read(impl.stored_layout()));
    if (may_recompute() && packing_of(impl) == nullptr) keep_to_budget(impl.storage->value());
  });
  return result;
}

}  // namespace

template <typename Result>
Result run_op(const char* name, Givens placed, absl::FunctionRef<Result()> compute) {
  if (running != nullptr) return compute();
  if (is_watched() || may_recompute()) [[unlikely]]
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
template std::tuple<Tensor, Tensor, Tensor, Tensor> run_op(
    const char*, Givens, absl::FunctionRef<std::tuple<Tensor, Tensor, Tensor, Tensor>()>);
template bool run_op(const char*, Givens, absl::FunctionRef<bool()>);

Tensor& run_in_place(const char* name, Givens placed, const Tensor& self,
                     std::initializer_list<Operand> others, absl::FunctionRef<Tensor()> compute) {
  return run_op<Tensor&>(name, placed, [&]() -> Tensor& {
    if (is_sparse(self)) [[unlikely]]
      return replace_sparse(self, compute());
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
