#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <utility>
#include <vector>

#include "tests/cuda/stand_in/device.h"

namespace stand_in {
namespace {

struct State {
  CUresult failure = CUDA_SUCCESS;
  std::string reason;
  std::map<const char*, size_t, std::greater<>> pinned;
  std::array<char, kDeviceCount> contexts{};
  int modules_loaded = 0;
  std::map<std::string, int64_t> counts;
};

State& state = *new State;

// A thread's stack of contexts. It has no destructor, since static objects may use it at exit.
thread_local std::array<int, 16> entered;
thread_local size_t entered_count = 0;

int device_of(CUcontext context) {
  return static_cast<int>(reinterpret_cast<char*>(context) - state.contexts.data());
}
char* pointer_at(CUdeviceptr address) { return std::bit_cast<char*>(address); }

bool is_pinned(const char* address) {
  const auto found = state.pinned.lower_bound(address);
  return found != state.pinned.end() && address < found->first + found->second;
}

}  // namespace

std::mutex& global_lock() {
  static std::mutex lock;
  return lock;
}

int current_device() { return entered_count == 0 ? -1 : entered.at(entered_count - 1); }

CUresult in_context(const std::function<CUresult()>& call) {
  const std::scoped_lock lock(global_lock());
  if (current_device() < 0) return CUDA_ERROR_INVALID_CONTEXT;
  return state.failure != CUDA_SUCCESS ? state.failure : call();
}

CUresult failure() { return state.failure; }

void note(const std::string& event) { ++state.counts[event]; }

bool enqueue_call(const char* name, CUstream stream, const std::vector<Bytes>& memory,
                  const Work& work) {
  return in_context([&] {
           note(name);
           return enqueue(stream, [=, device = current_device()] {
             const auto is_there = [&](const Bytes& part) {
               return part.count == 0 || is_allocated(device, part.address, part.count);
             };
             if (std::ranges::all_of(memory, is_there)) {
               work();
             } else {
               fail(CUDA_ERROR_ILLEGAL_ADDRESS, fmt::format("{} is out of bounds", name));
             }
           });
         }) == CUDA_SUCCESS;
}

Work launch_of(const CUDA_KERNEL_NODE_PARAMS& launch) {
  constexpr size_t kMaxArgumentBytes = 4096;
  constexpr unsigned kMaxBlockSize = 1024;
  const auto* kernel = reinterpret_cast<const Kernel*>(launch.func);
  std::vector<std::vector<uint64_t>> values;
  size_t words = 0;
  for (const size_t* size = kernel->argument_sizes; *size != 0; ++size) {
    const void* given = launch.kernelParams[values.size()];
    std::memcpy(values.emplace_back((*size + 7) / 8).data(), given, *size);
    words += values.back().size();
  }
  if (launch.gridDimX == 0 || launch.gridDimX > INT32_MAX || launch.blockDimX == 0 ||
      launch.blockDimX > kMaxBlockSize || launch.sharedMemBytes != 0 || launch.extra != nullptr ||
      launch.gridDimY * launch.gridDimZ * launch.blockDimY * launch.blockDimZ != 1 ||
      words * sizeof(uint64_t) > kMaxArgumentBytes) {
    return nullptr;
  }
  return [=, device = current_device()]() mutable {
    std::vector<void*> places;
    places.reserve(values.size());
    for (std::vector<uint64_t>& value : values) places.push_back(value.data());
    run_grid(*kernel, device, launch.gridDimX, launch.blockDimX, places.data());
  };
}

void fail(CUresult status, const std::string& reason) {
  state.failure = status;
  state.reason = reason;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int64_t stand_in_count(const char* event) {
  const std::scoped_lock lock(global_lock());
  return state.counts[event];
}

CUresult cuInit(unsigned flags) { return success_if(flags == 0); }
CUresult cuGetErrorString(CUresult status, const char** text) {
  return status == state.failure ? give(text, state.reason.c_str()) : CUDA_ERROR_INVALID_VALUE;
}

// Devices and contexts

CUresult cuDeviceGetCount(int* count) { return give(count, kDeviceCount); }
CUresult cuDeviceGet(CUdevice* device, int index) {
  return index >= 0 && index < kDeviceCount ? give(device, index) : CUDA_ERROR_INVALID_DEVICE;
}
CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return success_if(std::snprintf(name, length, "stand-in %d", device) < length);
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) return give(value, 9);
  if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) return give(value, 1);
  return attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? give(value, 0)
                                                                   : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice /*device*/) { return give(bytes, kDeviceBytes); }
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return give(context, reinterpret_cast<CUcontext>(&state.contexts.at(device)));
}
CUresult cuCtxPushCurrent(CUcontext context) {
  return give(&entered.at(entered_count++), device_of(context));
}
CUresult cuCtxPopCurrent(CUcontext* context) {
  return cuDevicePrimaryCtxRetain(context, entered.at(--entered_count));
}
CUresult cuCtxSetCurrent(CUcontext context) {
  entered_count -= entered_count > 0 ? 1 : 0;
  return cuCtxPushCurrent(context);
}
CUresult cuCtxGetDevice(CUdevice* device) {
  return current_device() < 0 ? CUDA_ERROR_INVALID_CONTEXT : give(device, current_device());
}

// Memory. Freeing waits for nothing, so queued work that still uses the memory fails.

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return in_context([&] {
    if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
    void* block = allocate(current_device(), bytes);
    return block == nullptr ? CUDA_ERROR_OUT_OF_MEMORY
                            : give(address, reinterpret_cast<CUdeviceptr>(block));
  });
}
CUresult cuMemFree(CUdeviceptr address) {
  return in_context([&] { return success_if(release(pointer_at(address))); });
}
CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return in_context([&] {
    *total = kDeviceBytes;
    return give(free, kDeviceBytes - live_bytes(current_device()));
  });
}
CUresult cuMemHostAlloc(void** address, size_t bytes, unsigned /*flags*/) {
  return in_context([&] {
    if (bytes > kDeviceBytes) return CUDA_ERROR_OUT_OF_MEMORY;
    char* block = new char[bytes];
    state.pinned[block] = bytes;
    return give(address, block);
  });
}
CUresult cuMemFreeHost(void* address) {
  return in_context([&] {
    auto* block = static_cast<char*>(address);
    if (state.pinned.erase(block) == 0) return CUDA_ERROR_INVALID_VALUE;
    delete[] block;
    return CUDA_SUCCESS;
  });
}

// Even ordinary host memory is read and written as late as the API allows.
CUresult cuMemcpyAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
  return in_context([&] {
    return enqueue(stream, [to = pointer_at(target), from = pointer_at(source), bytes,
                            was_pinned = is_pinned(pointer_at(source))] {
      const auto is_bad = [&](const char* address) {
        return is_device_address(address) && !is_allocated(-1, address, bytes);
      };
      if (is_bad(to) || is_bad(from) || was_pinned != is_pinned(from)) {
        fail(CUDA_ERROR_ILLEGAL_ADDRESS, "a copy is out of bounds");
      } else {
        std::memmove(to, from, bytes);
      }
    });
  });
}

// Kernels

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return in_context([&] {
    uint64_t size = 0;
    std::memcpy(&size, image, sizeof(size));
    const std::string path =
        std::filesystem::temp_directory_path() /
        fmt::format("weft_stand_in_{}_{}.so", getpid(), state.modules_loaded++);
    std::ofstream(path, std::ios::binary)
        .write(static_cast<const char*>(image) + sizeof(size), static_cast<std::streamsize>(size));
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    std::filesystem::remove(path);
    if (library == nullptr) fail(CUDA_ERROR_INVALID_IMAGE, dlerror());
    *module = static_cast<CUmodule>(library);
    return state.failure;
  });
}
CUresult cuModuleUnload(CUmodule module) {
  return in_context([&] { return success_if(dlclose(module) == 0); });
}
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  void* kernel = dlsym(module, fmt::format("stand_in_{}", name).c_str());
  return kernel == nullptr ? CUDA_ERROR_NOT_FOUND : give(function, static_cast<CUfunction>(kernel));
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned grid_y, unsigned grid_z,
                        unsigned threads, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** arguments, void** extra) {
  return in_context([&] {
    const Work work = launch_of({function, blocks, grid_y, grid_z, threads, block_y, block_z,
                                 shared_bytes, arguments, extra});
    return work ? enqueue(stream, work) : CUDA_ERROR_INVALID_VALUE;
  });
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace stand_in
