#include "codegen/cpu/compiler.h"

#include <llvm/IR/Constants.h>
#include <llvm/IR/Module.h>

#include "codegen/cpu/llvm/jit.h"
#include "codegen/cpu/llvm/kernel_emitter.h"
#include "codegen/cpu/llvm/matrix_writer.h"

namespace weft {
namespace {

void emit_microkernel(llvm::Module& module, const Microkernel& microkernel,
                      const CpuTarget& target) {
  using Job = MicrokernelJob;
  switch (microkernel.job) {
    case Job::kMultiplyBytes: emit_byte_multiply(module, microkernel.tile, target); break;
    case Job::kMultiplyBlocks: emit_block_multiply(module, microkernel.tile); break;
    case Job::kDepthwise: emit_depthwise(module, microkernel.tile); break;
    case Job::kImagesToPoints:
    case Job::kPointsToResponses:
    case Job::kResponsesToPoints:
    case Job::kPointsToFilters: emit_tile_transform(module, microkernel); break;
    case Job::kSoftmax:
    case Job::kSoftmaxGradient: emit_softmax(module, microkernel); break;
    default: emit_matmul_part(module, microkernel);
  }
  module.getFunction("microkernel")->setName(to_string(microkernel));
}

// LLVM adds a number to a name that is taken.
llvm::Function& emit(llvm::Module& module, const CpuFunction& function, const CpuTarget& target) {
  if (const auto* scheduled = std::get_if<ScheduledKernel>(&function)) {
    emit_kernel(module, scheduled->kernel, scheduled->schedule, target);
  } else {
    emit_microkernel(module, std::get<Microkernel>(function), target);
  }
  const auto functions = llvm::reverse(module.functions());
  return *llvm::find_if_not(functions, std::mem_fn(&llvm::Function::isDeclaration));
}

}  // namespace

ObjectCode compile_function(const CpuFunction& function, const CpuTarget& target, Effort effort) {
  return compile_module([&](llvm::Module& module) { emit(module, function, target); }, target,
                        effort);
}

ObjectCode compile_with_table(std::span<const CpuFunction> functions, const CpuTarget& target,
                              const std::string& table, std::string_view data) {
  const auto write = [&](llvm::Module& module) {
    const auto define = [&](const std::string& name, llvm::Constant* value) {
      auto* variable =
          llvm::cast<llvm::GlobalVariable>(module.getOrInsertGlobal(name, value->getType()));
      variable->setInitializer(value);
      variable->setConstant(true);
      return variable;
    };
    llvm::GlobalVariable* bytes = define(
        table + ".data", llvm::ConstantDataArray::getString(module.getContext(), data, false));
    bytes->setLinkage(llvm::GlobalValue::InternalLinkage);
    std::vector<llvm::Constant*> entries{bytes};
    for (const CpuFunction& function : functions) {
      llvm::Function& emitted = emit(module, function, target);
      emitted.setLinkage(llvm::GlobalValue::InternalLinkage);
      entries.push_back(&emitted);
    }
    llvm::PointerType* pointer = llvm::PointerType::getUnqual(module.getContext());
    entries.push_back(llvm::ConstantPointerNull::get(pointer));
    define(table, llvm::ConstantArray::get(llvm::ArrayType::get(pointer, entries.size()), entries));
  };
  return compile_module(write, target, Effort::kFull);
}

ListedModule list_functions(std::span<const CpuFunction> functions, const CpuTarget& target,
                            Listing listing) {
  ListedModule listed;
  const auto write = [&](llvm::Module& module) {
    for (const CpuFunction& function : functions)
      listed.names.push_back(emit(module, function, target).getName().str());
  };
  listed.text = module_listing(write, target, listing);
  return listed;
}

}  // namespace weft
