// libFuzzer's target for the parsers of files. scripts/fuzz builds and runs it.
#include "tests/fuzz/input_file.h"
#include "weft/serialize.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // libhdf5 does the parsing of its own format.
  if (std::string_view(reinterpret_cast<const char*>(data), size).find("\x89HDF") !=
      std::string_view::npos)
    return -1;
  try {
    for (const auto& [name, tensor] : weft::load(file_with(data, size)).tensors) {
      if (tensor.numel() > 0 && tensor.is_evaluated())
        tensor.as_strided({}, {}, tensor.storage_offset()).item();
    }
  } catch (const weft::Error&) {
    return 0;
  }
  return 0;
}
