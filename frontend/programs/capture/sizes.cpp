#include "frontend/programs/capture/sizes.h"

#include "ir/graph/builder.h"

namespace weft {
namespace {

// Each comparison adds its guard.
bool stays_within(const Window& window, const Size& count) {
  if (std::ranges::any_of(window.sizes, [](const Size& size) { return size.is(0); })) return true;
  Size first = window.offset;
  Size last = window.offset;
  for (size_t dim = 0; dim < window.sizes.size(); ++dim) {
    Size& end = window.strides[dim] >= 0 ? last : first;
    end = end + (window.sizes[dim] - 1) * window.strides[dim];
  }
  return first >= 0 && last < count;
}

}  // namespace

Shape sizes_in(Node node) {
  Shape all;
  change_sizes(node, [&](const Size& size) { return all.emplace_back(size); });
  return all;
}

Graph with_examples(const Graph& graph, std::vector<int64_t> examples) {
  const auto symbols = std::make_shared<Symbols>(Symbols{std::move(examples)});
  GraphBuilder builder(symbols);
  for (Node node : graph.nodes) {
    change_sizes(node, [&](const Size& size) {
      return size.is_constant() ? size : Size(size.polynomial(), symbols);
    });
    const bool is_valid =
        std::ranges::all_of(node.type.shape,
                            [](const Size& size) { return size.is(0) || size >= 1; }) &&
        (attribute_of(node.op) != AttributeKind::kWindow ||
         stays_within(node.window, builder[node.operands[0]].element_count()));
    WEFT_CHECK(is_valid,
               "at the sizes [{}], a tensor in the program would be empty, or a view would reach "
               "outside one",
               fmt::join(symbols->hints, ", "));
    builder.add(std::move(node));
  }
  return builder.finish(graph.outputs);
}

}  // namespace weft
