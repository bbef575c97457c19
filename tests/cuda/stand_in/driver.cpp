#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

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

constexpr size_t kMaxQueued = 256;
constexpr size_t kMaxArgumentBytes = 4096;
constexpr unsigned kMaxBlockSize = 1024;

using Work = std::vector<std::function<void()>>;

struct State {
  Work queued;
  CUresult failure = CUDA_SUCCESS;
  std::string reason;
  std::map<const char*, size_t, std::greater<>> pinned;
  std::array<char, kDeviceCount> contexts{};
  int64_t graph_launches = 0;
  int modules_loaded = 0;
};

State& state = *new State;

// A thread's stack of contexts. It has no destructor, since static objects may use it at exit.
thread_local std::array<int, 16> entered;
thread_local size_t entered_count = 0;

CUresult finish_work() {
  set_accessible(true);
  for (const auto& work : std::exchange(state.queued, {})) {
    if (state.failure == CUDA_SUCCESS) work();
  }
  set_accessible(false);
  return state.failure;
}

CUresult in_context(const std::function<CUresult()>& call) {
  const std::scoped_lock lock(global_lock());
  if (current_device() < 0) return CUDA_ERROR_INVALID_CONTEXT;
  return state.failure != CUDA_SUCCESS ? state.failure : call();
}

template <typename T>
CUresult give(T* target, std::type_identity_t<T> value) {
  *target = value;
  return CUDA_SUCCESS;
}

CUresult success_if(bool condition) { return condition ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE; }
Work* work_of(void* handle) { return static_cast<Work*>(handle); }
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

CUresult enqueue(CUstream stream, std::function<void()> work) {
  (stream == nullptr ? state.queued : *work_of(stream)).push_back(std::move(work));
  return state.queued.size() > kMaxQueued ? finish_work() : CUDA_SUCCESS;
}

void fail(CUresult status, const std::string& reason) {
  state.failure = status;
  state.reason = reason;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int64_t stand_in_graph_launches() { return state.graph_launches; }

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
  return attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? give(value, 0)
                                                                   : CUDA_ERROR_INVALID_VALUE;
}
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
CUresult cuCtxSynchronize() { return in_context(finish_work); }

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
    const auto* kernel = reinterpret_cast<const Kernel*>(function);
    std::vector<uint64_t> values;
    for (const size_t* size = kernel->argument_sizes; *size != 0; ++size) {
      const void* given = arguments[values.size()];
      std::memcpy(&values.emplace_back(), given, *size);
    }
    if (blocks == 0 || blocks > INT32_MAX || threads == 0 || threads > kMaxBlockSize ||
        grid_y * grid_z * block_y * block_z != 1 || shared_bytes != 0 || extra != nullptr ||
        values.size() * sizeof(uint64_t) > kMaxArgumentBytes) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    return enqueue(stream, [=, device = current_device()]() mutable {
      std::vector<void*> places;
      places.reserve(values.size());
      for (uint64_t& value : values) places.push_back(&value);
      run_grid(*kernel, device, blocks, threads, places.data());
    });
  });
}

// Streams and graphs. A stream other than the default one can only capture.

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) {
  return in_context([&] { return give(stream, reinterpret_cast<CUstream>(new Work)); });
}
CUresult cuStreamDestroy(CUstream stream) {
  const std::unique_ptr<Work> work(work_of(stream));
  return success_if(work->empty());
}
CUresult cuStreamSynchronize(CUstream stream) {
  return stream == nullptr ? in_context(finish_work) : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
  return stream == nullptr ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS;
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return give(graph, reinterpret_cast<CUgraph>(new Work(std::exchange(*work_of(stream), {}))));
}
CUresult cuGraphDestroy(CUgraph graph) {
  delete work_of(graph);
  return CUDA_SUCCESS;
}
CUresult cuGraphInstantiate(CUgraphExec* instance, CUgraph graph, unsigned long long /*flags*/) {
  return in_context(
      [&] { return give(instance, reinterpret_cast<CUgraphExec>(new Work(*work_of(graph)))); });
}
CUresult cuGraphExecDestroy(CUgraphExec instance) {
  delete work_of(instance);
  return CUDA_SUCCESS;
}
CUresult cuGraphLaunch(CUgraphExec instance, CUstream stream) {
  return in_context([&] {
    ++state.graph_launches;
    for (const auto& work : *work_of(instance)) enqueue(stream, work);
    return state.failure;
  });
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace stand_in
