#pragma once
#include "frontend/programs/program_body.h"
#include "ir/graph/graph.h"

namespace weft {

/// A program that is a graph of weft's primitives, laid out as `Manifest` says. A run records its
/// nodes again.
struct Captured final : detail::ProgramBody {
  std::vector<Tensor> run(TensorList inputs, std::span<const int64_t> symbols) const override;
  Manifest manifest() const;

  /// It has the guards of `with_examples`.
  Graph graph;
  std::vector<ScalarType> output_dtypes;
  std::vector<size_t> written;
};

/// A copy of the program's own body, or else a capture of its call.
std::shared_ptr<Captured> as_captured(const TensorProgram& program);

}  // namespace weft
