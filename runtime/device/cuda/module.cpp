#include "runtime/device/cuda/module.h"

#include "support/check.h"

namespace weft::cuda {
namespace {

// The limits of every GPU that CUDA 12 supports.
constexpr int64_t kMaxBlocks = INT32_MAX;
constexpr size_t kMaxArgumentBytes = 4096;

}  // namespace

Module::Module(const std::string& cubin, const char* kernel, int index) : index_(index) {
  const Context context(index);
  check(driver().load_module(&module_, cubin.data()), "load a kernel");
  Handle function = nullptr;
  const int status = driver().function(&function, module_, kernel);
  if (status != 0) release_when_idle(index, driver().unload_module, module_);
  check(status, "load a kernel");
  replace(function, false);
}

Module::~Module() { release_when_idle(index_, driver().unload_module, module_); }

void launch(const Function& function, int64_t blocks, int threads, Arguments& arguments,
            Handle stream) {
  WEFT_CHECK(blocks <= kMaxBlocks, "a kernel needs {} blocks of threads; a GPU takes at most {}",
             blocks, kMaxBlocks);
  WEFT_ASSERT(arguments.size() * sizeof(uint64_t) <= kMaxArgumentBytes, "a kernel has {} arguments",
              arguments.size());
  absl::InlinedVector<void*, 32> places;
  for (uint64_t& argument : arguments) places.push_back(&argument);
  check(driver().launch(function.entry<Handle>(), blocks, 1, 1, threads, 1, 1, 0, stream,
                        places.data(), nullptr),
        "launch a kernel");
}

}  // namespace weft::cuda
