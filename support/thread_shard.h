// State that every thread writes is kept in several copies, each on its own cache line, so that
// threads seldom take a line from each other.
#pragma once
#include <atomic>
#include <cstddef>

namespace weft {

inline constexpr size_t kCacheLineBytes = 64;
/// More threads than this share copies, which is only slower.
inline constexpr int kShards = 16;

/// Which copy the calling thread uses. They are dealt out in turn.
inline int thread_shard() {
  static constinit std::atomic<unsigned> dealt{0};
  static constinit thread_local int own = -1;
  if (own < 0) [[unlikely]]
    own = static_cast<int>(dealt++ % kShards);
  return own;
}

}  // namespace weft
