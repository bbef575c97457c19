// Blocks run one after another, and each thread of a block is a coroutine. A warp runs as far as it
// can before the next starts, so a missing barrier shows as a wrong result.
#include <fmt/format.h>
#include <ucontext.h>

#include <algorithm>
#include <span>
#include <vector>

#include "tests/cuda/stand_in/device.h"

namespace stand_in {
namespace {

constexpr unsigned kWarp = 32;
constexpr size_t kMaxThreads = 1024;
constexpr size_t kStackBytes = size_t{128} << 10;

enum class State : uint8_t { kReady, kAtShuffle, kAtBarrier, kDone };

struct Thread {
  ucontext_t context;
  State state;
  int source_lane;
  uint64_t offered, received;
};

struct Grid {
  const Kernel* kernel;
  void* const* arguments;
  int device;
  unsigned block, thread, block_size;
  bool has_failed;
  ucontext_t scheduler;
  std::vector<Thread> threads{kMaxThreads};
  char* stacks = new char[kMaxThreads * kStackBytes];
};

Grid& grid = *new Grid{};

Thread& own_coroutine() { return grid.threads[grid.kernel->cooperates ? grid.thread : 0]; }

void wait(State state) {
  Thread& own = own_coroutine();
  own.state = state;
  swapcontext(&own.context, &grid.scheduler);
}

void stop(CUresult status, const std::string& what) {
  fail(status, fmt::format("block {}, thread {}: {}", grid.block, grid.thread, what));
  grid.has_failed = true;
}

// Threads that never wait for one another share one coroutine.
void thread_main() {
  grid.kernel->run(grid.arguments);
  while (!grid.kernel->cooperates && ++grid.thread < grid.block_size)
    grid.kernel->run(grid.arguments);
  wait(State::kDone);
}

void start(size_t number) {
  Thread& thread = grid.threads[number];
  getcontext(&thread.context);
  thread.context.uc_stack = {grid.stacks + number * kStackBytes, 0, kStackBytes};
  makecontext(&thread.context, thread_main, 0);
  thread.state = State::kReady;
}

// Whether the threads are all in `state`. It is an error for only some to be.
bool all_meet(std::span<const Thread> threads, State state, const char* what) {
  const auto count = std::ranges::count(threads, state, &Thread::state);
  if (count != 0 && count != std::ssize(threads) && !grid.has_failed)
    stop(CUDA_ERROR_LAUNCH_FAILED, fmt::format("only some threads reach a {}", what));
  return count != 0 && !grid.has_failed;
}

void run_warp(unsigned first, unsigned count) {
  const std::span warp = std::span(grid.threads).subspan(first, count);
  while (true) {
    for (unsigned lane = 0; lane < count && !grid.has_failed; ++lane) {
      grid.thread = first + lane;
      swapcontext(&grid.scheduler, &warp[lane].context);
    }
    if (!all_meet(warp, State::kAtShuffle, "shuffle")) return;
    for (Thread& thread : warp) thread.received = warp[thread.source_lane % kWarp].offered;
  }
}

void run_block() {
  const unsigned count = grid.kernel->cooperates ? grid.block_size : 1;
  for (unsigned number = 0; number < count; ++number) start(number);
  do {
    for (unsigned first = 0; first < count; first += kWarp)
      run_warp(first, std::min(kWarp, count - first));
  } while (all_meet(std::span(grid.threads).first(count), State::kAtBarrier, "barrier"));
}

}  // namespace

void run_grid(const Kernel& kernel, int device, unsigned blocks, unsigned threads,
              void* const* arguments) {
  grid.kernel = &kernel;
  grid.arguments = arguments;
  grid.device = device;
  grid.block_size = threads;
  // Backwards, since no kernel may count on the order of its blocks.
  for (grid.block = blocks; grid.block-- > 0 && !grid.has_failed;) run_block();
}

// What intrinsics.inc declares.
extern "C" {

unsigned stand_in_thread() { return grid.thread; }
unsigned stand_in_block() { return grid.block; }
void stand_in_barrier() { wait(State::kAtBarrier); }

uint64_t stand_in_shuffle(uint64_t value, int lane) {
  own_coroutine().offered = value;
  own_coroutine().source_lane = lane;
  wait(State::kAtShuffle);
  return own_coroutine().received;
}

void stand_in_check(const char* address, size_t bytes) {
  const auto is_within = [&](const char* begin, const char* end) {
    return address >= begin && address + bytes <= end;
  };
  if (is_within(grid.stacks, grid.stacks + kMaxThreads * kStackBytes) ||
      is_within(grid.kernel->image_begin, grid.kernel->image_end)) {
    return;
  }
  if (!is_allocated(grid.device, address, bytes)) {
    stop(CUDA_ERROR_ILLEGAL_ADDRESS, fmt::format("an access of {} bytes is out of bounds", bytes));
  } else if (reinterpret_cast<uintptr_t>(address) % bytes != 0) {
    stop(CUDA_ERROR_MISALIGNED_ADDRESS, fmt::format("an access of {} bytes is misaligned", bytes));
  }
  if (grid.has_failed) wait(State::kDone);
}
}

}  // namespace stand_in
