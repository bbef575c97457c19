#include "support/os/shared_library.h"

#include <dlfcn.h>

#include <cstdlib>

#include "support/check.h"

namespace weft {

SharedLibrary::SharedLibrary(const std::vector<std::string>& files, const char* remedy,
                             const std::string& folder) {
  std::string first_failure;
  for (const std::string& prefix : {std::string(), folder}) {
    for (const std::string& file : files) {
      file_ = prefix + file;
      handle_ = dlopen(file_.c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) return;
      if (first_failure.empty()) first_failure = dlerror();
    }
  }
  WEFT_FAIL("cannot open {}. {}", first_failure, remedy);
}

void SharedLibrary::make_global() {
  dlopen(file_.c_str(), RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
  handle_ = RTLD_DEFAULT;
}

void* SharedLibrary::find(const char* name) const {
  void* symbol = dlsym(handle_, name);
  WEFT_CHECK(symbol != nullptr, "{} has no {}. weft needs a newer version of it.", file_, name);
  return symbol;
}

std::string cuda_library_folder() {
  const char* home = std::getenv("CUDA_HOME");
  return fmt::format("{}/lib64/", home != nullptr && *home == '/' ? home : "/usr/local/cuda");
}

}  // namespace weft
