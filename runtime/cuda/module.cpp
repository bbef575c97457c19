#include "runtime/cuda/module.h"

#include <absl/container/inlined_vector.h>

#include "codegen/cuda/kernel_source.h"
#include "codegen/cuda/nvrtc.h"
#include "ir/check.h"
#include "runtime/code_cache.h"

namespace weft::cuda {
namespace {

// The limits of every GPU that CUDA 12 supports.
constexpr int64_t kMaxBlocks = INT32_MAX;
constexpr size_t kMaxArgumentBytes = 4096;

}  // namespace

std::shared_ptr<const Module> Module::of(const std::string& source, int index) {
  return find_or_compile<std::shared_ptr<const Module>>(fmt::format("{}\n{}", index, source), [&] {
    const int architecture = architecture_of(index);
    const std::string key = fmt::format("{} sm_{}\n{}", compiler_identity(), architecture, source);
    return std::make_shared<const Module>(
        load_or_compile(key, [&] { return compile_source(source, architecture).cubin; }), index);
  });
}

Module::Module(const std::string& cubin, int index) : index_(index) {
  const Context context(index);
  check(driver().load_module(&module_, cubin.data()), "load a kernel");
  const int status = driver().function(&function_, module_, kKernelName);
  if (status != 0) release_when_idle(index, driver().unload_module, module_);
  check(status, "load a kernel");
}

Module::~Module() { release_when_idle(index_, driver().unload_module, module_); }

void Module::launch(int64_t blocks, int threads, std::span<uint64_t> arguments,
                    Handle stream) const {
  WEFT_CHECK(blocks <= kMaxBlocks, "a kernel needs {} blocks of threads; a GPU takes at most {}",
             blocks, kMaxBlocks);
  WEFT_ASSERT(arguments.size_bytes() <= kMaxArgumentBytes, "a kernel has {} arguments",
              arguments.size());
  absl::InlinedVector<void*, 32> places;
  for (uint64_t& argument : arguments) places.push_back(&argument);
  check(driver().launch(function_, blocks, 1, 1, threads, 1, 1, 0, stream, places.data(), nullptr),
        "launch a kernel");
}

}  // namespace weft::cuda
