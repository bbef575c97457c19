#pragma once
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>

namespace weft {

enum class DeviceType : int8_t { CPU = 0, CUDA = 1 };
inline constexpr DeviceType kCPU = DeviceType::CPU;
inline constexpr DeviceType kCUDA = DeviceType::CUDA;

/// Where a tensor's memory is. Naming a device that this machine lacks is fine; using it throws.
class Device {
 public:
  constexpr Device(DeviceType type, int index = -1) : type_(type), index_(index) {}
  /// From `cpu`, `cuda` or `cuda:1`.
  Device(const std::string& name);
  Device(const char* name) : Device(std::string(name)) {}

  constexpr DeviceType type() const { return type_; }
  /// -1 if none was given.
  constexpr int index() const { return index_; }
  constexpr bool has_index() const { return index_ >= 0; }
  constexpr bool is_cpu() const { return type_ == kCPU; }
  constexpr bool is_cuda() const { return type_ == kCUDA; }
  std::string str() const;
  constexpr bool operator==(const Device&) const = default;

 private:
  DeviceType type_ = kCPU;
  int index_ = -1;
};

std::ostream& operator<<(std::ostream& out, const Device& device);

namespace cuda {

/// 0: weft has no GPU back end.
size_t device_count();
inline bool is_available() { return device_count() > 0; }

}  // namespace cuda
}  // namespace weft
