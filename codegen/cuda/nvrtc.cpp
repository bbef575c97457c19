#include "codegen/cuda/nvrtc.h"

#include <array>
#include <memory>
#include <vector>

#include "codegen/cuda/prelude.h"
#include "support/check.h"
#include "support/os/cuda_libraries.h"

namespace weft::cuda {
namespace {

struct Nvrtc {
  WEFT_NVRTC_FUNCTIONS(WEFT_DECLARE_FUNCTION)
  int major = 0, minor = 0;
};

const Nvrtc& nvrtc() {
  static const Nvrtc functions = [] {
    const SharedLibrary library({"libnvrtc.so.13", "libnvrtc.so.12"}, kInstallCuda,
                                cuda_library_folders());
    Nvrtc api;
    WEFT_NVRTC_FUNCTIONS(WEFT_BIND_FUNCTION)
    api.version(&api.major, &api.minor);
    // NVRTC asks for this by its bare name, which the loader knows only of a library that is open.
    library.open_neighbour(fmt::format("libnvrtc-builtins.so.{}.{}", api.major, api.minor));
    return api;
  }();
  return functions;
}

void check(int status) { WEFT_CHECK(status == 0, "NVRTC failed: {}", nvrtc().error_text(status)); }

std::string fetch(void* program, int (*size_of)(void*, size_t*), int (*copy)(void*, char*)) {
  size_t size = 0;
  check(size_of(program, &size));
  std::string bytes(size, '\0');
  if (size > 0) check(copy(program, bytes.data()));
  return bytes;
}

std::string without_terminator(std::string text) {
  if (text.ends_with('\0')) text.pop_back();
  return text;
}

// The log has a count for each function.
bool spills(std::string_view log) {
  constexpr std::string_view kCounted = " bytes spill stores";
  for (size_t at = log.find(kCounted); at != std::string_view::npos;
       at = log.find(kCounted, at + 1)) {
    if (!log.substr(0, at).ends_with(" 0")) return true;
  }
  return false;
}

Compiled compile(const std::string& source, int architecture, bool favours_registers) {
  const Nvrtc& api = nvrtc();
  const std::string whole = prelude() + "#line 1\n" + source;
  void* program = nullptr;
  check(api.create(&program, whole.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const auto destroy = [&](void** own) { api.destroy(own); };
  const std::unique_ptr<void*, decltype(destroy)> owner(&program, destroy);

  // Fusion may change no bit, so a user's multiply and add are never contracted.
  const std::string target = fmt::format("--gpu-architecture=sm_{}", architecture);
  std::vector options{target.c_str(), "--std=c++17", "--fmad=false", "--disable-warnings",
                      "--ptxas-options=-v"};
  if (favours_registers) options.push_back("--ptxas-options=--minnctapersm=1");
  // A hit in the driver's cache leaves the log empty, and weft has a cache of its own.
  if (std::pair(api.major, api.minor) >= std::pair(12, 9)) options.push_back("--no-cache");
  const int status = api.compile(program, static_cast<int>(options.size()), options.data());
  std::string log = without_terminator(fetch(program, api.log_size, api.log));
  WEFT_CHECK(status == 0, "NVRTC cannot compile a kernel for sm_{}: {}\n{}\n{}", architecture,
             api.error_text(status), log, source);
  return {fetch(program, api.cubin_size, api.cubin),
          without_terminator(fetch(program, api.ptx_size, api.ptx)), std::move(log)};
}

}  // namespace

// The assembler may spill a few registers so that more blocks fit on a multiprocessor. Told that
// one block is enough, it spills only what it must.
Compiled compile_source(const std::string& source, int architecture) {
  Compiled usual = compile(source, architecture, false);
  if (!spills(usual.log)) return usual;
  return compile(source, architecture, true);
}

std::string compiler_identity() { return fmt::format("NVRTC {}.{}", nvrtc().major, nvrtc().minor); }

}  // namespace weft::cuda
