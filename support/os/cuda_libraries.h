// Where CUDA's libraries may be, besides where the loader looks.
#pragma once
#include <string>
#include <vector>

namespace weft {

/// Those that were added, and then the toolkit's: under `CUDA_HOME`, or `/usr/local/cuda`.
std::vector<std::string> cuda_library_folders();

/// For NVIDIA's Python packages. It has no effect on a library that is open already.
void add_cuda_library_folder(std::string folder);

inline constexpr const char* kInstallCuda =
    "Install the CUDA toolkit, or set CUDA_HOME to its folder.";

}  // namespace weft
