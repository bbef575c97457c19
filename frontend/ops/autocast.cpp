#include "frontend/ops/autocast.h"

#include <span>

#include "ir/dtype.h"
#include "support/check.h"
#include "weft/amp.h"

namespace weft {
namespace {

struct Setting {
  bool is_on;
  ScalarType dtype;
};
constinit thread_local Setting on_cpu{false, kBFloat16}, on_cuda{false, kFloat16};

Setting& setting_of(DeviceType device) { return device == kCPU ? on_cpu : on_cuda; }

bool is_eligible(const Tensor& x) {
  return x.defined() && x.is_floating_point() && x.scalar_type() != kFloat64;
}

}  // namespace

bool autocast::is_autocast_enabled(DeviceType device) { return setting_of(device).is_on; }

void autocast::set_autocast_enabled(DeviceType device, bool enabled) {
  setting_of(device).is_on = enabled;
  is_autocasting = on_cpu.is_on || on_cuda.is_on;
}

ScalarType autocast::get_autocast_dtype(DeviceType device) { return setting_of(device).dtype; }

void autocast::set_autocast_dtype(DeviceType device, ScalarType dtype) {
  WEFT_CHECK_AS(ValueError, dtype == kFloat16 || dtype == kBFloat16 || dtype == kFloat32,
                "autocast: the dtype is {}, but must be float16, bfloat16 or float32", dtype);
  setting_of(device).dtype = dtype;
}

Autocast::Autocast(Policy on_cpu, Policy on_cuda, Givens operands) {
  std::optional<ScalarType> widest;
  for (const Given& given : operands) {
    for (const Tensor& x : std::span(given.first, given.count)) {
      if (x.defined() && x.is_cuda()) device_ = kCUDA;
      if (is_eligible(x))
        widest =
            widest.value_or(x.scalar_type()) == x.scalar_type() ? x.scalar_type() : weft::kFloat32;
    }
  }
  const Setting& setting = setting_of(device_);
  if (!setting.is_on) return;
  switch (device_ == kCPU ? on_cpu : on_cuda) {
    case kLower: dtype_ = setting.dtype; break;
    case kFloat32: dtype_ = weft::kFloat32; break;
    case kWidest: dtype_ = widest; break;
    case kNone: break;
  }
}

Tensor Autocast::operator()(const Tensor& tensor) const {
  return dtype_ && is_eligible(tensor) && tensor.device().type() == device_ ? tensor.to(*dtype_)
                                                                            : tensor;
}

std::vector<Tensor> Autocast::operator()(TensorList tensors) const {
  std::vector<Tensor> converted;
  converted.reserve(tensors.size());
  for (const Tensor& tensor : tensors) converted.push_back((*this)(tensor));
  return converted;
}

Operand Autocast::operator()(const Operand& operand) const {
  if (operand.tensor() == nullptr) return operand;
  return converted_.emplace_back((*this)(*operand.tensor()));
}

}  // namespace weft
