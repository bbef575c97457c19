// The passes in order.
#pragma once
#include <string_view>

#include "ir/program/program.h"
#include "passes/fusion/fuse.h"
#include "weft/device.h"

namespace weft {

struct GraphPass {
  std::string_view name;
  Graph (*run)(const Graph&);
  std::optional<DeviceType> only_for;
};

/// What the graph passes know of where a program will run.
struct Platform {
  Platform(DeviceType device = kCPU, bool has_cudnn = false)
      : device(device), has_cudnn(has_cudnn) {}
  DeviceType device;
  bool has_cudnn;
};

/// The passes that `optimize` runs.
std::vector<GraphPass> graph_passes(Platform platform = {});

/// Graph to graph: everything before fusion.
[[nodiscard]] Graph optimize(Graph graph, Platform platform = {});

/// Graph to loops with their memory planned: all that happens before code generation.
[[nodiscard]] Program build_program(Graph graph, Platform platform = {});

/// The part of that which follows fusion.
[[nodiscard]] Program build_program(const FusedGraph& fused, DeviceType device);

/// Whether the verifier runs after every pass. Tests switch it on.
void set_verify_passes(bool enabled);
bool verify_passes();

}  // namespace weft
