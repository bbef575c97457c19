#pragma once
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>

#pragma GCC visibility push(default)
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

class CUDAStream;  ///< See weft/cuda.h.

/// 0 if there is no GPU, or no driver for one.
size_t device_count();
inline bool is_available() { return device_count() > 0; }

/// The device that `cuda` with no index means on this thread. It is the CUDA runtime's current
/// device too.
int current_device();
void set_device(int64_t index);

// An index of -1 is the current device.
std::string get_device_name(int64_t index = -1);
/// Runs the thread's pending in-place writes, and waits for all work that is queued on the device.
void synchronize(int64_t index = -1);

/// Gives the device memory that no tensor uses back to the driver.
void empty_cache();

}  // namespace cuda

/// "highest", the default, or "high" or "medium". With those, a GPU may round the operands of
/// float32 products and convolutions that are recorded from then on to TF32, for its tensor cores.
void set_float32_matmul_precision(const std::string& precision);
std::string get_float32_matmul_precision();

}  // namespace weft
#pragma GCC visibility pop
