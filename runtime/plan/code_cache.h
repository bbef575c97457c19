// Code comes from memory, from the disk cache or, failing those, from a compiler.
#pragma once
#include <absl/functional/function_ref.h>

#include <memory>
#include <optional>
#include <string>
#include "runtime/device/function.h"
#include "weft/error.h"

namespace weft {

/// Hardly any memory is left, whatever the work at hand needs.
class NoRoomToCompile : public Error {
 public:
  using Error::Error;
};

/// LLVM leaks if an allocation fails within it, so it is not called with memory nearly gone.
bool has_room_to_compile();

/// Two threads that want the same code compile it once; different code compiles in parallel.
std::shared_ptr<Function> find_code(const std::string& key,
                                    absl::FunctionRef<std::shared_ptr<Function>()> compile);

/// Code that a plan still uses stays in memory.
void forget_code();

/// Counts a hit.
std::optional<std::string> find_on_disk(const std::string& key);
void store_on_disk(const std::string& key, const std::string& code);
/// Both of those, around a compilation that is counted.
std::string load_or_compile(const std::string& key, absl::FunctionRef<std::string()> compile);

}  // namespace weft
