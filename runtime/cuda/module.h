#pragma once
#include <memory>
#include <span>
#include <string>

#include "runtime/cuda/driver.h"

namespace weft::cuda {

/// One kernel, loaded on one device.
class Module {
 public:
  /// From memory, from the disk cache or, failing those, from NVRTC.
  static std::shared_ptr<const Module> of(const std::string& source, int index);

  Module(const std::string& cubin, int index);
  ~Module();
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  /// Each argument is in the low bytes of a word. The device's context must be current.
  void launch(int64_t blocks, int threads, std::span<uint64_t> arguments, Handle stream) const;

 private:
  int index_;
  Handle module_ = nullptr;
  Handle function_ = nullptr;
};

}  // namespace weft::cuda
