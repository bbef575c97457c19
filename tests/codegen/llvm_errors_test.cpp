#include <absl/base/config.h>
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/Module.h>

#include "codegen/cpu/llvm/function_writer.h"
#include "codegen/cpu/llvm/jit.h"
#include "tests/support/errors.h"
#include "tests/support/tensors.h"

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
#include <sanitizer/lsan_interface.h>
#endif

namespace weft {
namespace {

void compile_and_load(const std::function<void(FunctionWriter&)>& write) {
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  const __lsan::ScopedDisabler what_llvm_was_working_on_is_left;
#endif
  const auto fill = [&](llvm::Module& module) {
    FunctionWriter writer(module, "kernel", "");
    write(writer);
    writer.finish();
  };
  load_function(compile_module(fill, host_target(), Effort::kFull));
}

// By itself, LLVM would end the process for each of the first three.
TEST(LlvmErrors, AreThrownAndLeaveTheEngineUsable) {
  const auto foreign = [](FunctionWriter& writer) {
    writer.CreateIntrinsic(writer.getVoidTy(), llvm::Intrinsic::aarch64_clrex, {});
  };
  const auto complaint = [](FunctionWriter& writer) {
    writer.getContext().emitError("it is no good");
  };
  const auto unknown = [](FunctionWriter& writer) {
    writer.CreateCall(writer.module().getOrInsertFunction("nowhere", writer.getVoidTy()));
  };
  EXPECT_ERROR(compile_and_load(foreign), "LLVM could not compile a kernel: Cannot select");
  EXPECT_ERROR(compile_and_load(complaint), "it is no good");
  EXPECT_ERROR(compile_and_load(unknown), "nowhere");
  EXPECT_ERROR(load_function("not an object file"), "LLVM could not");
  EXPECT_TRUE(matches_reference([] { return arange(7.0).cos().cumsum(0); }, 1e-6));
}

}  // namespace
}  // namespace weft
