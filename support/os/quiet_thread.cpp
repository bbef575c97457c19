#include "support/os/quiet_thread.h"

#include <absl/cleanup/cleanup.h>
#include <pthread.h>

#include <csignal>
#include <thread>

namespace weft {

// A thread is born with its parent's mask.
void start_quiet_thread(std::function<void()> work) {
  sigset_t blocked;
  sigset_t usual;
  sigfillset(&blocked);
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGPROF})
    sigdelset(&blocked, signal);
  pthread_sigmask(SIG_BLOCK, &blocked, &usual);
  const absl::Cleanup restore = [&] { pthread_sigmask(SIG_SETMASK, &usual, nullptr); };
  std::thread([work = std::move(work)] {
    pthread_setname_np(pthread_self(), "weft");
    work();
  }).detach();
}

}  // namespace weft
