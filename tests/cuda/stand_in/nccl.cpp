// NCCL between the processes of one host. A message is a file, in a folder that the id names.
#include <fmt/format.h>
#include <nccl.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>
#include <vector>

#include "tests/cuda/stand_in/device.h"

namespace stand_in {
namespace {

struct Communicator {
  void post(int peer, const void* data, size_t bytes) {
    const auto path = folder / fmt::format("{}-{}-{}", rank, peer, posted.at(peer)++);
    const auto draft = folder / fmt::format("draft-{}", rank);
    if (!check(data, bytes)) return;
    std::ofstream(draft, std::ios::binary)
        .write(static_cast<const char*>(data), static_cast<std::streamsize>(bytes));
    std::filesystem::rename(draft, path);
  }

  std::vector<char> take(int peer, size_t bytes) {
    const auto path = folder / fmt::format("{}-{}-{}", peer, rank, taken.at(peer)++);
    while (!std::filesystem::exists(path)) std::this_thread::yield();
    if (std::filesystem::file_size(path) != bytes)
      fail(CUDA_ERROR_LAUNCH_FAILED, "the ranks' counts differ");
    std::vector<char> message(bytes);
    std::ifstream(path, std::ios::binary).read(message.data(), static_cast<std::streamsize>(bytes));
    std::filesystem::remove(path);
    return message;
  }

  void put(void* target, const std::vector<char>& message) const {
    if (check(target, message.size())) std::ranges::copy(message, static_cast<char*>(target));
  }

  bool check(const void* data, size_t bytes) const {
    if (bytes > 0 && !is_allocated(device, data, bytes))
      fail(CUDA_ERROR_ILLEGAL_ADDRESS, "a collective is out of bounds");
    return failure() == CUDA_SUCCESS;
  }

  std::filesystem::path folder;
  int size, rank, device;
  std::vector<int> posted = std::vector<int>(size), taken = posted;
};

thread_local int group_depth = 0;

Communicator& own(ncclComm_t handle) { return *reinterpret_cast<Communicator*>(handle); }

void with_type(ncclDataType_t type, const auto& call) {
  switch (type) {
    case ncclInt8: call(int8_t{}); break;
    case ncclUint8: call(uint8_t{}); break;
    case ncclInt32: call(int32_t{}); break;
    case ncclInt64: call(int64_t{}); break;
    case ncclFloat32: call(float{}); break;
    case ncclFloat64: call(double{}); break;
    default: fail(CUDA_ERROR_NOT_SUPPORTED, "weft sends no such type");
  }
}

size_t bytes_of(size_t count, ncclDataType_t type) {
  with_type(type, [&](auto zero) { count *= sizeof zero; });
  return count;
}

template <typename T>
T combined(ncclRedOp_t op, T a, T b) {
  if (op == ncclSum || op == ncclProd) return static_cast<T>(op == ncclSum ? a + b : a * b);
  return op == ncclMax ? std::max(a, b) : std::min(a, b);
}

ncclResult_t submit(ncclComm_t handle, cudaStream_t stream, const Work& work) {
  const CUresult status = in_context([&] {
    return own(handle).device == current_device() ? enqueue(stream, work)
                                                  : CUDA_ERROR_INVALID_DEVICE;
  });
  return status == CUDA_SUCCESS ? ncclSuccess : ncclUnhandledCudaError;
}

// Each rank is sent the part that is `stride` bytes after the last one's.
ncclResult_t reduce(const void* source, size_t stride, void* target, size_t count,
                    ncclDataType_t type, ncclRedOp_t op, ncclComm_t handle, cudaStream_t stream) {
  return submit(handle, stream, [=, &ranks = own(handle), bytes = bytes_of(count, type)] {
    for (int peer = 0; peer < ranks.size; ++peer)
      ranks.post(peer, static_cast<const char*>(source) + peer * stride, bytes);
    std::vector<char> total = ranks.take(0, bytes);
    for (int peer = 1; peer < ranks.size; ++peer) {
      const std::vector<char> next = ranks.take(peer, bytes);
      with_type(type, [&]<typename T>(T /*zero*/) {
        T* sums = reinterpret_cast<T*>(total.data());
        for (size_t k = 0; k < count; ++k)
          sums[k] = combined(op, sums[k], reinterpret_cast<const T*>(next.data())[k]);
      });
    }
    ranks.put(target, total);
  });
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

const char* ncclGetErrorString(ncclResult_t /*status*/) { return "the stand-in refused a call"; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  const std::string pattern = std::filesystem::temp_directory_path() / "weft_nccl_XXXXXX";
  *id = {};
  pattern.copy(id->internal, sizeof id->internal - 1);
  return mkdtemp(id->internal) != nullptr ? ncclSuccess : ncclSystemError;
}

ncclResult_t ncclCommInitRank(ncclComm_t* handle, int size, ncclUniqueId id, int rank) {
  if (current_device() < 0 || rank < 0 || rank >= size || !std::filesystem::exists(id.internal))
    return ncclInvalidArgument;
  *handle =
      reinterpret_cast<ncclComm_t>(new Communicator{id.internal, size, rank, current_device()});
  return ncclSuccess;
}
ncclResult_t ncclCommDestroy(ncclComm_t handle) {
  if (own(handle).rank == 0) std::filesystem::remove_all(own(handle).folder);
  delete &own(handle);
  return ncclSuccess;
}
ncclResult_t ncclCommGetAsyncError(ncclComm_t /*handle*/, ncclResult_t* status) {
  return *status = ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* source, void* target, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t handle, cudaStream_t stream) {
  return reduce(source, 0, target, count, type, op, handle, stream);
}
ncclResult_t ncclReduceScatter(const void* source, void* target, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t handle, cudaStream_t stream) {
  return reduce(source, bytes_of(count, type), target, count, type, op, handle, stream);
}

ncclResult_t ncclBroadcast(const void* source, void* target, size_t count, ncclDataType_t type,
                           int root, ncclComm_t handle, cudaStream_t stream) {
  return submit(handle, stream, [=, &ranks = own(handle), bytes = bytes_of(count, type)] {
    for (int peer = 0; peer < ranks.size && ranks.rank == root; ++peer)
      ranks.post(peer, source, bytes);
    ranks.put(target, ranks.take(root, bytes));
  });
}

ncclResult_t ncclAllGather(const void* source, void* target, size_t count, ncclDataType_t type,
                           ncclComm_t handle, cudaStream_t stream) {
  return submit(handle, stream, [=, &ranks = own(handle), bytes = bytes_of(count, type)] {
    for (int peer = 0; peer < ranks.size; ++peer) ranks.post(peer, source, bytes);
    for (int peer = 0; peer < ranks.size; ++peer)
      ranks.put(static_cast<char*>(target) + peer * bytes, ranks.take(peer, bytes));
  });
}

ncclResult_t ncclGroupStart() {
  ++group_depth;
  return ncclSuccess;
}
ncclResult_t ncclGroupEnd() { return group_depth-- > 0 ? ncclSuccess : ncclInvalidUsage; }

// Outside a group, two ranks that both send first would wait for ever.
ncclResult_t ncclSend(const void* source, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t handle, cudaStream_t stream) {
  if (group_depth == 0) return ncclInvalidUsage;
  return submit(handle, stream, [=] { own(handle).post(peer, source, bytes_of(count, type)); });
}
ncclResult_t ncclRecv(void* target, size_t count, ncclDataType_t type, int peer, ncclComm_t handle,
                      cudaStream_t stream) {
  if (group_depth == 0) return ncclInvalidUsage;
  return submit(handle, stream,
                [=] { own(handle).put(target, own(handle).take(peer, bytes_of(count, type))); });
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace stand_in
