#include "runtime/device/executable.h"

#include <algorithm>

#include "runtime/device/backend.h"
#include "runtime/device/counters.h"
#include "weft/runtime.h"

namespace weft {

Executable::Executable(ScheduledProgram program, Functions functions, Device device)
    : program_(std::move(program)), functions_(std::move(functions)), device_(device) {
  for (const ScheduledStep& step : program_.steps) {
    for (const int number : step.functions) {
      WEFT_CHECK(number < std::ssize(functions_),
                 "the program calls function {}, but its object code has only {}", number,
                 functions_.size());
    }
  }
  executor_ =
      backend_of(device).make_executor(program_, load_steps(program_, functions_, device), device);
}

absl::InlinedVector<int64_t, 16> Executable::allocation_bytes(
    std::span<const int64_t> symbols) const {
  absl::InlinedVector<int64_t, 16> bytes(program_.buffers.size());
  for (const BufferDef& buffer : program_.buffers) {
    if (!buffer.allocation) continue;
    int64_t& most = bytes[*buffer.allocation];
    most = std::max(most, buffer.elements.evaluate(symbols) * byte_width(buffer.dtype));
  }
  return bytes;
}

Frame Executable::bind(const Bindings& bindings, Allocate allocate,
                       std::vector<BufferRef>& outputs) const {
  const auto bytes = allocation_bytes(bindings.symbols);
  absl::InlinedVector<BufferRef, 16> memory(program_.buffers.size());
  for (int id = 0; id < std::ssize(program_.buffers); ++id) {
    const BufferDef& buffer = program_.buffers[id];
    if (buffer.input) {
      memory[id] = bindings.inputs[*buffer.input];
    } else if (buffer.allocation == id && !buffer.is_private) {
      memory[id] = allocate(bytes[id]);
    }
  }
  const auto memory_of = [&](int id) -> const BufferRef& {
    return memory[program_.buffers[id].allocation.value_or(id)];
  };
  outputs.reserve(program_.outputs.size());
  for (const int output : program_.outputs) outputs.push_back(memory_of(output));

  Frame frame{{.symbols = bindings.symbols,
               .threads = get_num_threads(),
               .allows_tf32 = bindings.allows_tf32},
              program_,
              bindings.scalars,
              bindings.observer};
  for (int id = 0; id < std::ssize(program_.buffers); ++id)
    frame.buffers.push_back(memory_of(id) ? memory_of(id)->data() : nullptr);
  return frame;
}

void Executable::launch(const Frame& frame) const {
  counters().kernels_launched += executor_->run(frame);
}

std::vector<BufferRef> Executable::run(const Bindings& bindings) const {
  absl::InlinedVector<BufferRef, 16> held;
  const auto allocate = [&](int64_t bytes) {
    return held.emplace_back(BufferRef::make(bytes, device_));
  };
  std::vector<BufferRef> outputs;
  Frame frame = bind(bindings, allocate, outputs);
  if (const int64_t bytes = scratch_bytes(frame); bytes > 0)
    frame.scratch = allocate(bytes)->data();
  if (bindings.has_started != nullptr) *bindings.has_started = true;
  launch(frame);
  return outputs;
}

Functions linked_functions(void* const* table) {
  Functions functions;
  for (; *table != nullptr; ++table) functions.push_back(std::make_shared<Function>(*table));
  return functions;
}

}  // namespace weft
