// Requests that are under way, and the thread that moves them on.
//
// MPI works only while it is called. A thread that waits for a request calls it without a pause.
// Meanwhile a background thread does so now and then, so that a transfer goes on during kernels.
#pragma once
#include <absl/functional/function_ref.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <string>

namespace weft::distributed {

class Request {
 public:
  /// `op` is static. `text` says what is asked for, with the op's name.
  Request(const char* op, std::string text) : op(op), text(std::move(text)) {}
  virtual ~Request() = default;

  /// Takes whatever step it can, and gives whether it has ended. It is called under the lock.
  virtual bool advance() = 0;

  const char* const op;
  const std::string text;
  /// Whether elements are on their way, and it is not just waiting for another rank to come.
  std::atomic<bool> is_moving{false};
  std::atomic<bool> has_ended{false};
  /// Set before it has ended.
  std::optional<std::string> failure;
};

/// Without a background thread, requests move only while one is waited for.
void start_progress(bool has_thread, std::chrono::duration<double> timeout, int rank);
bool has_background_progress();
/// Waits for all that is under way.
void finish_progress();

/// `make` is called under the lock.
std::shared_ptr<Request> submit(absl::FunctionRef<std::shared_ptr<Request>()> make);
bool has_ended(const Request& request);
/// Throws `Error` if it failed, or took longer than the timeout. After that, so does all else.
void wait_for(const Request& request);
/// For other calls of MPI.
void under_the_lock(absl::FunctionRef<void()> call);
bool has_timed_out();

}  // namespace weft::distributed
