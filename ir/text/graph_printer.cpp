#include <algorithm>

#include "ir/text/graph_text.h"
#include "ir/text/text_reader.h"
#include "support/check.h"

namespace weft {
namespace {

// The order of dims that makes `window` out of `source`, if it is such a permutation.
std::optional<std::vector<int>> as_permutation(const Window& window, const Shape& source) {
  if (window.sizes.size() != source.size()) return std::nullopt;
  const Window whole = Window::dense(source);
  std::vector<int> order;
  for (size_t dim = 0; dim < source.size(); ++dim) {
    const Window wanted{{window.sizes[dim]}, {window.strides[dim]}, window.offset};
    for (int from = 0; from < std::ssize(source) && order.size() == dim; ++from) {
      if (std::ranges::count(order, from) == 0 &&
          identical(wanted, Window{{source[from]}, {whole.strides[from]}, 0})) {
        order.push_back(from);
      }
    }
    if (order.size() == dim) return std::nullopt;
  }
  return order;
}

bool is_expansion(const Window& window, const Shape& source) {
  if (window.sizes.size() < source.size()) return false;
  const auto fits = [](const Size& from, const Size& to) {
    return from.is(1) || identical(from, to);
  };
  return std::equal(source.rbegin(), source.rend(), window.sizes.rbegin(), fits) &&
         identical(window, Window::expanded(source, window.sizes));
}

// A view is printed under the most telling name that means exactly its window.
std::string view_text(const Window& window, NodeId operand, const Shape& source) {
  if (window.is_reshape_of(source)) return fmt::format("reshape %{}, {}", operand, window.sizes);
  if (const auto order = as_permutation(window, source)) {
    return fmt::format("permute %{}, [{}]", operand, fmt::join(*order, ", "));
  }
  if (is_expansion(window, source)) return fmt::format("expand %{}, {}", operand, window.sizes);
  return fmt::format("view %{}, {}, {}, {}", operand, window.sizes, window.strides, window.offset);
}

std::string attributes_text(const Node& node) {
  if (chooses_dtype(node.op)) return fmt::format(", {}", ir_name(node.type.dtype));
  if (op_def(node.op).shape == ShapeRule::kStated) return fmt::format(", {}", node.type.shape);
  switch (attribute_of(node.op)) {
    case AttributeKind::kAxes: break;
    case AttributeKind::kWindow:
      return fmt::format(", {}, {}", node.window.strides, node.window.offset);
    case AttributeKind::kConvDims: return fmt::format(", {}", node.conv_dims);
    case AttributeKind::kOptions: return to_string(node.options);
    case AttributeKind::kResultNumber: return fmt::format(", {}", node.result.value);
    default: return "";
  }
  std::vector<int64_t> dims;
  for (int dim = 0; dim < kMaxAxes; ++dim) {
    if (has_axis(node.axes, dim)) dims.push_back(dim);
  }
  return fmt::format(", {}", IntArrayRef(dims));
}

std::string source_text(const Node& node) {
  std::string text = fmt::format("{} {}", node.op, node.type);
  if (attribute_of(node.op) == AttributeKind::kLiteral) {
    text += ", " + literal_text(node.literal, node.type.dtype);
  }
  if (node.steady) return text + ", steady";
  return node.donated ? text + ", donated" : text;
}

std::string origin_text(const Origin* origin) {
  if (origin == nullptr) return "";
  std::string text;
  const auto add = [&](const char* key, const std::string& value) {
    if (!value.empty()) text += fmt::format(" {} \"{}\"", key, escaped(value));
  };
  add("name", origin->name);
  add("op", origin->op);
  add("scope", origin->scope);
  add("file", origin->file);
  if (origin->line > 0) text += fmt::format(" line {}", origin->line);
  if (origin->is_gradient) text += " gradient";
  return text.empty() ? text : " @" + text;
}

}  // namespace

std::string names_text(const std::vector<NodeId>& ids) {
  return comma_separated(ids, [](NodeId id) { return fmt::format("%{}", id); });
}

std::string node_text(const Graph& graph, NodeId id) {
  return bare_node_text(graph, id) + origin_text(graph[id].provenance.origin);
}

std::string bare_node_text(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (kind_of(node.op) == OpKind::kSource) return fmt::format("%{} = {}", id, source_text(node));
  // The verifier prints malformed graphs too, so the operand may not exist.
  const bool is_view = node.op == Op::kView && node.operands.size() == 1 && node.operands[0] >= 0 &&
                       node.operands[0] < id;
  const std::string body =
      is_view ? view_text(node.window, node.operands[0], graph[node.operands[0]].type.shape)
              : fmt::format("{} {}{}", node.op, names_text(node.operands), attributes_text(node));
  return fmt::format("%{} = {} : {}", id, body, node.type);
}

std::string to_string(const Graph& graph) {
  std::string text =
      fmt::format("version {}\n", kTextVersion) + symbol_declarations_text(*graph.symbols);
  for (NodeId id = 0; id < graph.size(); ++id) text += node_text(graph, id) + "\n";
  return text + (graph.outputs.empty() ? "return" : "return ") + names_text(graph.outputs) + "\n";
}

}  // namespace weft
