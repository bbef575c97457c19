#include "runtime/device/cuda/driver.h"

#include <array>
#include <atomic>
#include <mutex>
#include <vector>

#include "support/check.h"
#include "support/os/cuda_libraries.h"
#include "weft/device.h"

namespace weft::cuda {
namespace {

std::string status_text(const Driver& api, int status) {
  const char* text = nullptr;
  return api.error_text(status, &text) == 0 ? text : fmt::format("error {}", status);
}

struct Machine {
  Machine() {
    try {
      const SharedLibrary library({"libcuda.so.1"}, "It comes with NVIDIA's driver.",
                                  cuda_library_folders());
      WEFT_DRIVER_FUNCTIONS(WEFT_BIND_FUNCTION)
      library.bind(api.time_between, "cuEventElapsedTime");
      int count = 0;
      int status = api.init(0);
      if (status == 0) status = api.device_count(&count);
      WEFT_CHECK(status == 0 && count > 0, "the driver finds no GPU: {}.",
                 status_text(api, status));
      contexts.resize(std::min(count, kMaxDevices));
    } catch (const Error& error) {
      why_unusable = error.what();
    }
  }

  Driver api;
  std::string why_unusable;
  std::mutex mutex;
  std::vector<Handle> contexts;  // Each is made on first use, as it takes time and device memory.
};

constinit std::atomic<bool> in_use{false};

Machine& machine() {
  static Machine& only = *new Machine;
  return only;
}

int device_at(int index) {
  check_index(index);
  int device = 0;
  check(driver().device(&device, index), "find a device");
  return device;
}

Handle context_of(int index) {
  check_index(index);
  const std::scoped_lock lock(machine().mutex);
  Handle& context = machine().contexts[index];
  if (context == nullptr)
    check(driver().primary_context(&context, device_at(index)), "start on a device");
  return context;
}

int attribute_of(int index, int attribute) {
  int value = 0;
  check(driver().device_attribute(&value, attribute, device_at(index)), "describe a device");
  return value;
}

}  // namespace

const Driver& driver() {
  WEFT_CHECK(machine().why_unusable.empty(),
             "CUDA is not available: {} Test cuda::is_available() first.", machine().why_unusable);
  return machine().api;
}

void check(int status, const char* action) {
  WEFT_CHECK(status == 0, "CUDA cannot {}: {}", action, status_text(driver(), status));
}

void check_index(int64_t index) {
  driver();
  WEFT_CHECK(index >= 0 && index < std::ssize(machine().contexts),
             "there is no device cuda:{}; the count of GPUs is {}", index, device_count());
  if (!is_in_use()) in_use = true;
}

bool is_in_use() { return in_use.load(std::memory_order_relaxed); }

int architecture_of(int index) {
  return 10 * attribute_of(index, kCapabilityMajor) + attribute_of(index, kCapabilityMinor);
}

int multiprocessors_of(int index) { return attribute_of(index, kMultiprocessors); }

int64_t total_bytes_of(int index) {
  size_t bytes = 0;
  check(driver().total_memory(&bytes, device_at(index)), "describe a device");
  return static_cast<int64_t>(bytes);
}

Context::Context(int index) {
  check(driver().push_context(context_of(index)), "enter a device's context");
}

// Popping fails only if the driver has shut down.
Context::~Context() {
  Handle own = nullptr;
  machine().api.pop_context(&own);
}

int chosen_or_current(int64_t index) {
  if (index == -1) return current_device();
  check_index(index);
  return static_cast<int>(index);
}

bool has_started(int index) {
  const std::scoped_lock lock(machine().mutex);
  return machine().contexts[index] != nullptr;
}

size_t device_count() { return machine().contexts.size(); }

int current_device() {
  int device = 0;
  const int status = driver().context_device(&device);
  if (status == kNoContext) return 0;
  check(status, "tell the current device");
  int index = 0;
  while (device_at(index) != device) ++index;
  return index;
}

void set_device(int64_t index) {
  check(driver().set_context(context_of(chosen_or_current(index))), "change the current device");
}

std::string get_device_name(int64_t index) {
  std::array<char, 256> name{};
  check(driver().device_name(name.data(), name.size() - 1, device_at(chosen_or_current(index))),
        "describe a device");
  return name.data();
}

void wait_for_device(int64_t index) {
  const Context context(chosen_or_current(index));
  check(driver().wait_for_context(), "finish its work");
}

}  // namespace weft::cuda
