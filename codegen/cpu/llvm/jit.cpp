#include "codegen/cpu/llvm/jit.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include <map>

#include "codegen/cpu/llvm/errors.h"
#include "passes/pipeline.h"
#include "support/check.h"
#include "support/lock.h"

namespace weft {
namespace {

namespace orc = llvm::orc;

// Without a handler, LLVM would print an error and exit.
void keep_error(const llvm::DiagnosticInfo* diagnostic, void* text) {
  if (diagnostic->getSeverity() != llvm::DS_Error) return;
  llvm::raw_string_ostream out(*static_cast<std::string*>(text));
  llvm::DiagnosticPrinterRawOStream printer(out);
  diagnostic->print(printer);
}

struct Translation {
  std::unique_ptr<llvm::TargetMachine> machine;
  std::string error;
  llvm::LLVMContext context;
  llvm::Module module{"weft", context};
  llvm::SmallString<0> result;
  llvm::raw_svector_ostream out{result};
  llvm::legacy::PassManager passes;

  void run(const ModuleWriter& write, std::optional<llvm::CodeGenFileType> file_type) {
    context.setDiscardValueNames(file_type == llvm::CodeGenFileType::ObjectFile);
    context.setDiagnosticHandlerCallBack(keep_error, &error);
    module.setDataLayout(machine->createDataLayout());
#if LLVM_VERSION_MAJOR >= 21
    module.setTargetTriple(machine->getTargetTriple());
#else
    module.setTargetTriple(machine->getTargetTriple().str());
#endif
    write(module);
    if (verify_passes() && llvm::verifyModule(module, &out)) {
      WEFT_BUG("malformed LLVM IR: {}", result.str().str());
    }
    if (file_type) {
      const bool failed = machine->addPassesToEmitFile(passes, out, nullptr, *file_type);
      WEFT_CHECK(!failed, "LLVM cannot generate code for this machine");
      passes.run(module);
    } else {
      module.print(out, nullptr);
    }
    if (!error.empty()) fail_in_llvm(error);
  }
};

// The small model reaches constants relative to the code, with no register spent on addresses.
std::unique_ptr<llvm::TargetMachine> make_machine(const CpuTarget& target, Effort effort) {
  return unwrap(orc::JITTargetMachineBuilder(llvm::Triple(target.triple))
                    .setCPU(target.processor)
                    .setFeatures(target.features)
                    .setCodeModel(llvm::CodeModel::Small)
                    .setRelocationModel(llvm::Reloc::PIC_)
                    .setCodeGenOptLevel(effort == Effort::kQuick ? llvm::CodeGenOptLevel::None
                                                                 : llvm::CodeGenOptLevel::Default)
                    .createTargetMachine());
}

class Jit {
 public:
  static Jit& instance() {
    static Jit& jit = *new Jit;
    return jit;
  }

  // The module as text or machine code. No LLVM optimiser runs: the emitters leave it no work.
  std::string translate(const ModuleWriter& write, std::optional<llvm::CodeGenFileType> file_type,
                        const CpuTarget& target, Effort effort) {
    // If it throws, it is left behind on purpose; see `catch_fatal_errors`.
    auto* translation = new Translation{borrow_machine(target, effort)};
    translation->run(write, file_type);
    std::unique_ptr<Translation> finished(translation);
    std::string result = finished->result.str().str();
    std::unique_ptr<llvm::TargetMachine> machine = std::move(finished->machine);
    finished.reset();
    const Lock lock(mutex_);
    idle_machines_[{target.instruction_set(), effort}].push_back(std::move(machine));
    return result;
  }

 private:
  Jit() {
    catch_fatal_errors();
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
  }

  // A target machine serves one thread at a time and is slow to make.
  std::unique_ptr<llvm::TargetMachine> borrow_machine(const CpuTarget& target, Effort effort) {
    const Lock lock(mutex_);
    auto& idle = idle_machines_[{target.instruction_set(), effort}];
    if (idle.empty()) return make_machine(target, effort);
    std::unique_ptr<llvm::TargetMachine> machine = std::move(idle.back());
    idle.pop_back();
    return machine;
  }

  std::mutex mutex_;
  std::map<std::pair<std::string, Effort>, std::vector<std::unique_ptr<llvm::TargetMachine>>>
      idle_machines_;
};

}  // namespace

ObjectCode compile_module(const ModuleWriter& write, const CpuTarget& target, Effort effort) {
  const DelayFork compiling;
  return Jit::instance().translate(write, llvm::CodeGenFileType::ObjectFile, target, effort);
}

std::string module_listing(const ModuleWriter& write, const CpuTarget& target, Listing listing) {
  const auto file_type =
      listing == Listing::kLlvm ? std::nullopt : std::optional(llvm::CodeGenFileType::AssemblyFile);
  const DelayFork compiling;
  return Jit::instance().translate(write, file_type, target, Effort::kFull);
}

}  // namespace weft
