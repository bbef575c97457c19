#pragma once
#include <cstdint>
#include <optional>

#include "weft/device.h"
#include "weft/scalar_type.h"

#pragma GCC visibility push(default)
namespace weft {

/// The order of a tensor's dims in memory. `Preserve` asks for that of an op's input.
enum class MemoryFormat : int8_t { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };

/// Whether a tensor holds all its elements, or lists some of them and leaves the rest 0.
enum class LayoutKind : int8_t { Strided, Sparse, SparseCsr, SparseCsc };
inline constexpr LayoutKind kStrided = LayoutKind::Strided, kSparse = LayoutKind::Sparse,
                            kSparseCsr = LayoutKind::SparseCsr, kSparseCsc = LayoutKind::SparseCsc;

/// What a factory should make. A dtype or a device converts to it: `zeros({2}, kFloat64)`.
class TensorOptions {
 public:
  constexpr TensorOptions() = default;
  constexpr TensorOptions(ScalarType dtype) : dtype_(dtype) {}
  constexpr TensorOptions(Device device) : device_(device) {}
  constexpr TensorOptions(DeviceType device) : device_(Device(device)) {}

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
  [[nodiscard]] constexpr TensorOptions layout(LayoutKind layout) const {
    TensorOptions copy = *this;
    copy.layout_ = layout;
    return copy;
  }
  [[nodiscard]] constexpr TensorOptions requires_grad(bool requires_grad) const {
    TensorOptions copy = *this;
    copy.requires_grad_ = requires_grad;
    return copy;
  }
  [[nodiscard]] constexpr TensorOptions pinned_memory(bool pinned) const {
    TensorOptions copy = *this;
    copy.pinned_memory_ = pinned;
    return copy;
  }

  ScalarType dtype() const { return dtype_.value_or(get_default_dtype()); }
  constexpr std::optional<ScalarType> dtype_opt() const { return dtype_; }
  constexpr Device device() const { return device_.value_or(kCPU); }
  constexpr std::optional<Device> device_opt() const { return device_; }
  constexpr LayoutKind layout() const { return layout_; }
  constexpr bool requires_grad() const { return requires_grad_; }
  constexpr bool pinned_memory() const { return pinned_memory_; }

 private:
  std::optional<ScalarType> dtype_;
  std::optional<Device> device_;
  LayoutKind layout_ = kStrided;
  bool requires_grad_ = false;
  bool pinned_memory_ = false;
};

constexpr TensorOptions dtype(ScalarType dtype) { return dtype; }
constexpr TensorOptions device(Device device) { return device; }
constexpr TensorOptions requires_grad(bool requires_grad = true) {
  return TensorOptions().requires_grad(requires_grad);
}

}  // namespace weft
#pragma GCC visibility pop
