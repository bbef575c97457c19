#include "codegen/llvm/jit.h"

#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include <atomic>
#include <map>
#include <mutex>

#include "codegen/code_names.h"
#include "codegen/llvm/library_calls.h"
#include "ir/check.h"
#include "passes/pipeline.h"

namespace weft {
namespace {

namespace orc = llvm::orc;

void check(llvm::Error error) {
  if (error) WEFT_FAIL("LLVM could not compile a kernel: {}", llvm::toString(std::move(error)));
}

template <typename T>
T unwrap(llvm::Expected<T> result) {
  check(result.takeError());
  return std::move(*result);
}

orc::JITTargetMachineBuilder host_description() {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  orc::JITTargetMachineBuilder host = unwrap(orc::JITTargetMachineBuilder::detectHost());
  // The small model reaches constants relative to the code, with no register spent on addresses.
  host.setCodeModel(llvm::CodeModel::Small).setRelocationModel(llvm::Reloc::PIC_);
  return host;
}

class Jit {
 public:
  // Never destroyed: tensors in static objects may hold code until the very end.
  static Jit& instance() {
    static Jit& jit = *new Jit;
    return jit;
  }

  // The module as text or machine code. No LLVM optimiser runs: the emitters leave it no work.
  std::string translate(const ModuleWriter& write, std::optional<llvm::CodeGenFileType> file_type,
                        Effort effort) {
    std::unique_ptr<llvm::TargetMachine> machine = borrow_machine(effort);
    llvm::LLVMContext context;
    context.setDiscardValueNames(file_type == llvm::CodeGenFileType::ObjectFile);
    llvm::Module module("weft", context);
    module.setDataLayout(machine->createDataLayout());
    module.setTargetTriple(machine->getTargetTriple().str());
    write(module);

    llvm::SmallString<0> result;
    llvm::raw_svector_ostream out(result);
    if (verify_passes() && llvm::verifyModule(module, &out)) {
      WEFT_BUG("malformed LLVM IR: {}", result.str().str());
    }
    if (file_type) {
      llvm::legacy::PassManager passes;
      const bool failed = machine->addPassesToEmitFile(passes, out, nullptr, *file_type);
      WEFT_CHECK(!failed, "LLVM cannot generate code for this machine");
      passes.run(module);
    } else {
      module.print(out, nullptr);
    }
    const std::lock_guard lock(mutex_);
    idle_machines_[effort].push_back(std::move(machine));
    return result.str().str();
  }

  // Each object gets a library of its own, so that it can be unloaded alone.
  CompiledRoutine load(const ObjectCode& object) {
    orc::ExecutionSession& execution = session_->getExecutionSession();
    orc::JITDylib& library = execution.createBareJITDylib(std::to_string(modules_loaded_++));
    CodeOwner code(&library, [&execution](orc::JITDylib* unused) {
      llvm::consumeError(execution.removeJITDylib(*unused));
    });
    library.addToLinkOrder(session_->getMainJITDylib());
    library.addToLinkOrder(session_->defaultLinkOrder());
    check(session_->addObjectFile(library, llvm::MemoryBuffer::getMemBufferCopy(object)));
    void* function = unwrap(session_->lookup(library, function_name(object))).toPtr<void*>();
    // The name goes before the code does.
    return {function, std::make_shared<std::pair<CodeOwner, CodeOwner>>(
                          std::move(code), announce_code(object, function))};
  }

  std::string identity() const {
    return fmt::format("LLVM {} {} {} {}", LLVM_VERSION_STRING, host_.getTargetTriple().str(),
                       host_.getCPU(), host_.getFeatures().getString());
  }

 private:
  Jit()
      : host_(host_description()),
        session_(unwrap(orc::LLJITBuilder().setJITTargetMachineBuilder(host_).create())) {
    orc::SymbolMap symbols;
    for (const HostSymbol& function : host_symbols()) {
      symbols[session_->mangleAndIntern(function.name)] = {
          orc::ExecutorAddr::fromPtr(function.address), llvm::JITSymbolFlags::Exported};
    }
    check(session_->getMainJITDylib().define(orc::absoluteSymbols(std::move(symbols))));
  }

  // A target machine serves one thread at a time and is slow to make.
  std::unique_ptr<llvm::TargetMachine> borrow_machine(Effort effort) {
    const std::lock_guard lock(mutex_);
    std::vector<std::unique_ptr<llvm::TargetMachine>>& idle = idle_machines_[effort];
    if (idle.empty()) {
      const auto level =
          effort == Effort::kQuick ? llvm::CodeGenOptLevel::None : llvm::CodeGenOptLevel::Default;
      return unwrap(
          orc::JITTargetMachineBuilder(host_).setCodeGenOptLevel(level).createTargetMachine());
    }
    std::unique_ptr<llvm::TargetMachine> machine = std::move(idle.back());
    idle.pop_back();
    return machine;
  }

  orc::JITTargetMachineBuilder host_;
  std::unique_ptr<orc::LLJIT> session_;
  std::atomic<int64_t> modules_loaded_{0};
  std::mutex mutex_;
  std::map<Effort, std::vector<std::unique_ptr<llvm::TargetMachine>>> idle_machines_;
};

}  // namespace

std::string compiler_identity() { return Jit::instance().identity(); }

ObjectCode compile_module(const ModuleWriter& write, Effort effort) {
  return Jit::instance().translate(write, llvm::CodeGenFileType::ObjectFile, effort);
}

CompiledRoutine load_module(const ObjectCode& object) { return Jit::instance().load(object); }

std::string module_listing(const ModuleWriter& write, Listing listing) {
  const auto file_type =
      listing == Listing::kLlvm ? std::nullopt : std::optional(llvm::CodeGenFileType::AssemblyFile);
  return Jit::instance().translate(write, file_type, Effort::kFull);
}

}  // namespace weft
