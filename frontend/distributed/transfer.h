// The movement of memory in one collective, as MPI and NCCL both know it.
#pragma once
#include <vector>

#include "runtime/device/buffer.h"
#include "weft/scalar_type.h"

namespace weft::distributed {

struct Transfer {
  enum class Kind : uint8_t {
    kNone,
    kAllReduce,
    kReduceScatter,
    kBroadcast,
    kAllGather,
    kExchange
  };
  enum class Combiner : uint8_t { kSum, kProduct, kMax, kMin };
  /// A run of bytes that goes to, or comes from, one rank.
  struct Part {
    int peer;
    int64_t offset, bytes;
  };

  const char* from(int64_t offset) const {
    return static_cast<const char*>(source->data()) + offset;
  }
  char* to(int64_t offset) const { return static_cast<char*>(target->data()) + offset; }

  Kind kind = Kind::kNone;
  /// A broadcast has just a target, which is the root's source.
  BufferRef source, target;
  /// Of the smaller of the two, for all but an exchange.
  int64_t bytes = 0;
  /// For a reduction: uint8, int8, int32, int64, float32 or float64.
  ScalarType dtype = kUInt8;
  Combiner combiner = Combiner::kSum;
  int root = 0;
  std::vector<Part> sends, receives;
};

/// Work that a library has been given.
class InFlight {
 public:
  virtual ~InFlight() = default;
  /// It also has the library get on with it. Throws `Error` if that has failed.
  virtual bool is_done() = 0;
};

}  // namespace weft::distributed
