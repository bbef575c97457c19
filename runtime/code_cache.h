// Code comes from memory, from the disk cache or, failing those, from a compiler.
#pragma once
#include <absl/functional/function_ref.h>

#include <memory>
#include <optional>
#include <string>

namespace weft {

/// Two threads that want the same code compile it once; different code compiles in parallel. A key
/// is always for one type.
std::shared_ptr<void> find_code(const std::string& key,
                                absl::FunctionRef<std::shared_ptr<void>()> compile);

template <typename Code, typename Compile>
Code find_or_compile(const std::string& key, Compile compile) {
  return *std::static_pointer_cast<Code>(
      find_code(key, [&] { return std::make_shared<Code>(compile()); }));
}

/// Code that a plan still uses stays in memory.
void forget_code();

/// Counts a hit.
std::optional<std::string> find_on_disk(const std::string& key);
void store_on_disk(const std::string& key, const std::string& code);
/// Both of those, around a compilation that is counted.
std::string load_or_compile(const std::string& key, absl::FunctionRef<std::string()> compile);

}  // namespace weft
