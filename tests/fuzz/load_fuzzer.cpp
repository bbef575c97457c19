// libFuzzer's target for the parsers of files. scripts/fuzz builds and runs it.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "weft/serialize.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const int file = memfd_create("input", 0);
  // libhdf5 does the parsing of its own format.
  if (std::string_view(reinterpret_cast<const char*>(data), size).find("\x89HDF") !=
      std::string_view::npos)
    return -1;
  if (ftruncate(file, 0) != 0 || pwrite(file, data, size, 0) != static_cast<ssize_t>(size))
    std::abort();
  try {
    for (const auto& [name, tensor] : weft::load("/proc/self/fd/" + std::to_string(file)).tensors) {
      if (tensor.numel() > 0 && tensor.is_evaluated())
        tensor.as_strided({}, {}, tensor.storage_offset()).item();
    }
  } catch (const weft::Error&) {
    return 0;
  }
  return 0;
}
