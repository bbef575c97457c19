// Tells debuggers and profilers what generated code is called. An object is ELF, with one function.
#pragma once
#include "codegen/cpu_compiler.h"

namespace weft {

std::string function_name(const ObjectCode& object);

/// gdb knows the function for as long as the result lives. Under `perf record`, or if
/// `WEFT_PERF_MAP` is 1, it is also added to /tmp/perf-PID.map.
CodeOwner announce_code(const ObjectCode& object, const void* function);

}  // namespace weft
