#pragma once
#include <cstdint>
#include <optional>

#include "weft/scalar_type.h"

namespace weft {

enum class DeviceType : int8_t { CPU = 0 };
inline constexpr DeviceType kCPU = DeviceType::CPU;

/// Where a tensor's memory is.
class Device {
 public:
  constexpr Device(DeviceType type) : type_(type) {}
  constexpr DeviceType type() const { return type_; }
  constexpr bool is_cpu() const { return type_ == kCPU; }
  constexpr bool operator==(const Device&) const = default;

 private:
  DeviceType type_;
};

/// What a factory should make. A dtype or a device converts to it: `zeros({2}, kFloat64)`.
class TensorOptions {
 public:
  constexpr TensorOptions() = default;
  constexpr TensorOptions(ScalarType dtype) : dtype_(dtype) {}
  constexpr TensorOptions(Device device) : device_(device) {}
  constexpr TensorOptions(DeviceType device) : device_(device) {}

  // Each setter returns a changed copy.
  [[nodiscard]] constexpr TensorOptions dtype(std::optional<ScalarType> dtype) const {
    TensorOptions copy = *this;
    copy.dtype_ = dtype;
    return copy;
  }
  [[nodiscard]] constexpr TensorOptions device(Device device) const {
    TensorOptions copy = *this;
    copy.device_ = device;
    return copy;
  }
  [[nodiscard]] constexpr TensorOptions requires_grad(bool requires_grad) const {
    TensorOptions copy = *this;
    copy.requires_grad_ = requires_grad;
    return copy;
  }

  constexpr ScalarType dtype() const { return dtype_.value_or(kFloat32); }
  constexpr std::optional<ScalarType> dtype_opt() const { return dtype_; }
  constexpr Device device() const { return device_; }
  constexpr bool requires_grad() const { return requires_grad_; }

 private:
  std::optional<ScalarType> dtype_;
  Device device_ = kCPU;
  bool requires_grad_ = false;
};

constexpr TensorOptions dtype(ScalarType dtype) { return dtype; }
constexpr TensorOptions device(Device device) { return device; }
constexpr TensorOptions requires_grad(bool requires_grad = true) {
  return TensorOptions().requires_grad(requires_grad);
}

}  // namespace weft
