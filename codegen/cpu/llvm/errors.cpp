#include "codegen/cpu/llvm/errors.h"

#include <llvm/Support/ErrorHandling.h>

#include "support/check.h"

namespace weft {

void fail_in_llvm(std::string_view reason) {
  WEFT_FAIL("LLVM could not compile a kernel: {}", reason);
}

void catch_fatal_errors() {
  [[maybe_unused]] static const bool is_installed = [] {
    llvm::install_fatal_error_handler(
        [](void*, const char* reason, bool) { fail_in_llvm(reason); });
    llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { throw std::bad_alloc(); });
    return true;
  }();
}

}  // namespace weft
