// Machine code for a CPU. This is all that the rest of weft sees of LLVM. Any thread may call it.
#pragma once
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "codegen/cpu/schedule_program.h"

namespace weft {

/// The processor that this process runs on.
const CpuTarget& host_target();
/// Whether LLVM's code generator for that architecture is in this program. The host's always is.
bool can_compile_for(const CpuTarget& target);
bool can_compile_avx512();
/// The version of LLVM.
std::string compiler_identity();

/// An ELF object file.
using ObjectCode = std::string;

/// Both give the same bits. Quick code takes a fraction of the time to make, and runs slower.
enum class Effort : uint8_t { kQuick, kFull };

/// For the JIT: an object with just that function.
ObjectCode compile_function(const CpuFunction& function, const CpuTarget& target, Effort effort);
/// For a linker: an object whose one global symbol, `table`, is an array of addresses: of `data`,
/// of each function, and null. What they call is in `weft::runtime`.
ObjectCode compile_with_table(std::span<const CpuFunction> functions, const CpuTarget& target,
                              const std::string& table, std::string_view data);

struct LoadedCode {
  void* entry = nullptr;
  std::shared_ptr<const void> owner;  ///< Keeps it in memory.
};
/// Links what `compile_function` gave into this process.
LoadedCode load_function(const ObjectCode& object);
/// Likewise for `compile_with_table`. The entry is the table.
LoadedCode load_table(const ObjectCode& object, const std::string& table);

enum class Listing : uint8_t { kLlvm, kAssembly };

struct ListedModule {
  std::string text;
  std::vector<std::string> names;  ///< Of each function. No two are the same.
};
/// The functions as one module.
ListedModule list_functions(std::span<const CpuFunction> functions, const CpuTarget& target,
                            Listing listing);

}  // namespace weft
