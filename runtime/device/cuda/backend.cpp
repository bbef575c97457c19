#include "runtime/device/backend.h"

#include <algorithm>

#include "runtime/device/cuda/memory.h"
#include "runtime/device/cuda/module.h"
#include "runtime/device/cuda/replay.h"
#include "runtime/device/size_class.h"

namespace weft::cuda {
namespace {

// Launching a graph costs about what launching a kernel or two does.
constexpr size_t kMinLaunchesToReplay = 3;

void enqueue(const LoadedStep& code, const Frame& frame, Handle stream) {
  const Addresses addresses = frame.addresses(*code.step);
  if (code.routine) {
    code.routine->run(addresses, {frame.symbols, frame.threads, frame.scratch, stream});
    return;
  }
  const Grid& grid = *code.grid;
  Arguments arguments;
  for (const void* address : addresses) arguments.push_back(word(address));
  for (const int number : code.step->scalars) arguments.push_back(frame.scalars[number].bits);
  for (const int number : grid.symbols) arguments.push_back(frame.symbols[number]);
  int64_t chunks = 1;
  for (const auto& [extent, grain] : grid.axes)
    chunks *= divide_up(extent.evaluate(frame.symbols), grain);
  launch(*code.function, divide_up(chunks, grid.chunks_per_block), grid.threads_per_block,
         arguments, stream);
}

std::string arguments_of(const Frame& frame) {
  std::string bytes;
  for (const std::span part :
       {std::as_bytes(std::span(frame.buffers)), std::as_bytes(frame.scalars),
        std::as_bytes(frame.symbols), std::as_bytes(std::span(&frame.scratch, 1))}) {
    bytes.append(reinterpret_cast<const char*>(part.data()), part.size());
  }
  return bytes;
}

class CudaExecutor final : public Executor {
 public:
  CudaExecutor(std::vector<LoadedStep> steps, int index)
      : steps_(std::move(steps)), index_(index) {}

  int64_t scratch_bytes(const Frame& frame) const override {
    int64_t bytes = 0;
    for (const LoadedStep& code : steps_) {
      if (code.routine) bytes = std::max(bytes, code.routine->scratch_bytes(frame));
    }
    return bytes;
  }

  int64_t run(const Frame& frame) const override {
    const Context context(index_);
    const auto enqueue_all = [&](Handle stream) {
      for (const LoadedStep& code : steps_) enqueue(code, frame, stream);
    };
    if (frame.observer != nullptr) {
      run_observed(frame);
    } else if (steps_.size() < kMinLaunchesToReplay) {
      enqueue_all(kDefaultStream);
    } else {
      replays_.run(index_, arguments_of(frame), enqueue_all);
    }
    return std::ssize(steps_);
  }

 private:
  void run_observed(const Frame& frame) const {
    wait_for_device(index_);
    for (const LoadedStep& code : steps_) {
      frame.observer->observe(code.step->first_step, code.step->step_count, [&] {
        enqueue(code, frame, kDefaultStream);
        wait_for_device(index_);
      });
    }
  }

  std::vector<LoadedStep> steps_;
  int index_;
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
