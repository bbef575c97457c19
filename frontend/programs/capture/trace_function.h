#pragma once
#include "ir/graph/graph.h"
#include "ir/program/manifest.h"
#include "weft/tensor.h"

namespace weft {

using Traceable = std::function<std::vector<Tensor>(TensorList)>;

/// One call of a function, as a graph of constant sizes. Its inputs and outputs are in the order
/// that `Manifest` gives.
struct TracedCall {
  Graph graph;
  Device device;
  std::vector<ScalarType> output_dtypes;
  /// Each is all of a storage, in the dtype that it is stored in.
  std::vector<Tensor> state;
  std::vector<size_t> written;
};

/// Calls the function on stand-ins for the inputs at those values of the symbols, and then undoes
/// its writes.
TracedCall trace_function(const Traceable& function, const Interface& interface,
                          std::span<const int64_t> symbols, Device device);

}  // namespace weft
