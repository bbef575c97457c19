// Packing the weights of a whole model. It is weft's own addition; see docs/quantisation.md.
#pragma once
#include "weft/nn/module.h"
#include "weft/program.h"

#pragma GCC visibility push(default)
namespace weft {

struct QuantizeOptions {
  /// 8 or 4.
  int64_t bits = 8;
  /// Whether a layer may round its input to integers too, which is faster.
  bool activations = false;
};

/// Each weight becomes its `quantize_weight`, keeps its identity and stops requiring grad. Those
/// that shared memory still do. If it throws, none has changed.
void quantize(TensorList weights, const QuantizeOptions& options = {});
/// Those of its linear and embedding layers.
void quantize(nn::Module& module, const QuantizeOptions& options = {});
void quantize(const TensorProgram& program, const QuantizeOptions& options = {});
void quantize(const ModuleHandle auto& module, const QuantizeOptions& options = {}) {
  quantize(*module, options);
}

}  // namespace weft
#pragma GCC visibility pop
