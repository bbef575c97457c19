#include "passes/cuda/call_cudnn.h"

#include <algorithm>

#include "ir/graph/builder.h"
#include "ir/routines/routine.h"
#include "passes/graph/channels_last.h"

namespace weft {
namespace {

bool suits(const ConvDim& dim) {
  const Size reach = dim.dilation * (dim.taps - 1) + 1;
  const Size travel = dim.size + 2 * dim.padding - reach;
  return dim.padding >= 0 && dim.padding < reach && (dim.count - 1) * dim.stride <= travel &&
         travel < dim.count * dim.stride && dim.stride * dim.dilation <= INT32_MAX;
}

bool suits(const GraphBuilder& builder, const Node& node) {
  const std::array types{builder.type_of(node.operands[0]), builder.type_of(node.operands[1]),
                         node.type};
  const auto fits = [](const Type& type) {
    return element_count(type.shape) > 0 && element_count(type.shape) <= INT32_MAX;
  };
  const Size& filters = types[node.op == Op::kConvWeight ? 2 : 1].shape[1];
  return isFloatingType(node.type.dtype) && !node.conv_dims.empty() &&
         node.conv_dims.size() <= kMaxImageDims && !filters.is(1) &&
         std::ranges::all_of(types, fits) &&
         std::ranges::all_of(node.conv_dims, [](const ConvDim& dim) { return suits(dim); });
}

}  // namespace

// The library may choose Winograd's or Fourier's transforms.
Graph call_cudnn(const Graph& graph) {
  if (!allows_winograd()) return graph;
  return rewrite(graph, [](GraphBuilder& builder, Node node) {
    for (const auto& [op, routine] : kLibraryConvs) {
      if (node.op == op && suits(builder, node)) node.op = routine;
    }
    return builder.add(std::move(node));
  });
}

}  // namespace weft
