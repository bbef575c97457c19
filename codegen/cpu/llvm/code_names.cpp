#include "codegen/cpu/llvm/code_names.h"

#include <fcntl.h>
#include <llvm/ExecutionEngine/JITEventListener.h>
#include <unistd.h>

#include <array>

#include "codegen/cpu/llvm/errors.h"
#include "support/environment.h"
#include "support/lock.h"

namespace weft {
namespace {

// perf gives the programs that it starts a variable of its own.
bool writes_perf_map() {
  static const bool writes = [] {
    constexpr std::array<std::string_view, 2> kNames{"0", "1"};
    const std::string_view value = environment_variable("WEFT_PERF_MAP");
    return value.empty() ? !environment_variable("PERF_BUILDID_DIR").empty()
                         : choice<bool>("WEFT_PERF_MAP", value, kNames);
  }();
  return writes;
}

// A name is a convenience, so failing to write one is no error.
void add_to_perf_map(const llvm::object::ELFSymbolRef& function, uintptr_t address) {
  const int file = open(fmt::format("/tmp/perf-{}.map", getpid()).c_str(),
                        O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (file < 0) return;
  const std::string line =
      fmt::format("{:x} {:x} {}\n", address, function.getSize(), unwrap(function.getName()).str());
  std::ignore = write(file, line.data(), line.size());
  close(file);
}

}  // namespace

llvm::object::ELFSymbolRef only_function(const llvm::object::ObjectFile& object) {
  for (const llvm::object::SymbolRef& symbol : object.symbols()) {
    if (unwrap(symbol.getType()) == llvm::object::SymbolRef::ST_Function) return symbol;
  }
  WEFT_BUG("an object file has no function");
}

std::shared_ptr<const void> announce_code(const llvm::object::ObjectFile& object,
                                          const llvm::RuntimeDyld::LoadedObjectInfo& placement,
                                          const void* entry) {
  const auto address = reinterpret_cast<uintptr_t>(entry);
  if (writes_perf_map()) add_to_perf_map(only_function(object), address);
  llvm::JITEventListener* gdb = llvm::JITEventListener::createGDBRegistrationListener();
  gdb->notifyObjectLoaded(address, object, placement);
  return {entry, [gdb, address](const void*) {
            const DelayFork listener_takes_a_lock;
            gdb->notifyFreeingObject(address);
          }};
}

}  // namespace weft
