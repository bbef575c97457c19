#pragma once
#include <functional>

namespace weft {

/// Queues a job for a thread of weft's own, which lives while it has some. A job is only ever an
/// improvement: one that throws, or finds no thread to run on, is dropped.
void run_in_background(std::function<void()> job) noexcept;
/// Returns once there is no job left.
void wait_for_background();

}  // namespace weft
