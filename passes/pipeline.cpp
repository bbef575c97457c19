#include "passes/pipeline.h"

#include <array>
#include <atomic>

#include "passes/cuda/call_cudnn.h"
#include "passes/cuda/narrow_products.h"
#include "passes/cuda/prepare_for_cuda.h"
#include "passes/cuda/share_launches.h"
#include "passes/cuda/split_scans.h"
#include "passes/fusion/lower.h"
#include "passes/graph/decompose.h"
#include "passes/graph/decompose_routines.h"
#include "passes/graph/fuse_unpacking.h"
#include "passes/graph/lower_byte_matmuls.h"
#include "passes/graph/lower_convolutions.h"
#include "passes/graph/merge_duplicates.h"
#include "passes/graph/pack_weights.h"
#include "passes/graph/pin_weight_sizes.h"
#include "passes/graph/remove_copies.h"
#include "passes/graph/round_inputs.h"
#include "passes/graph/separate_outputs.h"
#include "passes/graph/simplify.h"
#include "passes/graph/unroll_reductions.h"
#include "passes/graph/widen_halves.h"
#include "passes/graph/write_pieces.h"
#include "passes/program/chain_steps.h"
#include "passes/program/plan_memory.h"
#include "support/check.h"

namespace weft {
namespace {

constexpr std::array kGraphPasses{
    GraphPass{"decompose_small_routines", decompose_small_routines, kCPU},
    GraphPass{"decompose_routines", decompose_routines, kCUDA},
    GraphPass{"pin_weight_sizes", pin_weight_sizes},
    GraphPass{"round_inputs", round_inputs, kCPU},
    GraphPass{"lower_dequantize", lower_dequantize},
    GraphPass{"call_cudnn", call_cudnn, kCUDA},
    GraphPass{"widen_halves", widen_halves},
    GraphPass{"split_scans", split_scans, kCUDA},
    GraphPass{"select_pieces", select_pieces},
    GraphPass{"fuse_unpacking", fuse_unpacking, kCPU},
    GraphPass{"lower_byte_matmuls", lower_byte_matmuls, kCPU},
    GraphPass{"lower_convolutions", lower_convolutions, kCPU},
    GraphPass{"spell_out_patches", lower_convolutions_to_views, kCUDA},
    GraphPass{"decompose", decompose},
    GraphPass{"narrow_products", narrow_products, kCUDA},
    GraphPass{"remove_copies", remove_copies},
    GraphPass{"simplify", simplify},
    GraphPass{"pack_weights", pack_weights, kCPU},
    GraphPass{"unroll_reductions", unroll_reductions, kCPU},
    GraphPass{"write_pieces", write_pieces},
    GraphPass{"simplify", simplify},
    GraphPass{"merge_duplicates", merge_duplicates},
    GraphPass{"separate_outputs", separate_outputs},
    GraphPass{"copy_strided_operands", copy_strided_operands, kCUDA},
    GraphPass{"settle_scatters", settle_scatters, kCUDA},
};

std::atomic<bool> verifying{false};

template <typename Ir>
Ir verified(std::string_view pass, Ir ir) {
  try {
    if (verifying) verify(ir);
  } catch (const InternalError& error) {
    throw InternalError(fmt::format("after {}: {}", pass, error.what()));
  }
  return ir;
}

}  // namespace

std::vector<GraphPass> graph_passes(Platform platform) {
  std::vector passes(kGraphPasses.begin(), kGraphPasses.end());
  std::erase_if(passes, [&](const GraphPass& pass) {
    return pass.only_for.value_or(platform.device) != platform.device ||
           (pass.run == call_cudnn && !platform.has_cudnn);
  });
  return passes;
}

Graph optimize(Graph graph, Platform platform) {
  graph = verified("recording", std::move(graph));
  for (const GraphPass& pass : graph_passes(platform)) graph = verified(pass.name, pass.run(graph));
  return graph;
}

Program build_program(Graph graph, Platform platform) {
  return build_program(fuse(optimize(std::move(graph), platform)), platform.device);
}

Program build_program(const FusedGraph& fused, DeviceType device) {
  Program program = verified("lower", lower(fused));
  program = device == kCPU ? verified("chain_steps", chain_steps(std::move(program)))
                           : verified("share_launches", share_launches(std::move(program)));
  return verified("plan_memory", plan_memory(std::move(program)));
}

void set_verify_passes(bool enabled) { verifying = enabled; }

bool verify_passes() { return verifying; }

}  // namespace weft
