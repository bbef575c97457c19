#include "support/os/cuda_libraries.h"

#include "support/environment.h"
#include "support/lock.h"

namespace weft {
namespace {

std::mutex mutex;
auto& added = *new std::vector<std::string>;

}  // namespace

std::vector<std::string> cuda_library_folders() {
  const std::string_view home = environment_variable("CUDA_HOME");
  const Lock lock(mutex);
  std::vector<std::string> folders = added;
  folders.push_back(fmt::format("{}/lib64", home.starts_with('/') ? home : "/usr/local/cuda"));
  return folders;
}

void add_cuda_library_folder(std::string folder) {
  const Lock lock(mutex);
  added.push_back(std::move(folder));
}

}  // namespace weft
