#include "codegen/cpu/source_lines.h"

#include <dlfcn.h>
#include <link.h>
#include <llvm/DebugInfo/DWARF/DWARFContext.h>
#include <llvm/Object/ObjectFile.h>

#include <filesystem>
#include <map>

#include "support/check.h"
#include "support/lock.h"

namespace weft {
namespace {

struct DebugInformation {
  explicit DebugInformation(const std::string& path) {
    auto opened = llvm::object::ObjectFile::createObjectFile(path);
    if (!opened) {
      llvm::consumeError(opened.takeError());
      return;
    }
    binary = std::move(*opened);
    const auto ignore = [](llvm::Error error) { llvm::consumeError(std::move(error)); };
    context = llvm::DWARFContext::create(*binary.getBinary(),
                                         llvm::DWARFContext::ProcessDebugRelocations::Process,
                                         nullptr, "", ignore, ignore);
  }

  llvm::object::OwningBinary<llvm::object::ObjectFile> binary;
  std::unique_ptr<llvm::DWARFContext> context;
};

}  // namespace

std::vector<SourceLine> source_lines_at(const void* address) {
  Dl_info place{};
  link_map* binary = nullptr;
  if (dladdr1(address, &place, reinterpret_cast<void**>(&binary), RTLD_DL_LINKMAP) == 0) return {};
  const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - binary->l_addr;
  const std::string path = *binary->l_name == '\0' ? "/proc/self/exe" : binary->l_name;

  static std::mutex mutex;
  static auto& known = *new std::map<std::string, DebugInformation>;
  const Lock lock(mutex);
  std::vector<SourceLine> lines;
  if (const auto& context = known.try_emplace(path, path).first->second.context) {
    const llvm::DIInliningInfo frames = context->getInliningInfoForAddress(
        {offset, llvm::object::SectionedAddress::UndefSection},
        {llvm::DILineInfoSpecifier::FileLineInfoKind::AbsoluteFilePath});
    for (uint32_t k = 0; k < frames.getNumberOfFrames(); ++k) {
      const llvm::DILineInfo& frame = frames.getFrame(k);
      if (frame.Line > 0)
        lines.push_back({std::filesystem::path(frame.FileName).lexically_normal(),
                         static_cast<int>(frame.Line)});
    }
  }
  if (lines.empty()) lines.push_back({fmt::format("{}+{:#x}", place.dli_fname, offset)});
  return lines;
}

}  // namespace weft
