// A graph of ATen's ops, in the JSON that `torch.export` writes. Running it records weft's ops, as
// a program of the user's would.
#pragma once
#include <nlohmann/json_fwd.hpp>
#include <set>

#include "frontend/programs/import/aten_table.h"

namespace weft::aten {

/// Throws for one that weft lacks.
ScalarType dtype_numbered(int64_t number);

class AtenGraph {
 public:
  /// It adds the ops that weft lacks to `unknown`, and can then not be run. Wrong JSON throws the
  /// JSON library's errors.
  AtenGraph(const nlohmann::json& graph, std::set<std::string>& unknown, int depth = 0);

  /// With a `device`, that stands for every device that the graph names.
  Values run(Values inputs, std::optional<Device> device = {}) const;
  /// The inputs that are a linear layer's weight, decomposed or not, or an embedding's.
  std::vector<size_t> layer_weights() const;

 private:
  /// A constant, perhaps with values from slots in place of it or of some of its items.
  struct Argument {
    static constexpr size_t kWhole = SIZE_MAX;
    OpValue value;
    std::vector<std::pair<size_t, size_t>> patches;  ///< An item's place, and a slot.

    OpValue in(const Values& slots, std::optional<Device> device) const;
  };
  struct Node {
    std::string target;
    BoundOp op;  ///< Null for control flow.
    std::vector<Argument> positional;
    std::vector<std::pair<std::string, Argument>> keywords;
    std::vector<AtenGraph> graphs;
    std::vector<size_t> results;
    /// The slots that nothing reads afterwards. A value that was kept might get stored.
    std::vector<size_t> last_reads;
  };
  class Reader;

  static Values run_control_flow(const Node& node, const Values& given,
                                 std::optional<Device> device);

  std::vector<size_t> inputs_;
  std::vector<Node> nodes_;
  std::vector<Argument> outputs_;
  size_t slot_count_ = 0;
};

}  // namespace weft::aten
