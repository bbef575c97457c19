#include "frontend/io/hdf5_library.h"

#include "support/check.h"

namespace weft::io::hdf5 {
namespace {

// Debian's name and the library's own, for each release from 2.0 back to 1.10.
const SharedLibrary& shared_library() {
  static const SharedLibrary library = [] {
    std::vector<std::string> files;
    for (const int version : {320, 310, 200, 103}) {
      for (const char* name : {"hdf5_serial", "hdf5"})
        files.push_back(fmt::format("lib{}.so.{}", name, version));
    }
    return SharedLibrary(
        files, "HDF5 files need libhdf5 1.10 or newer; on Debian 12, install libhdf5-103-1.");
  }();
  return library;
}

std::mutex library_lock;

}  // namespace

const Api& api() {
  static const Api bound = [] {
    const SharedLibrary& library = shared_library();
    Api api;
    WEFT_HDF5_FUNCTIONS(WEFT_BIND_FUNCTION)
    unsigned major = 0;
    unsigned minor = 0;
    unsigned patch = 0;
    WEFT_CHECK(api.initialise() >= 0 && api.version(&major, &minor, &patch) >= 0,
               "libhdf5 cannot start");
    const bool is_after_1_10 = major > 1 || minor > 10;
    library.bind(api.visit_links, is_after_1_10 ? "H5Lvisit2" : "H5Lvisit");
    library.bind(api.get_info, is_after_1_10 ? "H5Oget_info3" : "H5Oget_info2");
    return api;
  }();
  return bound;
}

Id builtin(const std::string& name) {
  const Id* variable = nullptr;
  shared_library().bind(variable, (name + "_g").c_str());
  return *variable;
}

int64_t checked(int64_t result) {
  if (result >= 0) return result;
  std::string reason = "libhdf5 gives no reason";
  constexpr int kInnermostLast = 1;
  api().visit_failures(
      kDefault, kInnermostLast,
      [](unsigned, const Failure* failure, void* text) {
        if (failure->description != nullptr)
          *static_cast<std::string*>(text) = failure->description;
        return 0;
      },
      &reason);
  WEFT_FAIL("{}", reason);
}

Access::Access() : lock_(library_lock), api_(api()) {
  api_.get_reporter(kDefault, &reporter_, &reporter_data_);
  api_.set_reporter(kDefault, nullptr, nullptr);
}

}  // namespace weft::io::hdf5
