#pragma once
#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/IR/IRBuilder.h>

#include "ir/dtype.h"

namespace weft {

/// An `IRBuilder` that owns one function and adds structured control flow. State that outlives a
/// loop iteration goes in variables, which `finish` turns into SSA form.
class FunctionWriter : public llvm::IRBuilder<> {
 public:
  /// `parameters` has a letter for each: `p` for a pointer, `i` for an int64. A function that calls
  /// a library on vectors must be told how wide the target's are.
  FunctionWriter(llvm::Module& module, llvm::StringRef name, llvm::StringRef parameters,
                 int vector_bytes = 0);

  llvm::Value* parameter(unsigned position) const { return function_->getArg(position); }
  int vector_bytes() const { return vector_bytes_; }
  llvm::Module& module() const { return *function_->getParent(); }

  /// The type of an element in registers; in memory a bool is a byte. A half is its 16 bits.
  llvm::Type* register_type(ScalarType dtype);
  llvm::Type* memory_type(ScalarType dtype);

  llvm::AllocaInst* variable(llvm::Type* type);
  llvm::Value* get(llvm::AllocaInst* variable) {
    return CreateLoad(variable->getAllocatedType(), variable);
  }
  /// Emits `compute` at the function's entry, so that its result can be used anywhere.
  llvm::Value* at_entry(llvm::function_ref<llvm::Value*()> compute);

  /// `for (i = begin; i < end; i += step) body(i)`
  void loop(llvm::Value* begin, llvm::Value* end, int64_t step,
            llvm::function_ref<void(llvm::Value*)> body);
  void when(llvm::Value* condition, llvm::function_ref<void()> body);
  llvm::Value* min(llvm::Value* a, llvm::Value* b);
  /// `count` rounded down to a multiple of `step`.
  llvm::Value* round_down(llvm::Value* count, int64_t step);

  /// A mask of the first `count` lanes. The count may lie outside [0, lanes], but fits 32 bits.
  llvm::Value* first_lanes(llvm::Value* count, int lanes);
  /// It does no harm past the end of a buffer. What is `for_later` need not come nearer than L2.
  void prefetch(llvm::Value* address, bool for_later = false);

  void finish();

 private:
  llvm::BasicBlock* block(llvm::StringRef name);

  int vector_bytes_;
  llvm::Function* function_;
  llvm::BasicBlock* entry_;
  std::vector<llvm::AllocaInst*> variables_;
};

}  // namespace weft
