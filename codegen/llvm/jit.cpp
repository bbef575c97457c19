#include "codegen/llvm/jit.h"

#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include <atomic>
#include <mutex>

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
  std::string translate(const ModuleWriter& write, std::optional<llvm::CodeGenFileType> file_type) {
    std::unique_ptr<llvm::TargetMachine> machine = borrow_machine();
    llvm::LLVMContext context;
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
    idle_machines_.push_back(std::move(machine));
    return result.str().str();
  }

  LoadedModule load(const ModuleWriter& write, std::span<const char* const> functions) {
    // All modules share one namespace.
    const std::string suffix = fmt::format("_{}", modules_loaded_++);
    const std::string object = translate(
        [&](llvm::Module& module) {
          write(module);
          for (const char* name : functions) module.getFunction(name)->setName(name + suffix);
        },
        llvm::CodeGenFileType::ObjectFile);

    const orc::ResourceTrackerSP tracker = session_->getMainJITDylib().createResourceTracker();
    LoadedModule loaded{.code = CodeOwner(tracker.get(), [tracker](const void*) {
                          llvm::consumeError(tracker->remove());
                        })};
    check(session_->addObjectFile(tracker, llvm::MemoryBuffer::getMemBufferCopy(object)));
    for (const char* name : functions) {
      loaded.functions.push_back(unwrap(session_->lookup(name + suffix)).toPtr<void*>());
    }
    return loaded;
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
  std::unique_ptr<llvm::TargetMachine> borrow_machine() {
    const std::lock_guard lock(mutex_);
    if (idle_machines_.empty()) return unwrap(host_.createTargetMachine());
    std::unique_ptr<llvm::TargetMachine> machine = std::move(idle_machines_.back());
    idle_machines_.pop_back();
    return machine;
  }

  orc::JITTargetMachineBuilder host_;
  std::unique_ptr<orc::LLJIT> session_;
  std::atomic<int64_t> modules_loaded_{0};
  std::mutex mutex_;
  std::vector<std::unique_ptr<llvm::TargetMachine>> idle_machines_;
};

}  // namespace

LoadedModule load_module(const ModuleWriter& write, std::span<const char* const> functions) {
  return Jit::instance().load(write, functions);
}

std::string module_listing(const ModuleWriter& write, Listing listing) {
  if (listing == Listing::kLlvm) return Jit::instance().translate(write, std::nullopt);
  return Jit::instance().translate(write, llvm::CodeGenFileType::AssemblyFile);
}

}  // namespace weft
