// What the trace needs to know of a capture (frontend/programs/capture/). While a thread captures a
// function, nothing runs: no cut is made, no check or write is done early, and a read is an error.
#pragma once
#include <vector>

#include "runtime/trace/storage.h"

namespace weft {

struct Capturing {
  /// Whether the storage is from before the capture. A write to such a one is part of the program.
  bool is_older(const StorageImpl& storage) const { return Clock::own(storage.born()) < start; }
  /// Has a new storage count as such a one, with the value that it has now.
  void adopt(const Ref<StorageImpl>& storage) { adopted.emplace_back(storage, storage->value()); }

  Moment start = 0;
  std::vector<std::pair<Ref<StorageImpl>, NodeRef>> adopted;
  /// One int64, from which each run of the program numbers its random draws, and their count.
  Ref<StorageImpl> first_draw;
  int64_t draws = 0;
};

inline constinit thread_local Capturing* capturing = nullptr;
inline bool is_capturing() { return capturing != nullptr; }

/// The error names the user's line. `why` is as for `evaluate_nodes`.
[[noreturn]] void refuse_to_read(const char* why);

}  // namespace weft
