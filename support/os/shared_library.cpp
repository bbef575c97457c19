#include "support/os/shared_library.h"

#include <dlfcn.h>

#include <filesystem>

#include "support/check.h"

namespace weft {

SharedLibrary::SharedLibrary(const std::vector<std::string>& files, const char* remedy,
                             const std::vector<std::string>& folders) {
  std::string first_failure;
  for (size_t k = 0; k <= folders.size(); ++k) {
    for (const std::string& file : files) {
      file_ = k == 0 ? file : folders[k - 1] + "/" + file;
      handle_ = dlopen(file_.c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) return;
      if (first_failure.empty()) first_failure = dlerror();
    }
  }
  WEFT_FAIL("cannot open {}. {}", first_failure, remedy);
}

void SharedLibrary::open_neighbour(const std::string& file) const {
  dlopen(std::filesystem::path(file_).replace_filename(file).c_str(), RTLD_NOW | RTLD_LOCAL);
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

}  // namespace weft
