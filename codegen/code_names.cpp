#include "codegen/code_names.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "ir/check.h"
#include "ir/lock.h"

// gdb finds these two by name. It stops in the function, and reads what has changed from the list.
// They are weak because LLVM has them too. Each binary in a process has its own.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
struct JitEntry {
  JitEntry *next, *previous;
  const char* object;
  uint64_t size;
};
struct JitList {
  uint32_t version, action;
  JitEntry *changed, *first;
};
[[gnu::weak]] JitList __jit_debug_descriptor{1, 0, nullptr, nullptr};
[[gnu::weak, gnu::noinline]] void __jit_debug_register_code() { asm volatile("" ::: "memory"); }
}
// NOLINTEND(bugprone-reserved-identifier)

namespace weft {
namespace {

template <typename T>
T field_at(const ObjectCode& object, size_t offset) {
  T field;
  WEFT_ASSERT(offset + sizeof field <= object.size(), "an object file is truncated");
  std::memcpy(&field, object.data() + offset, sizeof field);
  return field;
}

struct Function {
  std::string name;
  Elf64_Sym symbol;
  size_t section_header;  // Where that of its code is.
};

Function find_function(const ObjectCode& object) {
  const auto header = field_at<Elf64_Ehdr>(object, 0);
  const auto place = [&](size_t section) { return header.e_shoff + section * sizeof(Elf64_Shdr); };
  for (size_t section = 0; section < header.e_shnum; ++section) {
    const auto table = field_at<Elf64_Shdr>(object, place(section));
    for (size_t offset = 0; table.sh_type == SHT_SYMTAB && offset < table.sh_size;
         offset += sizeof(Elf64_Sym)) {
      const auto symbol = field_at<Elf64_Sym>(object, table.sh_offset + offset);
      if (symbol.st_info != ELF64_ST_INFO(STB_GLOBAL, STT_FUNC) || symbol.st_shndx == SHN_UNDEF)
        continue;
      const size_t name =
          field_at<Elf64_Shdr>(object, place(table.sh_link)).sh_offset + symbol.st_name;
      return {&object.at(name), symbol, place(symbol.st_shndx)};
    }
  }
  WEFT_BUG("an object file has no function");
}

std::mutex list_lock;

class DebuggerEntry {
 public:
  explicit DebuggerEntry(ObjectCode object) : object_(std::move(object)) {
    const Lock lock(list_lock);
    entry_.next = std::exchange(__jit_debug_descriptor.first, &entry_);
    if (entry_.next != nullptr) entry_.next->previous = &entry_;
    notify(kAdded);
  }
  ~DebuggerEntry() {
    const Lock lock(list_lock);
    (entry_.previous != nullptr ? entry_.previous->next : __jit_debug_descriptor.first) =
        entry_.next;
    if (entry_.next != nullptr) entry_.next->previous = entry_.previous;
    notify(kRemoved);
  }
  DebuggerEntry(const DebuggerEntry&) = delete;
  DebuggerEntry& operator=(const DebuggerEntry&) = delete;

 private:
  static constexpr uint32_t kAdded = 1, kRemoved = 2;
  void notify(uint32_t action) {
    __jit_debug_descriptor.action = action;
    __jit_debug_descriptor.changed = &entry_;
    __jit_debug_register_code();
  }

  ObjectCode object_;
  JitEntry entry_{nullptr, nullptr, object_.data(), object_.size()};
};

// perf gives the programs that it starts a variable of its own.
bool writes_perf_map() {
  static const bool writes = [] {
    const char* chosen = std::getenv("WEFT_PERF_MAP");
    const std::string_view value = chosen != nullptr ? chosen : "";
    WEFT_CHECK(value.empty() || value == "0" || value == "1",
               "WEFT_PERF_MAP: '{}' is not one of 0, 1", value);
    return value.empty() ? std::getenv("PERF_BUILDID_DIR") != nullptr : value == "1";
  }();
  return writes;
}

// A name is a convenience, so failing to write one is no error.
void add_to_perf_map(const Function& function, uintptr_t address) {
  const int file = open(fmt::format("/tmp/perf-{}.map", getpid()).c_str(),
                        O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (file < 0) return;
  const std::string line =
      fmt::format("{:x} {:x} {}\n", address, function.symbol.st_size, function.name);
  std::ignore = write(file, line.data(), line.size());
  close(file);
}

}  // namespace

std::string function_name(const ObjectCode& object) { return find_function(object).name; }

// gdb reads the object, with its code's section given the address where it now is.
CodeOwner announce_code(const ObjectCode& object, const void* function) {
  const Function found = find_function(object);
  const auto address = reinterpret_cast<uintptr_t>(function);
  if (writes_perf_map()) add_to_perf_map(found, address);
  ObjectCode placed = object;
  const Elf64_Addr start = address - found.symbol.st_value;
  std::memcpy(&placed.at(found.section_header + offsetof(Elf64_Shdr, sh_addr)), &start,
              sizeof start);
  return std::make_shared<DebuggerEntry>(std::move(placed));
}

}  // namespace weft
