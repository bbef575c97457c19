#include "runtime/executor.h"

namespace weft {

Addresses Frame::addresses(const Step& step, const Addresses& memory) const {
  Addresses result;
  for (const Pointer& pointer : step.pointers) {
    const int64_t width = byte_width(program.buffers[pointer.buffer].dtype);
    result.push_back(static_cast<char*>(memory[pointer.buffer]) +
                     pointer.offset.evaluate(symbols) * width);
  }
  return result;
}

}  // namespace weft
