#include "runtime/device/cuda/module.h"

#include "runtime/device/cuda/streams.h"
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

KernelCall::KernelCall(const Function& function, int64_t blocks, int threads,
                       const Arguments& arguments) {
  WEFT_CHECK(blocks <= kMaxBlocks, "a kernel needs {} blocks of threads; a GPU takes at most {}",
             blocks, kMaxBlocks);
  WEFT_ASSERT(arguments.size() * sizeof(uint64_t) <= kMaxArgumentBytes, "a kernel has {} arguments",
              arguments.size());
  for (const uint64_t& argument : arguments) places_.push_back(const_cast<uint64_t*>(&argument));
  parameters_ = {function.entry<Handle>(),
                 {static_cast<unsigned>(blocks), 1, 1},
                 {static_cast<unsigned>(threads), 1, 1},
                 0,
                 places_.data()};
}

void launch(const Function& function, int64_t blocks, int threads, const Arguments& arguments,
            Handle stream) {
  const KernelCall call(function, blocks, threads, arguments);
  check(driver().launch(call.get()->function, blocks, 1, 1, threads, 1, 1, 0, stream,
                        call.get()->arguments, nullptr),
        "launch a kernel");
}

}  // namespace weft::cuda
