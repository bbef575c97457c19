// LLVM's errors, as weft's.
#pragma once
#include <llvm/Support/Error.h>

#include <string_view>

namespace weft {

[[noreturn]] void fail_in_llvm(std::string_view reason);

template <typename T>
T unwrap(llvm::Expected<T> result) {
  if (!result) fail_in_llvm(llvm::toString(result.takeError()));
  return std::move(*result);
}

/// Has the errors that would end the process throw instead. LLVM does not unwind, so whatever it
/// was working on must be neither used nor destroyed afterwards.
void catch_fatal_errors();

}  // namespace weft
