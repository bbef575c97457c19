#include "runtime/device/backend.h"

#include <algorithm>
#include <cstring>

#include "runtime/device/cpu/launch.h"
#include "runtime/device/cpu/memory.h"

namespace weft::cpu {
namespace {

bool is_provisional(const LoadedStep& code) {
  return code.function != nullptr && code.function->is_provisional();
}

// The time of a launch with provisional code is shared evenly among its steps.
void run_launch(const Launch& launch, const Frame& frame) {
  if (std::ranges::none_of(launch.steps, is_provisional)) {
    launch.run(frame);
    return;
  }
  const auto start = std::chrono::steady_clock::now();
  launch.run(frame);
  const auto each = (std::chrono::steady_clock::now() - start) / std::ssize(launch.steps);
  for (const LoadedStep& code : launch.steps) {
    if (is_provisional(code)) code.function->add_run_time(each);
  }
}

class CpuExecutor final : public Executor {
 public:
  CpuExecutor(const ScheduledProgram& program, std::vector<LoadedStep> steps)
      : steps_(std::move(steps)), launches_(group_launches(program, steps_)) {}

  int64_t scratch_bytes(const Frame& frame) const override {
    int64_t bytes = 0;
    for (const Launch& launch : launches_) bytes = std::max(bytes, launch.scratch_bytes(frame));
    return bytes;
  }

  int64_t run(const Frame& frame) const override {
    for (const Launch& launch : launches_) {
      if (frame.observer == nullptr) {
        run_launch(launch, frame);
      } else {
        frame.observer->observe(launch.steps[0].step->first_step,
                                static_cast<int>(launch.steps.size()),
                                [&] { run_launch(launch, frame); });
      }
    }
    return std::ssize(launches_);
  }

 private:
  std::vector<LoadedStep> steps_;
  std::vector<Launch> launches_;
};

class CpuBackend final : public Backend {
  void* allocate(Device /*device*/, int64_t bytes) const override { return cpu::allocate(bytes); }

  void deallocate(Device /*device*/, void* block, int64_t bytes) const noexcept override {
    cpu::deallocate(block, bytes);
  }

  void copy(void* target, Device /*to*/, const void* source, Device /*from*/, int64_t bytes,
            bool /*waits*/) const override {
    std::memcpy(target, source, bytes);
  }

  std::unique_ptr<Executor> make_executor(const ScheduledProgram& program,
                                          std::vector<LoadedStep> steps,
                                          Device /*device*/) const override {
    return std::make_unique<CpuExecutor>(program, std::move(steps));
  }
};

}  // namespace

const Backend& backend() {
  static constinit const CpuBackend only;
  return only;
}

}  // namespace weft::cpu
