#include "runtime/plan.h"

#include "runtime/counters.h"
#include "weft/runtime.h"

namespace weft {

Plan::Plan(Program program, Device device)
    : program_(std::move(program)),
      device_(device),
      executor_(device.is_cpu() ? make_cpu_executor(program_)
                                : make_cuda_executor(program_, device.index())) {}

std::vector<BufferRef> Plan::run(const Bindings& bindings) const {
  executor_->prepare();
  absl::InlinedVector<BufferRef, 16> memory(program_.buffers.size());
  for (int id = 0; id < std::ssize(program_.buffers); ++id) {
    const BufferDef& buffer = program_.buffers[id];
    if (buffer.input) {
      memory[id] = bindings.inputs[*buffer.input];
    } else if (buffer.home == id && !buffer.is_private) {
      memory[id] = BufferRef::make(
          buffer.elements.evaluate(bindings.symbols) * byte_width(buffer.dtype), device_);
    }
  }
  const auto memory_of = [&](int id) -> const BufferRef& {
    return memory[program_.buffers[id].home.value_or(id)];
  };
  std::vector<BufferRef> outputs;
  outputs.reserve(program_.outputs.size());
  for (const int output : program_.outputs) outputs.push_back(memory_of(output));

  Frame frame{program_, bindings.scalars, bindings.symbols, get_num_threads(), bindings.provenance};
  for (int id = 0; id < std::ssize(program_.buffers); ++id) {
    frame.buffers.push_back(memory_of(id) ? memory_of(id)->data() : nullptr);
  }
  const int64_t scratch_bytes = executor_->scratch_bytes(frame);
  const BufferRef scratch =
      scratch_bytes > 0 ? BufferRef::make(scratch_bytes, device_) : BufferRef();
  if (scratch) frame.scratch = scratch->data();

  if (bindings.has_started != nullptr) *bindings.has_started = true;
  counters().kernels_launched += executor_->run(frame);
  return outputs;
}

}  // namespace weft
