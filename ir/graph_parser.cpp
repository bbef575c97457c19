#include <algorithm>
#include <map>

#include "ir/builder.h"
#include "ir/check.h"
#include "ir/graph_text.h"
#include "ir/text_reader.h"

namespace weft {
namespace {

class GraphParser {
 public:
  explicit GraphParser(std::string_view text)
      : reader_(text), builder_(reader_.symbol_declarations()) {}

  Graph parse() {
    while (!reader_.accept("return")) definition();
    std::vector<NodeId> outputs;
    if (!reader_.peek().empty()) outputs.push_back(operand());
    while (reader_.accept(",")) outputs.push_back(operand());
    reader_.expect_end();
    return builder_.finish(std::move(outputs));
  }

 private:
  void definition() {
    const TextReader start = reader_;
    const std::string_view name = reader_.peek();
    if (!name.starts_with('%')) {
      reader_.fail(fmt::format("expected '%name' or 'return' but found '{}'", name));
    }
    if (names_.contains(name)) reader_.fail(fmt::format("{} is defined twice", name));
    reader_.next();
    reader_.expect("=");
    const std::string_view op = reader_.peek();
    Node node = op == "reshape" || op == "permute" || op == "expand" ? named_view() : general();
    Value value;
    try {
      value = builder_.add(std::move(node));
    } catch (const Error& error) {
      start.fail(error.what());
    }
    if (reader_.accept(":") && to_string(type()) != to_string(value.type())) {
      start.fail(fmt::format("{} has type {}, not the one written", name, value.type()));
    }
    names_[name] = value.id;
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
    const Shape sizes = reader_.shape();
    const auto grows = [](const Size& from, const Size& to) {
      return from.is(1) || from.hint() == to.hint();
    };
    const bool fits = name == "reshape"
                          ? element_count(sizes).hint() == element_count(source).hint()
                          : sizes.size() >= source.size() &&
                                std::equal(source.rbegin(), source.rend(), sizes.rbegin(), grows);
    if (!fits) reader_.fail(fmt::format("{}: cannot turn {} into {}", name, source, sizes));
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
    if (chooses_dtype(node.op) || node.op == Op::kView || node.op == Op::kUpdate) {
      reader_.expect(",");
    }
    return node;
  }

  void source_attributes(Node& node) {
    node.type = type();
    if (node.op == Op::kScalar || node.op == Op::kConstant) {
      reader_.expect(",");
      node.literal = reader_.literal(node.type.dtype);
    } else if (node.op == Op::kInput && reader_.accept(",")) {
      reader_.expect("donated");
      node.donated = true;
    }
  }

  void attributes(Node& node) {
    if (chooses_dtype(node.op)) {
      node.type.dtype = reader_.dtype();
    } else if (kind_of(node.op) == OpKind::kSort) {
      node.type.shape = reader_.shape();
    } else if (kind_of(node.op) == OpKind::kSliding) {
      node.slides = {slide()};
      while (reader_.accept(",")) node.slides.push_back(slide());
    } else if (node.op == Op::kView || node.op == Op::kUpdate) {
      if (node.op == Op::kView) {
        node.window.sizes = reader_.shape();
        reader_.expect(",");
      } else {
        node.window.sizes = builder_.type_of(node.operands.back()).shape;
      }
      node.window.strides = reader_.shape();
      reader_.expect(",");
      node.window.offset = reader_.size();
    } else {
      for (const int dim : dims()) node.axes |= axis_bit(dim);
    }
  }

  Slide slide() {
    const Shape numbers = reader_.shape();
    if (numbers.size() != kNumbersPerSlide)
      reader_.fail("a slide is [size, taps, count, stride, dilation, padding]");
    return to_slides(numbers)[0];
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

  Type type() { return {reader_.dtype(), reader_.shape()}; }

  NodeId operand() {
    const auto found = names_.find(reader_.peek());
    if (found == names_.end()) reader_.fail(fmt::format("'{}' is not defined", reader_.peek()));
    reader_.next();
    return found->second;
  }

  TextReader reader_;
  GraphBuilder builder_;
  std::map<std::string_view, NodeId> names_;
};

}  // namespace

Graph parse_graph(std::string_view text) { return GraphParser(text).parse(); }

}  // namespace weft
