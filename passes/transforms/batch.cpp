#include "passes/transforms/batch.h"

#include <algorithm>
#include <numeric>

#include "ir/routines/attention.h"
#include "support/check.h"

namespace weft {
namespace {

Shape after(const Size& first, Shape rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

Shape without_first(const Shape& shape) { return {shape.begin() + 1, shape.end()}; }

Value repeated(Value x, const Size& count) {
  const Window whole = Window::dense(x.shape());
  return view(x, {after(count, whole.sizes), after(0, whole.strides), 0});
}

// The examples go end to end along one of their own dims: [B, a, b] becomes [a, B * b] for dim 1.
Value fold(Value x, int dim) {
  Shape shape = without_first(x.shape());
  shape[dim] = x.shape()[0] * shape[dim];
  std::vector<int> order(dim + 1, 0);
  std::iota(order.begin(), order.end() - 1, 1);
  return reshape(permute(x, order), shape);
}

class Rule {
 public:
  Rule(const Node& node, std::span<const MaybeBatched> operands, Size count)
      : node_(node), operands_(operands), count_(std::move(count)) {}

  Value apply() const {
    if (kind_of(node_.op) == OpKind::kRoutine) return routine();
    switch (node_.op) {
      case Op::kGather: return is_batched(0) ? on_leading_dim() : folded({kNone, dim()}, dim());
      case Op::kChecked: return checked();
      case Op::kConv:
      case Op::kConvInput:
      case Op::kConvWeight: return convolution();
      case Op::kDequantize: return one_by_one();
      default: return on_leading_dim();
    }
  }

 private:
  static constexpr int kNone = -1;

  int dim() const { return node_.dim(); }
  bool is_batched(size_t k) const { return operands_[k].is_batched; }
  Value given(size_t k) const { return operands_[k].value; }
  Value batched(size_t k) const { return is_batched(k) ? given(k) : repeated(given(k), count_); }
  Shape example_shape(size_t k) const {
    return is_batched(k) ? without_first(given(k).shape()) : given(k).shape();
  }

  static Value on(Node node, const std::vector<Value>& operands) {
    node.operands.clear();
    for (const Value operand : operands) node.operands.push_back(operand.id);
    return operands[0].builder->add(std::move(node));
  }

  std::vector<Value> all_batched() const {
    std::vector<Value> operands(operands_.size());
    for (size_t k = 0; k < operands.size(); ++k) operands[k] = batched(k);
    return operands;
  }

  // Most ops treat the batch as one more dim that they leave alone.
  Value on_leading_dim() const {
    Node node = node_;
    WEFT_CHECK(!has_axis(node.axes, kMaxAxes - 1), "vmap: the limit is {} dims", kMaxAxes);
    node.axes <<= 1;
    node.type.shape = after(count_, node.type.shape);
    if (attribute_of(node.op) == AttributeKind::kWindow) {
      node.window = {after(count_, node.window.sizes),
                     after(element_count(example_shape(0)), node.window.strides),
                     node.window.offset};
    }
    return on(std::move(node), all_batched());
  }

  // The inverse of `fold`, for a result that has `length` entries of each example along the dim.
  Value unfold(Value x, int dim, const Size& length) const {
    Shape shape = x.shape();
    shape[dim] = length;
    shape.insert(shape.begin() + dim, count_);
    std::vector<int> order(dim + 1, dim);
    std::iota(order.begin() + 1, order.end(), 0);
    return permute(reshape(x, shape), order);
  }

  // The op as it is, with the batch folded into a dim of each operand that is batched.
  Value folded(std::array<int, 2> dims, int result_dim) const {
    const auto operand = [&](size_t k) {
      return is_batched(k) ? fold(given(k), dims[k]) : given(k);
    };
    return unfold(on(node_, {operand(0), operand(1)}), result_dim, node_.type.shape[result_dim]);
  }

  // The examples are more rows. For the second operand that takes the transposed product.
  Value matmul() const {
    if (is_batched(0) && is_batched(1)) return on_leading_dim();
    const int rows = static_cast<int>(node_.type.shape.size()) - 2;
    if (is_batched(0)) return folded({rows, kNone}, rows);
    const Value product = on(node_, {fold(transpose(given(1)), rows), transpose(given(0))});
    return transpose(unfold(product, rows, node_.type.shape.back()));
  }

  // Images have the dims NGC, filters GOC and responses NGO. The batch goes into the one that just
  // the batched operands and the result have: more images, more filters, or more groups.
  Value convolution() const {
    using Letters = std::array<std::string_view, 3>;
    const auto [first, second, result] = [&]() -> Letters {
      if (node_.op == Op::kConv) return {"NGC", "GOC", "NGO"};
      if (node_.op == Op::kConvInput) return {"NGO", "GOC", "NGC"};
      return {"NGC", "NGO", "GOC"};
    }();
    const auto place = [](std::string_view dims, char letter) {
      return dims.find(letter) == std::string_view::npos ? kNone
                                                         : static_cast<int>(dims.find(letter));
    };
    int dim = 0;
    while ((place(first, result[dim]) != kNone) != is_batched(0) ||
           (place(second, result[dim]) != kNone) != is_batched(1))
      ++dim;
    return folded({place(first, result[dim]), place(second, result[dim])}, dim);
  }

  // One bad example fails them all.
  Value checked() const {
    Value witness = given(1);
    if (is_batched(1) && count_.is(0)) return batched(0);
    if (is_batched(1))
      witness = reshape(weft::apply(Op::kAmax, {witness}, axis_bit(0)), example_shape(1));
    return on(node_, {batched(0), witness});
  }

  Value attention() const {
    WEFT_CHECK(!is_batched(attention::kScale), "vmap: attention has one scale for all examples");
    std::vector<Value> operands = all_batched();
    operands[attention::kScale] = given(attention::kScale);
    if (example_shape(attention::kBias).size() == 1)
      operands[attention::kBias] = operands[0].builder->constant({node_.type.dtype, {0}}, 0);
    return on(node_, operands);
  }

  Value routine() const {
    switch (node_.op) {
      case Op::kMatmul: return matmul();
      case Op::kAttention:
      case Op::kAttentionGradient: return attention();
      case Op::kByteMatmul:
      case Op::kBlockMatmul:
      case Op::kLibraryConv:
      case Op::kLibraryConvInput:
      case Op::kLibraryConvWeight:
      case Op::kDepthwise:
      case Op::kWinograd:
      case Op::kWinogradWeight: return one_by_one();
      default: return on_leading_dim();
    }
  }

  // For the ops on packed forms, which have no dim to spare.
  Value one_by_one() const {
    std::vector<Value> results;
    for (int64_t example = 0; example < count_.hint(); ++example) {
      std::vector<Value> operands(operands_.size());
      for (size_t k = 0; k < operands.size(); ++k) {
        Window own = Window::dense(example_shape(k));
        if (is_batched(k)) own.offset = element_count(own.sizes) * example;
        operands[k] = view(given(k), own);
      }
      results.push_back(reshape(on(node_, operands), after(1, node_.type.shape)));
    }
    WEFT_CHECK(!results.empty(), "vmap: {} needs at least one example", node_.op);
    return weft::apply(Op::kCat, results, axis_bit(0));
  }

  const Node& node_;
  std::span<const MaybeBatched> operands_;
  Size count_;
};

}  // namespace

Value batch_node(const Node& node, std::span<const MaybeBatched> operands, const Size& count) {
  return Rule(node, operands, count).apply();
}

Graph batch(const Graph& graph, const std::vector<bool>& batched, const Size& count) {
  GraphBuilder builder(graph.symbols);
  std::vector<MaybeBatched> values;
  size_t inputs = 0;
  for (Node node : graph.nodes) {
    builder.set_provenance({.origin = node.provenance.origin});
    node.provenance = {};
    std::vector<MaybeBatched> operands;
    for (NodeId& operand : node.operands) {
      operands.push_back(values[operand]);
      operand = operands.back().value.id;
    }
    if (std::ranges::any_of(operands, &MaybeBatched::is_batched)) {
      values.push_back({batch_node(node, operands, count), true});
      continue;
    }
    const bool is_batched = node.op == Op::kInput && batched.at(inputs++);
    if (is_batched) node.type.shape = after(count, node.type.shape);
    values.push_back({builder.add(std::move(node)), is_batched});
  }
  std::vector<NodeId> outputs = graph.outputs;
  for (NodeId& output : outputs) {
    const auto [value, is_batched] = values[output];
    output = (is_batched ? value : repeated(value, count)).id;
  }
  return builder.finish(std::move(outputs));
}

}  // namespace weft
