#include "codegen/cpu/llvm/function_writer.h"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

namespace weft {

FunctionWriter::FunctionWriter(llvm::Module& module, llvm::StringRef name,
                               llvm::StringRef parameters, int vector_bytes)
    : IRBuilder(module.getContext()), vector_bytes_(vector_bytes) {
  std::vector<llvm::Type*> types;
  for (const char kind : parameters) {
    types.push_back(kind == 'p' ? static_cast<llvm::Type*>(getPtrTy()) : getInt64Ty());
  }
  function_ = llvm::Function::Create(llvm::FunctionType::get(getVoidTy(), types, false),
                                     llvm::Function::ExternalLinkage, name, module);
  function_->addFnAttr(llvm::Attribute::NoUnwind);
  // This stops LLVM from merging neighbouring stores of short vectors into one. Version 19 never
  // finishes with four merged stores of negated bools on AVX2. Stated vectors are not affected.
  function_->addFnAttr(llvm::Attribute::NoImplicitFloat);
  entry_ = block("entry");
  llvm::BasicBlock* start = block("start");
  SetInsertPoint(entry_);
  CreateBr(start);
  SetInsertPoint(start);
}

llvm::BasicBlock* FunctionWriter::block(llvm::StringRef name) {
  return llvm::BasicBlock::Create(getContext(), name, function_);
}

llvm::Type* FunctionWriter::register_type(ScalarType dtype) {
  return dtype == kBool ? getInt1Ty() : memory_type(dtype);
}

llvm::Type* FunctionWriter::memory_type(ScalarType dtype) {
  if (dtype == kFloat32) return getFloatTy();
  if (dtype == kFloat64) return getDoubleTy();
  return getIntNTy(8 * elementSize(dtype));
}

llvm::Value* FunctionWriter::at_entry(llvm::function_ref<llvm::Value*()> compute) {
  const InsertPointGuard guard(*this);
  SetInsertPoint(entry_->getTerminator());
  return compute();
}

llvm::AllocaInst* FunctionWriter::variable(llvm::Type* type) {
  at_entry([&] { return variables_.emplace_back(CreateAlloca(type)); });
  return variables_.back();
}

void FunctionWriter::loop(llvm::Value* begin, llvm::Value* end, int64_t step,
                          llvm::function_ref<void(llvm::Value*)> body) {
  when(CreateICmpSLT(begin, end), [&] {
    llvm::BasicBlock* before = GetInsertBlock();
    llvm::BasicBlock* head = block("loop");
    CreateBr(head);
    SetInsertPoint(head);
    llvm::PHINode* counter = CreatePHI(getInt64Ty(), 2, "i");
    counter->addIncoming(begin, before);
    body(counter);
    llvm::Value* next = CreateNSWAdd(counter, getInt64(step));
    counter->addIncoming(next, GetInsertBlock());
    llvm::BasicBlock* done = block("done");
    CreateCondBr(CreateICmpSLT(next, end), head, done);
    SetInsertPoint(done);
  });
}

void FunctionWriter::when(llvm::Value* condition, llvm::function_ref<void()> body) {
  if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition)) {
    if (known->isOne()) body();
    return;
  }
  llvm::BasicBlock* taken = block("then");
  llvm::BasicBlock* after = block("after");
  CreateCondBr(condition, taken, after);
  SetInsertPoint(taken);
  body();
  CreateBr(after);
  after->moveAfter(GetInsertBlock());
  SetInsertPoint(after);
}

llvm::Value* FunctionWriter::min(llvm::Value* a, llvm::Value* b) {
  return CreateSelect(CreateICmpSLT(a, b), a, b);
}

llvm::Value* FunctionWriter::round_down(llvm::Value* count, int64_t step) {
  return CreateNSWMul(CreateUDiv(count, getInt64(step)), getInt64(step));
}

llvm::Value* FunctionWriter::first_lanes(llvm::Value* count, int lanes) {
  return CreateICmpSLT(CreateStepVector(llvm::FixedVectorType::get(getInt32Ty(), lanes)),
                       CreateVectorSplat(lanes, CreateTrunc(count, getInt32Ty())));
}

void FunctionWriter::prefetch(llvm::Value* address, bool for_later) {
  constexpr int kRead = 0;
  constexpr int kOuterCaches = 2;
  constexpr int kAllCaches = 3;
  constexpr int kData = 1;
  CreateIntrinsic(
      getVoidTy(), llvm::Intrinsic::prefetch,
      {address, getInt32(kRead), getInt32(for_later ? kOuterCaches : kAllCaches), getInt32(kData)});
}

void FunctionWriter::finish() {
  CreateRetVoid();
  std::erase_if(variables_,
                [](const auto* variable) { return !llvm::isAllocaPromotable(variable); });
  llvm::DominatorTree dominators(*function_);
  llvm::PromoteMemToReg(variables_, dominators);
}

}  // namespace weft
