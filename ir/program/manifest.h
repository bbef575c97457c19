// What a whole program takes and gives, which the JIT and the runtime of exported programs both
// check. An exported folder has it as JSON.
#pragma once
#include <span>
#include <string>
#include <vector>

#include "ir/dtype.h"
#include "ir/symbolic/polynomial.h"

namespace weft {

/// Of the manifest, and of the object code and schedules that are stored with it.
inline constexpr int kExportVersion = 1;

struct Interface {
  /// A size that may differ from call to call.
  struct Symbol {
    std::string name;
    int64_t least = 0, most = INT64_MAX, example = 0;
  };
  /// `scale * symbol + shift`, or just `shift`.
  struct Extent {
    int symbol = -1;
    int64_t scale = 1, shift = 0;
  };
  struct Input {
    std::string name;
    ScalarType dtype = kFloat32;
    std::vector<Extent> sizes;

    std::vector<int64_t> sizes_at(std::span<const int64_t> values) const;
  };
  static constexpr int64_t kUnbound = -1;

  void check_count(size_t given) const;
  /// Throws `Error` unless the input fits. It fills in the symbols' `values`, which start out as
  /// `kUnbound`. It allocates nothing.
  void bind(size_t input, ScalarType dtype, std::span<const int64_t> sizes,
            std::span<int64_t> values) const;
  /// `float32 [batch, 3]`
  std::string type_text(const Input& input) const;

  std::vector<Symbol> symbols;
  std::vector<Input> inputs;
};

/// A graph's inputs are the interface's and then the state. Its outputs are the program's, and then
/// the new value of each piece of state that it writes.
struct Manifest {
  struct Output {
    ScalarType dtype = kFloat32;
    std::vector<Polynomial> sizes;
  };
  struct State {
    std::string name;
    int64_t bytes = 0;
  };

  Interface interface;
  std::vector<Output> outputs;
  std::vector<State> state;
  std::vector<size_t> written;
  /// How Python nests the inputs and outputs, as JSON. It may be empty.
  std::string structure;
  /// Of an exported program: what its C names start with, and what it was compiled for.
  std::string name, processor;
};

std::string to_json_text(const Manifest& manifest);
/// Throws `Error` if it is damaged, or of a later version.
Manifest manifest_from(std::string_view text);

}  // namespace weft
