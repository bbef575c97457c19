// Tells debuggers and profilers what generated code is called.
#pragma once
#include <llvm/ExecutionEngine/RuntimeDyld.h>
#include <llvm/Object/ELFObjectFile.h>

#include <memory>

namespace weft {

/// The one function that the object defines.
llvm::object::ELFSymbolRef only_function(const llvm::object::ObjectFile& object);

/// gdb knows the object's function, which is at `entry`, for as long as the result lives. Under
/// `perf record`, or if `WEFT_PERF_MAP` is 1, it is also added to /tmp/perf-PID.map.
std::shared_ptr<const void> announce_code(const llvm::object::ObjectFile& object,
                                          const llvm::RuntimeDyld::LoadedObjectInfo& placement,
                                          const void* entry);

}  // namespace weft
