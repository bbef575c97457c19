#include "runtime/device/backend.h"

#include <algorithm>

#include "runtime/device/cuda/memory.h"
#include "runtime/device/cuda/module.h"
#include "runtime/device/cuda/replay.h"
#include "runtime/device/cuda/streams.h"
#include "runtime/device/size_class.h"

namespace weft::cuda {
namespace {

// Launching a graph costs about what launching a kernel or two does.
constexpr size_t kMinLaunchesToReplay = 3;

Launch launch_of(const LoadedStep& code, const Frame& frame) {
  const Addresses addresses = frame.addresses(*code.step);
  if (code.routine)
    return {.routine = code.routine.get(), .addresses = addresses, .scratch = frame.scratch};
  Launch launch{code.function, code.grid->blocks(frame.symbols), code.grid->threads_per_block};
  for (const void* address : addresses) launch.arguments.push_back(word(address));
  for (const int number : code.step->scalars)
    launch.arguments.push_back(frame.scalars[number].bits);
  for (const int number : code.grid->symbols) launch.arguments.push_back(frame.symbols[number]);
  return launch;
}

bool can_be_replayed(const LoadedStep& code) {
  return !code.routine || code.routine->can_be_replayed();
}

class CudaExecutor final : public Executor {
 public:
  CudaExecutor(std::vector<LoadedStep> steps, int index)
      : steps_(std::move(steps)),
        index_(index),
        replays_well_(steps_.size() >= kMinLaunchesToReplay &&
                      std::ranges::all_of(steps_, can_be_replayed)) {}

  int64_t scratch_bytes(const Frame& frame) const override {
    int64_t bytes = 0;
    for (const LoadedStep& code : steps_) {
      if (code.routine) bytes = std::max(bytes, code.routine->scratch_bytes(frame));
    }
    return bytes;
  }

  int64_t run(const Frame& frame) const override {
    const Turn turn(index_);
    RunContext context = frame;
    context.stream = turn.stream();
    if (frame.observer != nullptr) {
      run_observed(frame, context);
    } else if (replays_well_) {
      std::vector<Launch> launches;
      launches.reserve(steps_.size());
      for (const LoadedStep& code : steps_) launches.push_back(launch_of(code, frame));
      replays_.run(launches, context);
    } else {
      for (const LoadedStep& code : steps_) enqueue(launch_of(code, frame), context);
    }
    return std::ssize(steps_);
  }

 private:
  void run_observed(const Frame& frame, const RunContext& context) const {
    wait_for_device(index_);
    for (const LoadedStep& code : steps_) {
      frame.observer->observe(code.step->first_step, code.step->step_count, [&] {
        enqueue(launch_of(code, frame), context);
        wait_for_device(index_);
      });
    }
  }

  std::vector<LoadedStep> steps_;
  int index_;
  bool replays_well_;
  mutable Replays replays_;
};

int64_t block_bytes(int64_t bytes) { return static_cast<int64_t>(size_class(bytes).bytes); }

class CudaBackend final : public Backend {
  void* allocate(Device device, int64_t bytes) const override {
    return cuda::allocate(device.index(), block_bytes(bytes));
  }

  void deallocate(Device device, void* block, int64_t bytes) const noexcept override {
    cuda::deallocate(device.index(), block, block_bytes(bytes));
  }

  void copy(void* target, Device to, const void* source, Device from, int64_t bytes,
            bool waits) const override {
    cuda::copy(target, to, source, from, bytes, waits);
  }

  std::unique_ptr<Executor> make_executor(const ScheduledProgram& /*program*/,
                                          std::vector<LoadedStep> steps,
                                          Device device) const override {
    return std::make_unique<CudaExecutor>(std::move(steps), device.index());
  }
};

}  // namespace

const Backend& backend() {
  static constinit const CudaBackend only;
  return only;
}

}  // namespace weft::cuda
