#include <algorithm>
#include <map>

#include "ir/graph/builder.h"
#include "ir/text/graph_text.h"
#include "ir/text/text_reader.h"
#include "support/check.h"

namespace weft {
namespace {

// As for a tensor, so that a count of bytes fits an int64.
constexpr int64_t kMaxElements = int64_t{1} << 56;
constexpr size_t kMaxTermsOfProduct = 4096;

// Passes multiply the sizes of a shape together.
void check_terms(const Shape& shape) {
  size_t terms = 1;
  for (const Size& size : shape) {
    terms *= size.is_constant() ? 1 : size.polynomial().terms().size();
    WEFT_CHECK(terms <= kMaxTermsOfProduct,
               "the product of these sizes may have more than {} terms", kMaxTermsOfProduct);
  }
}

void check_limits(const Shape& shape) {
  check_terms(shape);
  int64_t count = 1;
  for (const Size& size : shape) {
    WEFT_CHECK(size.hint() >= 0 && size.hint() <= kMaxElements / count,
               "shape {} is negative, or has more than 2^56 elements", shape);
    count *= std::max<int64_t>(size.hint(), 1);
  }
}

std::shared_ptr<Symbols> read_preamble(TextReader& reader) {
  if (reader.accept("version")) {
    const TextReader start = reader;
    if (const int64_t version = reader.integer(); version < 1 || version > kTextVersion)
      start.fail(fmt::format("the text has version {}, but this weft reads only up to {}", version,
                             kTextVersion));
  }
  return reader.symbol_declarations();
}

class GraphParser {
 public:
  GraphParser(std::string_view text, std::string_view file)
      : reader_(text, file), builder_(read_preamble(reader_)) {}

  Graph parse() {
    while (!reader_.accept("return")) definition();
    std::vector<NodeId> outputs;
    if (!reader_.peek().empty()) outputs.push_back(output());
    while (reader_.accept(",")) outputs.push_back(output());
    reader_.expect_end();
    return builder_.finish(std::move(outputs));
  }

 private:
  void definition() {
    const std::string_view name = reader_.peek();
    if (!name.starts_with('%')) {
      const bool is_later_stage = name == "kernel" || name == "buffer" || name == "guard";
      reader_.fail(
          fmt::format("expected '%name' or 'return' but found {}{}", reader_.found(),
                      is_later_stage ? ". Only the stages graph and optimized can be read." : ""));
    }
    if (names_.contains(name)) reader_.fail(fmt::format("{} is defined twice", reader_.found()));
    if (names_.size() == kMaxTextNodes)
      reader_.fail(fmt::format("a graph may have at most {} nodes", kMaxTextNodes));
    reader_.next();
    reader_.expect("=");
    const TextReader at_op = reader_;
    const std::string_view op = reader_.peek();
    Node node = op == "reshape" || op == "permute" || op == "expand" ? named_view() : general();
    const bool has_type = reader_.accept(":");
    const TextReader at_type = reader_;
    const Type written = has_type ? type_or_tuple() : Type();
    builder_.set_provenance({.origin = reader_.accept("@") ? origin() : nullptr});
    Value value;
    at_op.blame([&] {
      check_terms(to_numbers(node.conv_dims));
      value = builder_.add(std::move(node));
      check_limits(value.shape());
      for (const Type& part : value.type().parts) check_limits(part.shape);
    });
    if (has_type && to_string(written) != to_string(value.type()))
      at_type.fail(fmt::format("{} has type {}, not the one written", name, value.type()));
    names_[name] = value.id;
  }

  const Origin* origin() {
    Origin origin;
    if (reader_.accept("name")) origin.name = reader_.string();
    if (reader_.accept("op")) origin.op = reader_.string();
    if (reader_.accept("scope")) origin.scope = reader_.string();
    if (reader_.accept("file")) origin.file = reader_.string();
    if (reader_.accept("line")) origin.line = reader_.literal(kInt32).as<int>();
    origin.is_gradient = reader_.accept("gradient");
    return intern(origin);
  }

  Shape sizes() {
    const TextReader start = reader_;
    Shape shape = reader_.shape();
    start.blame([&] { check_limits(shape); });
    return shape;
  }

  Node named_view() {
    const std::string_view name = reader_.next();
    Node node{.op = Op::kView, .operands = {operand()}};
    const Shape& source = builder_.type_of(node.operands[0]).shape;
    reader_.expect(",");
    if (name == "permute") {
      const std::vector<int> order = dims();
      if (order.size() != source.size() ||
          std::ranges::any_of(order, [&](int dim) { return dim >= std::ssize(source); })) {
        reader_.fail(fmt::format("permute: needs each dim of {} once", source));
      }
      node.window = Window::permuted(source, order);
      return node;
    }
    const TextReader start = reader_;
    const Shape sizes = this->sizes();
    const auto grows = [](const Size& from, const Size& to) {
      return from.is(1) || from.hint() == to.hint();
    };
    const bool fits = name == "reshape"
                          ? element_count(sizes).hint() == element_count(source).hint()
                          : sizes.size() >= source.size() &&
                                std::equal(source.rbegin(), source.rend(), sizes.rbegin(), grows);
    if (!fits) start.fail(fmt::format("{}: cannot turn {} into {}", name, source, sizes));
    node.window = name == "reshape" ? Window::dense(sizes) : Window::expanded(source, sizes);
    return node;
  }

  Node general() {
    Node node{.op = reader_.op()};
    if (kind_of(node.op) == OpKind::kSource) {
      source_attributes(node);
      return node;
    }
    node.operands.push_back(operand());
    while (reader_.accept(",")) {
      if (!reader_.peek().starts_with('%')) {
        attributes(node);
        return node;
      }
      node.operands.push_back(operand());
    }
    if (chooses_dtype(node.op) || attribute_of(node.op) == AttributeKind::kWindow ||
        node.op == Op::kResult) {
      reader_.expect(",");
    }
    return node;
  }

  void source_attributes(Node& node) {
    node.type = type();
    if (attribute_of(node.op) == AttributeKind::kLiteral) {
      reader_.expect(",");
      node.literal = reader_.literal(node.type.dtype);
    } else if (node.op == Op::kInput && reader_.accept(",")) {
      node.steady = reader_.accept("steady");
      node.donated = !node.steady;
      if (node.donated) reader_.expect("donated");
    }
  }

  void attributes(Node& node) {
    const AttributeKind kind = attribute_of(node.op);
    if (chooses_dtype(node.op)) {
      node.type.dtype = reader_.dtype();
    } else if (kind == AttributeKind::kWindow) {
      window(node);
    } else if (op_def(node.op).shape == ShapeRule::kStated) {
      node.type.shape = sizes();
    } else if (kind == AttributeKind::kConvDims) {
      node.conv_dims = {conv_dim()};
      while (reader_.accept(",")) node.conv_dims.push_back(conv_dim());
    } else if (kind == AttributeKind::kOptions) {
      node.options.bits = option();
      while (reader_.accept(",")) node.options.bits |= option();
    } else if (kind == AttributeKind::kResultNumber) {
      node.result.value = reader_.literal(kInt32).as<int>();
    } else {
      const TextReader start = reader_;
      for (const int dim : dims()) start.blame([&] { node.axes |= axis_bit(dim); });
      // Version 1 lets any op list dims.
      if (kind != AttributeKind::kAxes) node.axes = 0;
    }
  }

  void window(Node& node) {
    if (node.op == Op::kView) {
      node.window.sizes = sizes();
      reader_.expect(",");
    } else {
      node.window.sizes = builder_.type_of(node.operands.back()).shape;
    }
    node.window.strides = reader_.shape();
    reader_.expect(",");
    node.window.offset = reader_.size();
  }

  unsigned option() {
    for (size_t bit = 0; bit < RoutineOptions::kNames.size(); ++bit) {
      if (reader_.accept(RoutineOptions::kNames[bit])) return 1U << bit;
    }
    reader_.fail(fmt::format("expected one of {} but found {}",
                             fmt::join(RoutineOptions::kNames, ", "), reader_.found()));
  }

  ConvDim conv_dim() {
    const TextReader start = reader_;
    const Shape numbers = reader_.shape();
    const auto is_huge = [](const Size& number) {
      return number.hint() > INT32_MAX || number.hint() < -INT32_MAX;
    };
    if (numbers.size() != kNumbersPerConvDim ||
        std::any_of(numbers.begin() + 3, numbers.end(), is_huge))
      start.fail(
          "a sliding dim is [size, taps, count, stride, dilation, padding], the last three below "
          "2^31");
    return to_conv_dims(numbers)[0];
  }

  std::vector<int> dims() {
    std::vector<int> dims;
    reader_.list("[", "]", [&] {
      const int64_t dim = reader_.integer();
      if (dim < 0 || dim >= kMaxRank || std::ranges::count(dims, dim) != 0) {
        reader_.fail(fmt::format("dim {} is out of range or repeated", dim));
      }
      dims.push_back(static_cast<int>(dim));
    });
    return dims;
  }

  Type type() { return {reader_.dtype(), sizes()}; }

  Type type_or_tuple() {
    if (reader_.peek() != "(") return type();
    Type tuple;
    reader_.list("(", ")", [&] { tuple.parts.push_back(type()); });
    return tuple;
  }

  NodeId output() {
    const TextReader start = reader_;
    const NodeId id = operand();
    if (!builder_.type_of(id).parts.empty())
      start.fail(fmt::format("{} is a tuple; return its results", start.found()));
    return id;
  }

  NodeId operand() {
    const auto found = names_.find(reader_.peek());
    if (found == names_.end()) reader_.fail(fmt::format("{} is not defined", reader_.found()));
    reader_.next();
    return found->second;
  }

  TextReader reader_;
  GraphBuilder builder_;
  std::map<std::string_view, NodeId> names_;
};

}  // namespace

Graph parse_graph(std::string_view text, std::string_view file) {
  return GraphParser(text, file).parse();
}

}  // namespace weft
