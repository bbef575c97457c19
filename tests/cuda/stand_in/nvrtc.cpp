// Compiles a kernel's source with the host's compiler. A "cubin" is a size and a shared object.
//
// WEFT_STAND_IN_EDIT=old|new first replaces that text, to show that tests would catch the fault.
#include <dlfcn.h>
#include <fmt/format.h>
#include <nvrtc.h>
#include <weft/scalar_type.h>

#include <bit>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace {

struct Program {
  std::string source, log, cubin;
};

Program& program_of(nvrtcProgram program) { return *reinterpret_cast<Program*>(program); }

std::string contents(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

std::string edited(std::string source) {
  const char* edit = std::getenv("WEFT_STAND_IN_EDIT");
  if (edit == nullptr) return source;
  const std::string before(edit, std::strchr(edit, '|'));
  const std::string after(edit + before.size() + 1);
  for (size_t at = source.find(before); at != std::string::npos;
       at = source.find(before, at + after.size()))
    source.replace(at, before.size(), after);
  return source;
}

constexpr const char* kEntry = R"(
using StandIn = StandInEntry<decltype(weft_kernel)>;
#pragma GCC visibility push(default)
extern "C" {{
extern char __ehdr_start[] __attribute__((visibility("hidden"))), _end[] __attribute__((visibility("hidden")));
struct {{ void (*run)(void* const*); const unsigned long* sizes; bool cooperates; char *begin, *end; }}
stand_in_weft_kernel = {{[](void* const* arguments) {{ StandIn::run(weft_kernel, arguments); }}, StandIn::kSizes, {}, __ehdr_start, _end}};
}}
)";

nvrtcResult give(const std::string& bytes, char* target) {
  bytes.copy(target, bytes.size());
  return NVRTC_SUCCESS;
}

nvrtcResult give(size_t value, size_t* target) {
  *target = value;
  return NVRTC_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

float stand_in_from_f16(uint16_t bits) { return std::bit_cast<weft::Half>(bits); }
uint16_t stand_in_to_f16(float value) { return weft::Half(value).x; }

// No real NVRTC has this version, so a disk cache cannot confuse the two.
nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = *minor = 0;
  return NVRTC_SUCCESS;
}

const char* nvrtcGetErrorString(nvrtcResult /*status*/) { return "the host's compiler failed"; }

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* /*name*/,
                               int /*headers*/, const char* const* /*texts*/,
                               const char* const* /*names*/) {
  *program = reinterpret_cast<nvrtcProgram>(new Program{edited(source)});
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete &program_of(*program);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram handle, int /*count*/,
                                const char* const* /*options*/) {
  Program& program = program_of(handle);
  std::string folder = std::filesystem::temp_directory_path() / "weft_stand_in_XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return NVRTC_ERROR_INTERNAL_ERROR;
  const size_t kernel = program.source.find("#line 1");  // After the prelude.
  const bool cooperates = program.source.find("group_", kernel) != std::string::npos ||
                          program.source.find("__syncthreads", kernel) != std::string::npos;
  std::ofstream(folder + "/kernel.cpp") << program.source << fmt::format(kEntry, cooperates);
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&stand_in_to_f16), &own);
  const std::string command = fmt::format(
      "cd '{}' && '{}' -std=c++17 -w -O0 -ffp-contract=off -fsanitize=kernel-address --param "
      "asan-stack=0 "
      "--param asan-globals=0 --param asan-instrumentation-with-call-threshold=0 -fno-exceptions "
      "-fno-gnu-unique "
      "-include '{}' -pipe -shared -fPIC -nostdlib -Wl,-Bsymbolic kernel.cpp '{}' -o kernel.so "
      "2>log",
      folder, WEFT_HOST_COMPILER, WEFT_INTRINSICS, own.dli_fname);
  const int status = std::system(command.c_str());
  program.log = contents(folder + "/log");
  const std::string object = contents(folder + "/kernel.so");
  const uint64_t size = object.size();
  program.cubin = std::string(reinterpret_cast<const char*>(&size), sizeof(size)) + object;
  std::filesystem::remove_all(folder);
  return status == 0 ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
  return give(program_of(program).log.size(), size);
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  return give(program_of(program).log, log);
}
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  return give(program_of(program).cubin.size(), size);
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) {
  return give(program_of(program).cubin, cubin);
}
nvrtcResult nvrtcGetPTXSize(nvrtcProgram /*program*/, size_t* size) { return give(0, size); }
nvrtcResult nvrtcGetPTX(nvrtcProgram /*program*/, char* ptx) { return give("", ptx); }
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
