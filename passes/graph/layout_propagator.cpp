#include "passes/graph/layout_propagator.h"
#include "passes/graph/remove_dead_code.h"

#include <algorithm>
#include <numeric>

namespace weft {
namespace {

// The dims from the widest stride to the narrowest. Those that do not move come first.
std::vector<int> order_of(const Window& window) {
  std::vector<int> order(window.sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int dim) {
    const bool moves = !window.sizes[dim].is(1) && !window.strides[dim].is(0);
    return moves ? std::abs(window.strides[dim].hint()) : INT64_MAX;
  });
  return order;
}

bool is_in_order(const Window& window) {
  std::vector<int> order = order_of(window);
  std::erase_if(order,
                [&](int dim) { return window.sizes[dim].is(1) || window.strides[dim].is(0); });
  return std::ranges::is_sorted(order);
}

std::vector<int> inverse(const std::vector<int>& order) {
  std::vector<int> places(order.size());
  for (int k = 0; k < std::ssize(order); ++k) places[order[k]] = k;
  return places;
}

Window rearranged(const Window& window, const std::vector<int>& order) {
  Window result{{}, {}, window.offset};
  for (const int dim : order) {
    result.sizes.push_back(window.sizes[dim]);
    result.strides.push_back(window.strides[dim]);
  }
  return result;
}

bool is_permutation(const Window& window, const Type& source) {
  return rearranged(window, order_of(window)).is_reshape_of(source.shape);
}

// Whether permuting the operands and the axes permutes the result. A product has an order to keep.
bool commutes_with_permuting(Op op) {
  return kind_of(op) == OpKind::kElementwise || op == Op::kSigmoid ||
         (attribute_of(op) == AttributeKind::kAxes && op != Op::kProd);
}

}  // namespace

Value LayoutPropagator::adopt(Value view) {
  if (builder_[view.id].op == Op::kView && !is_in_order(builder_[view.id].window))
    reordered_.insert(view.id);
  return view;
}

Value LayoutPropagator::show(Value memory, const Window& window) {
  return adopt(view(memory, window));
}

// A broadcast says nothing of the order of the dims that it adds.
bool LayoutPropagator::leads(NodeId id) const {
  if (!reordered_.contains(id)) return false;
  const Window& window = builder_[id].window;
  for (size_t dim = 0; dim < window.sizes.size(); ++dim) {
    if (window.strides[dim].is(0) && !window.sizes[dim].is(1)) return false;
  }
  return window.sizes.size() <= kMaxAxes && element_count(window.sizes).hint() > 0;
}

Value LayoutPropagator::add(Node node) {
  if (node.op == Op::kView) return add_view(std::move(node));
  if (node.op == Op::kUpdate) return add_update(std::move(node));
  const auto leader = std::ranges::find_if(node.operands, [&](NodeId id) { return leads(id); });
  if (leader == node.operands.end()) return builder_.add(std::move(node));
  if (node.op == Op::kContiguous) return builder_.value(*leader);
  if (!commutes_with_permuting(node.op)) return builder_.add(std::move(node));
  const std::vector<int> order = order_of(builder_[*leader].window);
  return add_permuted(std::move(node), order);
}

// The user may have asked for that layout, or an earlier graph may have left it.
bool LayoutPropagator::shows_input_with_channels_last(const Node& view) const {
  const Node& source = builder_[view.operands[0]];
  const std::vector<int> order = order_of(view.window);
  return source.op == Op::kInput && order.size() > 2 &&
         (order.back() == 1 || (order.back() == 2 && order.size() > 3)) &&
         is_permutation(view.window, source.type);
}

Value LayoutPropagator::add_view(Node node) {
  if (shows_input_with_channels_last(node)) return adopt(builder_.add(std::move(node)));
  if (!reordered_.contains(node.operands[0]) || node.element_count().hint() == 0)
    return builder_.add(std::move(node));
  const Node& inner = builder_[node.operands[0]];
  const std::optional<Window> window = node.window.through(inner.window);
  return window ? show(builder_.value(inner.operands[0]), *window) : builder_.add(std::move(node));
}

Value LayoutPropagator::add_permuted(Node node, const std::vector<int>& order) {
  Axes axes = 0;
  for (int k = 0; k < std::ssize(order); ++k)
    axes |= has_axis(node.axes, order[k]) ? axis_bit(k) : 0;
  node.axes = axes;
  for (NodeId& operand : node.operands) operand = permute(builder_.value(operand), order).id;
  return adopt(permute(builder_.add(std::move(node)), inverse(order)));
}

// The target is either in such an order already, or is a constant, as around padding, and takes
// that of the new elements.
Value LayoutPropagator::add_update(Node node) {
  const Node target = builder_[node.operands[0]];
  const Value elements = builder_.value(node.operands[1]);
  Value memory;
  Window shown;
  if (leads(node.operands[0]) && element_count(node.window.sizes).hint() > 0 &&
      is_permutation(target.window, builder_.type_of(target.operands[0]))) {
    memory = builder_.value(target.operands[0]);
    shown = target.window;
  } else if ((target.op == Op::kConstant || target.op == Op::kScalar) && leads(elements.id) &&
             target.type.shape.size() == node.window.sizes.size()) {
    const std::vector<int> order = order_of(builder_[elements.id].window);
    memory = permute(builder_.value(node.operands[0]), order);
    shown = Window::permuted(memory.shape(), inverse(order));
  }
  const std::optional<Window> places = memory ? node.window.through(shown) : std::nullopt;
  if (!places) return builder_.add(std::move(node));
  const std::vector<int> order = order_of(*places);
  return show(update(memory, permute(elements, order), rearranged(*places, order)), shown);
}

std::vector<PermutedOutput> leave_permuted(Graph& graph, std::span<const size_t> places) {
  std::vector<PermutedOutput> permuted;
  std::set<NodeId> taken(graph.outputs.begin(), graph.outputs.end());
  for (const size_t place : places) {
    const Node& node = graph[graph.outputs[place]];
    if (node.op != Op::kView || is_in_order(node.window)) continue;
    const Node& source = graph[node.operands[0]];
    if (kind_of(source.op) == OpKind::kSource || !is_permutation(node.window, source.type) ||
        !taken.insert(node.operands[0]).second) {
      continue;
    }
    permuted.push_back({place, node.window});
    graph.outputs[place] = node.operands[0];
  }
  if (!permuted.empty()) graph = remove_dead_code(graph);
  return permuted;
}

}  // namespace weft
