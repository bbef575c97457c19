#include "runtime/plan.h"

#include <algorithm>

#include "runtime/counters.h"
#include "runtime/thread_pool.h"
#include "weft/runtime.h"

namespace weft {
namespace {

bool is_quick(const CompiledStep& code) { return code.kernel && !code.kernel->is_optimized(); }

// A launch's time is shared evenly among its steps.
void run_and_time(const Launch& launch, const Frame& frame) {
  const auto start = std::chrono::steady_clock::now();
  launch.run(frame);
  const auto each = (std::chrono::steady_clock::now() - start) / std::ssize(launch.steps);
  for (const CompiledStep& code : launch.steps) {
    if (is_quick(code)) code.kernel->add_run_time(each);
  }
}

}  // namespace

Plan::Plan(Program program) : program_(std::move(program)), steps_(program_.steps.size()) {
  parallel_for(static_cast<int>(steps_.size()),
               [&](int k) { steps_[k] = compile_step(program_, program_.steps[k]); });
  launches_ = group_launches(program_, steps_);
}

void Plan::optimize_hot_kernels() const {
  absl::InlinedVector<TieredKernel*, 4> hot;
  for (const CompiledStep& code : steps_) {
    if (code.kernel && code.kernel->is_hot()) hot.push_back(code.kernel.get());
  }
  if (!hot.empty()) parallel_for(static_cast<int>(hot.size()), [&](int k) { hot[k]->optimize(); });
}

std::vector<BufferRef> Plan::run(const Bindings& bindings) const {
  optimize_hot_kernels();
  absl::InlinedVector<BufferRef, 16> memory(program_.buffers.size());
  for (int id = 0; id < std::ssize(program_.buffers); ++id) {
    const BufferDef& buffer = program_.buffers[id];
    if (buffer.input) {
      memory[id] = bindings.inputs[*buffer.input];
    } else if (buffer.home == id && !buffer.is_private) {
      memory[id] =
          BufferRef::make(buffer.elements.evaluate(bindings.symbols) * byte_width(buffer.dtype));
    }
  }
  const auto memory_of = [&](int id) -> const BufferRef& {
    return memory[program_.buffers[id].home.value_or(id)];
  };
  std::vector<BufferRef> outputs;
  outputs.reserve(program_.outputs.size());
  for (const int output : program_.outputs) outputs.push_back(memory_of(output));

  Frame frame{program_, bindings.scalars, bindings.symbols, get_num_threads()};
  for (int id = 0; id < std::ssize(program_.buffers); ++id) {
    frame.buffers.push_back(memory_of(id) ? memory_of(id)->data() : nullptr);
  }
  int64_t scratch_bytes = 0;
  for (const Launch& launch : launches_)
    scratch_bytes = std::max(scratch_bytes, launch.scratch_bytes(frame));
  const BufferRef scratch = scratch_bytes > 0 ? BufferRef::make(scratch_bytes) : BufferRef();
  if (scratch) frame.scratch = scratch->data();

  for (const Launch& launch : launches_) {
    if (std::ranges::any_of(launch.steps, is_quick)) {
      run_and_time(launch, frame);
    } else {
      launch.run(frame);
    }
  }
  counters().kernels_launched += std::ssize(launches_);
  return outputs;
}

}  // namespace weft
