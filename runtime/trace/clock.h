// The order in which a thread's program did things. Nodes, storages and writes each note their
// moment, so that a failure which shows only later can still be put where it belongs.
#pragma once
#include <cstdint>

#include "support/thread_local.h"

namespace weft {

/// One op of one thread. Its high bits say which thread.
using Moment = uint64_t;
inline constexpr Moment kEndOfTime = UINT64_MAX;

class Clock {
 public:
  static Moment now() { return state.now; }

  /// Starts the next op, unless the clock is held.
  static void tick() {
    State& own = looked_up(state);
    if (own.now == 0) [[unlikely]]
      own.now = first_moment();
    own.now += own.holds == 0 ? 1 : 0;
  }

  /// The moment itself if it is this thread's. All that other threads did counts as long ago: 0.
  static Moment own(Moment moment) { return (moment ^ now()) >> kCountBits == 0 ? moment : 0; }

  /// All that happens while one lives happens at one new moment.
  class Hold {
   public:
    Hold() {
      tick();
      ++state.holds;
    }
    ~Hold() { --state.holds; }
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
  };
  static bool is_held() { return state.holds > 0; }

 private:
  // Enough for a year of nothing but the cheapest ops.
  static constexpr int kCountBits = 47;
  static Moment first_moment();

  struct State {
    Moment now;
    int holds;
  };
  static constinit inline thread_local State state{};
};

}  // namespace weft
