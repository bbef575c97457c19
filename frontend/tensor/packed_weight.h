// A *packed* weight is a matrix of floats that is held as quantised parts (ir/graph/dequantize.h).
// Its storage's value is their pending `dequantize`, which each reader computes for itself, so
// every op takes one. A write gives the storage another value, and the tensor is then an ordinary
// one.
#pragma once
#include "frontend/tensor/tensor_impl.h"

namespace weft {

struct PackedWeight {
  /// The parts may have more of each, which are zeros.
  int64_t rows = 0, columns = 0;
  std::vector<Tensor> parts;
  /// Whether a product may round its other operand to integers.
  bool rounds_input = false;
  /// The storage's value, which only the host's own reads compute.
  NodeRef shown;

  int bits() const;
  /// All that the parts hold, in float32.
  Variable dequantized() const;
  /// Just the matrix. Each call records it anew, so that no reader finds it worth storing.
  Variable elements(ScalarType dtype) const;
  /// Whether it is int8 with one scale for each row, as `_int_mm` can take it.
  bool is_scaled_by_row() const;
};

/// Computes the parts, and throws unless they fit one another and the sizes.
Tensor make_packed(PackedWeight weight, ScalarType dtype);

/// The same view of a new tensor, whose parts are on `device`. They are shared if they are there
/// now.
Tensor repacked(const Tensor& tensor, Device device, ScalarType dtype);

/// The tensor itself or, if it is packed, an ordinary copy, whose floats go when that does.
Tensor unpacked(const Tensor& tensor);

}  // namespace weft
