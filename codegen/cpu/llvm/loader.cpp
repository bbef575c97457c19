// Links an object file into memory. Objects share nothing, so each is one mapping that goes when
// its code does.
#include <dlfcn.h>
#include <llvm/ExecutionEngine/RuntimeDyld.h>
#include <sys/mman.h>

#include <map>

#include "codegen/cpu/compiler.h"
#include "codegen/cpu/llvm/code_names.h"
#include "codegen/cpu/llvm/errors.h"
#include "codegen/cpu/llvm/library_calls.h"
#include "support/check.h"
#include "support/lock.h"

namespace weft {
namespace {

// A kernel has no variables, so code and constants are executable together. It never throws either.
class CodeMemory final : public llvm::RuntimeDyld::MemoryManager {
 public:
  explicit CodeMemory(size_t spare_bytes) : spare_bytes_(spare_bytes) {}
  CodeMemory(const CodeMemory&) = delete;
  CodeMemory& operator=(const CodeMemory&) = delete;
  ~CodeMemory() override {
    if (start_ != nullptr) munmap(start_, bytes_);
  }

  bool needsToReserveAllocationSpace() override { return true; }
  void reserveAllocationSpace(uintptr_t code, llvm::Align code_alignment, uintptr_t constants,
                              llvm::Align constant_alignment, uintptr_t tables,
                              llvm::Align table_alignment) override {
    bytes_ = code + constants + tables + spare_bytes_ +
             2 * (code_alignment.value() + constant_alignment.value() + table_alignment.value());
    void* start = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    WEFT_CHECK(start != MAP_FAILED, "out of memory: cannot map {} bytes of code", bytes_);
    start_ = static_cast<uint8_t*>(start);
  }
  uint8_t* allocateCodeSection(uintptr_t bytes, unsigned alignment, unsigned,
                               llvm::StringRef) override {
    return take(bytes, alignment);
  }
  uint8_t* allocateDataSection(uintptr_t bytes, unsigned alignment, unsigned, llvm::StringRef,
                               bool) override {
    return take(bytes, alignment);
  }
  void registerEHFrames(uint8_t*, uint64_t, size_t) override {}
  void deregisterEHFrames() override {}
  bool finalizeMemory(std::string*) override { return false; }

  void make_executable() {
    WEFT_CHECK(mprotect(start_, bytes_, PROT_READ | PROT_EXEC) == 0,
               "cannot make memory executable, which compiled kernels need: {}",
               std::generic_category().message(errno));
    __builtin___clear_cache(reinterpret_cast<char*>(start_),
                            reinterpret_cast<char*>(start_ + bytes_));
  }

 private:
  uint8_t* take(size_t bytes, unsigned alignment) {
    const size_t first = llvm::alignTo(used_, std::max(alignment, 1U));
    used_ = first + bytes;
    WEFT_ASSERT(used_ <= bytes_, "an object file is larger than it said");
    return start_ + first;
  }

  size_t spare_bytes_;
  uint8_t* start_ = nullptr;
  size_t bytes_ = 0, used_ = 0;
};

// A call to another binary goes through a stub and a slot of the global offset table. RuntimeDyld
// leaves those slots out of the space that it reserves. No relocation takes more than one.
size_t most_table_bytes(const llvm::object::ObjectFile& file) {
  size_t relocations = 0;
  for (const llvm::object::SectionRef& section : file.sections())
    relocations += std::distance(section.relocation_begin(), section.relocation_end());
  return relocations * sizeof(void*);
}

// LLVM itself adds calls to the C library, such as `fmaf` on a processor without it.
class HostSymbols final : public llvm::LegacyJITSymbolResolver {
  llvm::JITSymbol findSymbolInLogicalDylib(const std::string&) override { return nullptr; }
  llvm::JITSymbol findSymbol(const std::string& name) override {
    static const auto& own = *[] {
      auto* symbols = new std::map<std::string, void*>;
      for (const HostSymbol& symbol : host_symbols()) symbols->emplace(symbol.name, symbol.address);
      return symbols;
    }();
    const auto found = own.find(name);
    const void* address = found != own.end() ? found->second : dlsym(RTLD_DEFAULT, name.c_str());
    if (address == nullptr) return nullptr;
    return {reinterpret_cast<uintptr_t>(address), llvm::JITSymbolFlags::Exported};
  }
};

// With no `table`, the entry is the object's one function.
LoadedCode load(const ObjectCode& object, const std::optional<std::string>& table) {
  const DelayFork loading;
  catch_fatal_errors();
  const auto file = unwrap(llvm::object::ObjectFile::createObjectFile({object, "kernel"}));
  auto memory = std::make_shared<CodeMemory>(most_table_bytes(*file));
  HostSymbols symbols;
  llvm::RuntimeDyld linker(*memory, symbols);
  const auto placement = linker.loadObject(*file);
  if (!linker.hasError()) linker.resolveRelocations();
  if (linker.hasError()) fail_in_llvm(linker.getErrorString());
  memory->make_executable();
  if (table) return {linker.getSymbolLocalAddress(*table), std::move(memory)};
  void* entry = linker.getSymbolLocalAddress(unwrap(only_function(*file).getName()));
  // The name goes before the code does.
  using Owner = std::shared_ptr<const void>;
  return {entry, std::make_shared<std::pair<Owner, Owner>>(
                     std::move(memory), announce_code(*file, *placement, entry))};
}

}  // namespace

LoadedCode load_function(const ObjectCode& object) { return load(object, std::nullopt); }
LoadedCode load_table(const ObjectCode& object, const std::string& table) {
  return load(object, table);
}

}  // namespace weft
