// NCCL, which is opened at run time. It has a stream of its own, so a transfer runs beside the
// kernels that are launched after it.
#pragma once
#include <array>
#include <memory>

#include "frontend/distributed/transfer.h"
#include "runtime/device/cuda/driver.h"

namespace weft::distributed::nccl {

using cuda::Handle;

/// What the ranks of a communicator find one another by.
struct UniqueId {
  std::array<char, 128> bytes;
};

// clang-format off
#define WEFT_NCCL_FUNCTIONS(X)                                                                       \
  X(error_text, ncclGetErrorString, const char*, int)                                                \
  X(new_id, ncclGetUniqueId, int, UniqueId*)                                                         \
  X(join, ncclCommInitRank, int, Handle*, int, UniqueId, int)                                        \
  X(destroy, ncclCommDestroy, int, Handle)                                                           \
  X(late_error, ncclCommGetAsyncError, int, Handle, int*)                                            \
  X(all_reduce, ncclAllReduce, int, const void*, void*, size_t, int, int, Handle, Handle)            \
  X(reduce_scatter, ncclReduceScatter, int, const void*, void*, size_t, int, int, Handle, Handle)    \
  X(broadcast, ncclBroadcast, int, const void*, void*, size_t, int, int, Handle, Handle)             \
  X(all_gather, ncclAllGather, int, const void*, void*, size_t, int, Handle, Handle)                 \
  X(send, ncclSend, int, const void*, size_t, int, int, Handle, Handle)                              \
  X(receive, ncclRecv, int, void*, size_t, int, int, Handle, Handle)                                 \
  X(begin_group, ncclGroupStart, int, void)                                                          \
  X(end_group, ncclGroupEnd, int, void)

#define WEFT_NCCL_CONSTANTS(X)       \
  X(kNcclSum, ncclSum, 0)            \
  X(kNcclProduct, ncclProd, 1)       \
  X(kNcclMax, ncclMax, 2)            \
  X(kNcclMin, ncclMin, 3)            \
  X(kNcclInt8, ncclInt8, 0)          \
  X(kNcclUInt8, ncclUint8, 1)        \
  X(kNcclInt32, ncclInt32, 2)        \
  X(kNcclInt64, ncclInt64, 4)        \
  X(kNcclFloat32, ncclFloat32, 7)    \
  X(kNcclFloat64, ncclFloat64, 8)
// clang-format on

WEFT_NCCL_CONSTANTS(WEFT_DEFINE_CONSTANT)

/// Throws `Error`, saying what to install, if it is missing.
void require_library();
UniqueId new_id();

class Communicator {
 public:
  /// All the ranks call it together, and wait for one another.
  Communicator(const UniqueId& id, int rank, int size, int device_index);

  int device_index() const { return index_; }
  /// It follows what the device has been given so far. The memory must outlive the work.
  std::unique_ptr<InFlight> start(const Transfer& transfer) const;
  void free();

 private:
  void enqueue(const Transfer& transfer) const;

  int index_;
  Handle handle_ = nullptr, stream_ = nullptr;
};

}  // namespace weft::distributed::nccl
