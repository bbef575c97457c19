#pragma once
#include <absl/container/inlined_vector.h>

#include <string>

#include "runtime/device/cuda/driver.h"
#include "runtime/device/function.h"

namespace weft::cuda {

/// One kernel of a cubin, loaded on one device.
class Module final : public Function {
 public:
  Module(const std::string& cubin, const char* kernel, int index);
  ~Module() override;
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

 private:
  int index_;
  Handle module_ = nullptr;
};

/// Each argument is in the low bytes of a word.
using Arguments = absl::InlinedVector<uint64_t, 32>;
inline uint64_t word(const void* address) { return reinterpret_cast<uintptr_t>(address); }

/// A launch as the driver takes it. It refers to the arguments.
class KernelCall {
 public:
  KernelCall(const Function& function, int64_t blocks, int threads, const Arguments& arguments);
  KernelCall(const KernelCall&) = delete;
  KernelCall& operator=(const KernelCall&) = delete;
  const KernelParameters* get() const { return &parameters_; }

 private:
  absl::InlinedVector<void*, 32> places_;
  KernelParameters parameters_{};
};

/// The device's context must be current.
void launch(const Function& function, int64_t blocks, int threads, const Arguments& arguments,
            Handle stream);

}  // namespace weft::cuda
