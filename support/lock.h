// Locks that survive `fork()`. A child has only the thread that forked, so any lock or claim that
// another thread held would stay taken for good. Instead, a fork waits until there is none.
#pragma once
#include <mutex>

namespace weft {

/// While one lives, another thread's `fork()` waits. They nest. The host's code must not be called
/// within one, since it may need something that the forking thread has, such as Python's lock.
class DelayFork {
 public:
  DelayFork();
  ~DelayFork();
  DelayFork(const DelayFork&) = delete;
  DelayFork& operator=(const DelayFork&) = delete;

  /// For a thread that works only while another delays forks and waits for it.
  static void leave_to_callers();
};

/// For every mutex that a child may use.
class Lock : private DelayFork, public std::unique_lock<std::mutex> {
 public:
  explicit Lock(std::mutex& mutex);
};

}  // namespace weft
