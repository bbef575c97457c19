// libFuzzer's target for the reader of .pt2 archives. scripts/fuzz builds and runs it.
#include "tests/fuzz/input_file.h"
#include "weft/weft.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    // The input is that of tests/fuzz/sample_program.py.
    weft::load_program(file_with(data, size))(weft::ones({3, 4}));
  } catch (const weft::Error&) {
    return 0;
  }
  return 0;
}
