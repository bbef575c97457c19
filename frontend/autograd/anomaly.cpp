#include "frontend/autograd/anomaly.h"

#include "frontend/tensor/tensor_impl.h"
#include "runtime/inspect/origins.h"
#include "runtime/inspect/wording.h"
#include "runtime/trace/capturing.h"
#include "runtime/trace/examples.h"
#include "weft/autograd.h"

namespace weft {
namespace {

std::atomic<bool> is_on{false}, checks_nans{true};
constinit thread_local Moment last_nan_argument = 0;

bool has_nan(const NodeRef& value) {
  const Variable all{all_examples(value)};
  if (!isFloatingType(all.dtype()) || all.numel() == 0) return false;
  const Variable found = is_nan(all).reshape(all.numel()).reduce(Op::kAmax, axis_bit(0));
  return *static_cast<const bool*>(transfer(found.value, kCPU)->buffer->data());
}

}  // namespace

bool autograd::AnomalyMode::is_enabled() { return is_on; }
bool autograd::AnomalyMode::should_check_nan() { return checks_nans; }

// Ops note their lines meanwhile. That also sends them the way on which they are checked.
void autograd::AnomalyMode::set_enabled(bool enabled, bool check_nan) {
  static bool had_source_lines = false;
  checks_nans = check_nan;
  if (is_on.exchange(enabled) == enabled) return;
  watchers += enabled ? 1 : -1;
  had_source_lines = note_source_lines(enabled || had_source_lines);
}

bool looks_for_nans() { return is_on && checks_nans && !is_capturing(); }

void note_nan_argument() { last_nan_argument = Clock::now(); }

bool may_be_given_nans(Givens operands) {
  bool takes_any = false;
  for (const Given& given : operands) {
    for (const Tensor& tensor : std::span(given.first, given.count)) {
      if (!tensor.defined()) continue;
      takes_any = true;
      const TensorImpl& impl = any_impl_of(tensor);
      if (packing_of(impl) == nullptr && has_nan(impl.storage->read(impl.stored_layout())))
        return true;
    }
  }
  return !takes_any;
}

void check_result_for_nans(const char* name, const NodeRef& value) {
  WEFT_CHECK(last_nan_argument == Clock::now() || !has_nan(value),
             "{}{}: the result has a NaN, though its operands have none", name,
             at(current_origin()));
}

void check_gradient_for_nans(const History& history, const Variable& gradient) {
  if (!gradient.value || !has_nan(gradient.value)) return;
  const Origin* origin = history.origin;
  std::string op = origin != nullptr ? origin->op : "";
  if (op.empty()) op = history.name != nullptr ? history.name : "a custom function";
  WEFT_FAIL("backward: the derivative of {}{} gives a NaN", op, at(origin));
}

}  // namespace weft
