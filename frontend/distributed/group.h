// A group of ranks, and what keeps their collectives in step.
//
// A collective starts at its call, so the ranks' programs fix its order and laziness cannot change
// it. Before any element moves, the ranks compare a few numbers that say what each has called. So a
// different op or shape, or a failure on one rank, is an error on all, and the group can go on.
#pragma once
#include <deque>

#include "frontend/distributed/mpi.h"
#include "frontend/distributed/nccl.h"
#include "frontend/distributed/progress.h"
#include "weft/distributed.h"

namespace weft::distributed {

/// The turn of a collective that is not in a backward pass.
inline constexpr int64_t kOutsideAStep = int64_t{1} << 40;

struct GroupImpl : std::enable_shared_from_this<GroupImpl> {
  /// Checks the ranks' calls, and then moves the elements. `text` must be the same on every rank.
  /// A rank that could not compute its operand still calls it, with `has_failed`.
  std::shared_ptr<Request> start(const char* op, const std::string& text, Transfer transfer,
                                 bool has_failed = false);
  std::shared_ptr<Request> send(const std::string& text, BufferRef source, int64_t bytes, int peer,
                                int tag);
  /// `sender` is set once it has ended.
  std::shared_ptr<Request> receive(const std::string& text, BufferRef target, int64_t bytes,
                                   std::optional<int> peer, int tag, std::shared_ptr<int> sender);

  int size() const { return static_cast<int>(ranks.size()); }
  /// Its place in the group. Throws if it has none.
  int place_of(const char* op, int64_t global_rank) const;
  /// Where a tensor's elements must be for a collective.
  Device device_for(Device own) const;

  /// Each member's rank in the job.
  std::vector<int64_t> ranks;
  /// This process's place among them, or -1.
  int rank = -1;
  /// A group of one has none. The first compares the calls, and the second moves the elements.
  std::optional<mpi::Communicator> control, data;
  std::optional<nccl::Communicator> gpus;
  bool is_destroyed = false;

  /// While `DistributedDataParallel` is in a backward pass, which training step that is for. A rank
  /// that has met an error may have gone on to a later one. Then the earlier collectives fail, and
  /// that rank's waits for the next, so that all skip the same step.
  int64_t turn = kOutsideAStep;

  // Under the lock.
  std::deque<const Request*> comparing;
  std::deque<std::pair<int, const Request*>> receiving;  ///< With their tags.
  int64_t count = 0;
};

/// That of the handle, or the whole job's. Throws if there is none.
GroupImpl& impl_of(const char* op, const Group& group);

}  // namespace weft::distributed
