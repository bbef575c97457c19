#include "codegen/cuda/shared_library.h"

#include <dlfcn.h>

#include <cstdlib>

#include "ir/check.h"

namespace weft::cuda {

SharedLibrary::SharedLibrary(std::initializer_list<const char*> files, const char* remedy) {
  const char* home = std::getenv("CUDA_HOME");
  const std::string toolkit =
      fmt::format("{}/lib64/", home != nullptr && *home == '/' ? home : "/usr/local/cuda");
  std::string first_failure;
  for (const std::string& folder : {std::string(), toolkit}) {
    for (const char* file : files) {
      file_ = folder + file;
      handle_ = dlopen(file_.c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) return;
      if (first_failure.empty()) first_failure = dlerror();
    }
  }
  WEFT_FAIL("cannot open {}. {}", first_failure, remedy);
}

void* SharedLibrary::find(const char* name) const {
  void* function = dlsym(handle_, name);
  WEFT_CHECK(function != nullptr, "{} has no function {}. weft needs CUDA 12 or newer.", file_,
             name);
  return function;
}

}  // namespace weft::cuda
