// What a `TensorProgram` is inside: a graph of ATen's ops (import/), or of weft's primitives
// (capture/).
#pragma once
#include <set>

#include "ir/program/manifest.h"
#include "weft/program.h"

namespace weft::detail {

struct ProgramBody {
  virtual ~ProgramBody() = default;
  /// The inputs have been checked, and gave the symbols these values.
  virtual std::vector<Tensor> run(TensorList inputs, std::span<const int64_t> symbols) const = 0;
  /// Those of its linear and embedding layers.
  virtual std::vector<Tensor> layer_weights() const {
    WEFT_FAIL("quantize: a captured program no longer has layers. Quantise before capturing.");
  }

  Interface interface;
  /// As in `Manifest`.
  std::string structure;
  /// Every tensor that it holds...
  TensorMap state;
  /// ...which of those are parameters, and which `state_dict` leaves out.
  std::set<std::string> parameters, unlisted;
  Device device = kCPU;
};

}  // namespace weft::detail
