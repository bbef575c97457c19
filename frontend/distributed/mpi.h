// Open MPI, which is opened at run time. Its handles are the addresses of its variables.
#pragma once
#include <memory>
#include <optional>

#include "frontend/distributed/transfer.h"
#include "support/os/shared_library.h"

namespace weft::distributed::mpi {

using Handle = void*;

// clang-format off
#define WEFT_MPI_FUNCTIONS(X)                                                                                    \
  X(is_started, MPI_Initialized, int, int*)                                                                      \
  X(has_ended, MPI_Finalized, int, int*)                                                                         \
  X(start, MPI_Init_thread, int, int*, char***, int, int*)                                                       \
  X(thread_level, MPI_Query_thread, int, int*)                                                                   \
  X(end, MPI_Finalize, int, void)                                                                                \
  X(error_text, MPI_Error_string, int, int, char*, int*)                                                         \
  X(set_handler, MPI_Comm_set_errhandler, int, Handle, Handle)                                                   \
  X(rank, MPI_Comm_rank, int, Handle, int*)                                                                      \
  X(size, MPI_Comm_size, int, Handle, int*)                                                                      \
  X(duplicate, MPI_Comm_dup, int, Handle, Handle*)                                                               \
  X(split, MPI_Comm_split, int, Handle, int, int, Handle*)                                                       \
  X(split_by_host, MPI_Comm_split_type, int, Handle, int, int, Handle, Handle*)                                  \
  X(free, MPI_Comm_free, int, Handle*)                                                                           \
  X(test, MPI_Testall, int, int, Handle*, int*, void*)                                                           \
  X(all_reduce, MPI_Iallreduce, int, const void*, void*, int, Handle, Handle, Handle, Handle*)                   \
  X(reduce, MPI_Ireduce, int, const void*, void*, int, Handle, Handle, int, Handle, Handle*)                     \
  X(broadcast, MPI_Ibcast, int, void*, int, Handle, int, Handle, Handle*)                                        \
  X(all_gather, MPI_Iallgather, int, const void*, int, Handle, void*, int, Handle, Handle, Handle*)              \
  X(send, MPI_Isend, int, const void*, int, Handle, int, int, Handle, Handle*)                                   \
  X(receive, MPI_Irecv, int, void*, int, Handle, int, int, Handle, Handle*)

// X(weft's name, the library's variable, the standard's name)
#define WEFT_MPI_HANDLES(X)                                \
  X(world, ompi_mpi_comm_world, MPI_COMM_WORLD)            \
  X(no_info, ompi_mpi_info_null, MPI_INFO_NULL)            \
  X(returns_errors, ompi_mpi_errors_return, MPI_ERRORS_RETURN) \
  X(uint8, ompi_mpi_uint8_t, MPI_UINT8_T)                  \
  X(int8, ompi_mpi_int8_t, MPI_INT8_T)                     \
  X(int32, ompi_mpi_int32_t, MPI_INT32_T)                  \
  X(int64, ompi_mpi_int64_t, MPI_INT64_T)                  \
  X(float32, ompi_mpi_float, MPI_FLOAT)                    \
  X(float64, ompi_mpi_double, MPI_DOUBLE)                  \
  X(sum, ompi_mpi_op_sum, MPI_SUM)                         \
  X(product, ompi_mpi_op_prod, MPI_PROD)                   \
  X(max, ompi_mpi_op_max, MPI_MAX)                         \
  X(min, ompi_mpi_op_min, MPI_MIN)

#define WEFT_MPI_CONSTANTS(X)                              \
  X(kOneThreadAtATime, MPI_THREAD_SERIALIZED, 2)           \
  X(kAnyThreads, MPI_THREAD_MULTIPLE, 3)                   \
  X(kAnySource, MPI_ANY_SOURCE, -1)                        \
  X(kNoColour, MPI_UNDEFINED, -32766)                      \
  X(kSameHost, MPI_COMM_TYPE_SHARED, 0)                    \
  X(kMaxErrorText, MPI_MAX_ERROR_STRING, 256)
// clang-format on

WEFT_MPI_CONSTANTS(WEFT_DEFINE_CONSTANT)

struct Library {
  WEFT_MPI_FUNCTIONS(WEFT_DECLARE_FUNCTION)
#define WEFT_DECLARE_HANDLE(member, ...) Handle member = nullptr;
  WEFT_MPI_HANDLES(WEFT_DECLARE_HANDLE)
#undef WEFT_DECLARE_HANDLE
};

/// Throws `Error`, saying what to install, if it is missing.
const Library& library();
void check(int status);

/// Ranks that can talk to one another. Only one thread at a time may call the library.
class Communicator {
 public:
  /// It takes over the handle. Errors on it are returned, and do not end the process.
  explicit Communicator(Handle handle);

  int rank() const { return rank_; }
  int size() const { return size_; }

  // All its ranks call these together, and wait for one another.
  Communicator duplicate() const;
  /// Those that give a place, in that order.
  std::optional<Communicator> split(std::optional<int> place) const;
  Communicator on_this_host() const;
  void free();

  /// The memory is the host's, and must outlive the work. Exchanges with one tag match in order.
  std::unique_ptr<InFlight> start(const Transfer& transfer, int tag = 0) const;

 private:
  Handle handle_;
  int rank_ = 0, size_ = 0;
};

}  // namespace weft::distributed::mpi
