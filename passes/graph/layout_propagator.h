#pragma once
#include <set>

#include "ir/graph/builder.h"

namespace weft {

/// Keeps images in the order that a convolution left them, usually with the channels last, through
/// the ops that follow. It moves the permutation past each of those:
///
///     relu(permute(y) + expand(bias))  ->  permute(relu(y + expand(bias)))
///
/// The next convolution's own permutation then cancels it, so a network transposes only at its
/// ends. Values have no strides, so this is all that choosing a layout takes.
class LayoutPropagator {
 public:
  explicit LayoutPropagator(GraphBuilder& builder) : builder_(builder) {}

  /// Starts from a view, whose source is the order to keep.
  Value adopt(Value view);
  /// Like the builder's `add`.
  Value add(Node node);

 private:
  Value show(Value memory, const Window& window);
  bool leads(NodeId id) const;
  bool shows_input_with_channels_last(const Node& view) const;
  Value add_view(Node node);
  Value add_permuted(Node node, const std::vector<int>& order);
  Value add_update(Node node);

  GraphBuilder& builder_;
  std::set<NodeId> reordered_;  // Views that show such memory in another order.
};

/// An output whose memory has its dims in another order, and the window that shows it.
struct PermutedOutput {
  size_t place;
  Window window;
};

/// Drops the last permutation of those of some outputs that have one. So what is saved for a
/// backward pass keeps its layout, even where that pass is another graph. Takes an optimised graph.
std::vector<PermutedOutput> leave_permuted(Graph& graph, std::span<const size_t> places);

}  // namespace weft
