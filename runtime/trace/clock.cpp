#include "runtime/trace/clock.h"

#include <atomic>

namespace weft {

// The numbers come round again after 131,070 threads, and avoid those of 0 and `kEndOfTime`.
Moment Clock::first_moment() {
  constexpr Moment kNumbers = (kEndOfTime >> kCountBits) - 1;
  static constinit std::atomic<Moment> threads{0};
  return (threads++ % kNumbers + 1) << kCountBits;
}

}  // namespace weft
