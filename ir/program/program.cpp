#include "ir/program/program.h"

#include <algorithm>

#include "ir/text/text_reader.h"
#include "support/check.h"

namespace weft {
namespace {

std::string buffer_text(const BufferDef& buffer, int id) {
  std::string text = fmt::format("buffer m{}: {}[{}]", id, ir_name(buffer.dtype), buffer.elements);
  if (buffer.input) text += fmt::format(" input {}", *buffer.input);
  if (buffer.donated) text += " donated";
  if (buffer.is_private) text += " private";
  if (buffer.initial) text += fmt::format(" from m{}", *buffer.initial);
  if (buffer.allocation && buffer.allocation != id)
    text += fmt::format(" in m{}", *buffer.allocation);
  return text + "\n";
}

}  // namespace

std::string to_string(const Step& step) {
  std::string text = "run " + comma_separated(step.pointers, [](const Pointer& pointer) {
                       return pointer.offset.is(0)
                                  ? fmt::format("m{}", pointer.buffer)
                                  : fmt::format("m{} + {}", pointer.buffer, pointer.offset);
                     });
  if (!step.scalars.empty()) text += fmt::format(" with scalars {}", fmt::join(step.scalars, ", "));
  if (step.chain) text += fmt::format(" in chain {}", *step.chain);
  if (step.launch) text += fmt::format(" in launch {}", *step.launch);
  return text + "\n" + std::visit([](const auto& work) { return to_string(work); }, step.work);
}

int Program::add_buffer(BufferDef buffer) {
  buffers.push_back(std::move(buffer));
  return static_cast<int>(buffers.size()) - 1;
}

std::vector<int> count_uses(const Program& program) {
  std::vector<int> uses(program.buffers.size());
  for (const int output : program.outputs) ++uses[output];
  for (const BufferDef& buffer : program.buffers) {
    if (buffer.initial) ++uses[*buffer.initial];
  }
  for (const Step& step : program.steps) {
    for (const Pointer& pointer : step.pointers) ++uses[pointer.buffer];
  }
  return uses;
}

std::string to_string(const Program& program) {
  std::string text = symbol_declarations_text(*program.symbols);
  for (const Guard& guard : program.symbols->guards) text += fmt::format("guard {}\n", guard);
  for (int id = 0; id < std::ssize(program.buffers); ++id) {
    text += buffer_text(program.buffers[id], id);
  }
  for (size_t id = 0; id < program.chains.size(); ++id) {
    const Chain& chain = program.chains[id];
    text += fmt::format("chain {}: {} rows{}{}\n", id, chain.rows,
                        chain.has_prologue ? ", a prologue" : "",
                        chain.has_epilogue ? ", an epilogue" : "");
  }
  for (const Step& step : program.steps) text += "\n" + to_string(step);
  const auto name = [](int buffer) { return fmt::format("m{}", buffer); };
  return text + "\nreturn " + comma_separated(program.outputs, name) + "\n";
}

void verify(const Program& program) {
  // Which buffer each piece of memory holds as the steps run.
  std::vector<int> held(program.buffers.size(), -1);
  const auto allocation = [&](int buffer) {
    return program.buffers[buffer].allocation.value_or(buffer);
  };
  const auto expect_present = [&](int buffer) {
    WEFT_ASSERT(held[allocation(buffer)] == buffer || program.buffers[buffer].elements.hint() == 0,
                "m{} is read when memory does not hold it:\n{}", buffer, program);
  };
  for (int id = 0; id < std::ssize(program.buffers); ++id) {
    if (program.buffers[id].input) held[id] = id;
  }
  for (const Step& step : program.steps) {
    if (const Kernel* kernel = step.kernel()) verify(*kernel);
    for (const Pointer& pointer : step.pointers) {
      if (!pointer.written) expect_present(pointer.buffer);
    }
    for (const Pointer& pointer : step.pointers) {
      if (!pointer.written) continue;
      const BufferDef& owner = program.buffers[allocation(pointer.buffer)];
      WEFT_ASSERT(!owner.input || owner.donated, "an input is overwritten:\n{}", program);
      if (const auto initial = program.buffers[pointer.buffer].initial) expect_present(*initial);
      held[allocation(pointer.buffer)] = pointer.buffer;
    }
  }
  std::ranges::for_each(program.outputs, expect_present);
}

}  // namespace weft
