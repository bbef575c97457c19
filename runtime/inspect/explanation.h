// What the compiler makes of a graph, in terms of the nodes that were recorded.
#pragma once
#include "passes/pipeline.h"

namespace weft {

struct Explanation {
  Explanation(Graph graph, DeviceType device);
  Explanation(const Explanation&) = delete;
  Explanation& operator=(const Explanation&) = delete;

  /// A value that a kernel reads from another's memory.
  struct Boundary {
    int from;
    NodeId value;  ///< In the fused graph.
    std::string reason;
  };
  /// One for each fused group.
  struct Part {
    /// The recorded nodes that it computes, or has made needless. Each belongs to one part.
    std::vector<NodeId> recorded;
    std::vector<NodeId> removed_copies;
    std::vector<const Step*> steps;
    std::vector<Boundary> boundaries;
    double bytes = 0, eager_bytes = 0;
    int64_t eager_kernels = 0;
  };

  /// `mul x2, tanh`
  std::string ops_text(const Part& part) const;
  std::vector<const Origin*> origins_of(const Part& part) const;
  /// Lines that describe the part.
  std::vector<std::string> details(const Part& part) const;
  std::string summary() const;

  Graph recorded;
  FusedGraph fused;
  Program program;
  std::vector<Part> parts;
};

std::string to_string(const Explanation& explanation);

}  // namespace weft
