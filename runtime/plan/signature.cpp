#include "runtime/plan/signature.h"

#include <bit>

#include "ir/graph/builder.h"

namespace weft {
namespace {

// The first word of each node in `structure`. An operand count if the op has no fixed one, the
// operands and, unless it is 0, the attribute's `structural_bits` follow.
struct Header {
  Op op;
  ScalarType dtype;
  uint8_t rank;
  uint8_t flags;
};
// Of a node, besides its operands.
constexpr size_t kMaxWords = 4;
constexpr uint8_t kStored = 1;
constexpr uint8_t kDonated = 2;
constexpr uint8_t kHasAttribute = 4;
constexpr uint8_t kSteady = 8;
constexpr uint8_t kSaved = 16;
constexpr auto kSavedBit = std::bit_cast<char32_t>(Header{.flags = kSaved});
// Images have a batch, channels and at least one more dim.
constexpr size_t kMinImageRank = 3;
constexpr auto kSteadyBit = std::bit_cast<char32_t>(Header{.flags = kSteady});

bool has_own_sizes(Op op) { return op_def(op).shape == ShapeRule::kStated; }

// A layer's filters choose its algorithm, and no loop varies them. So layers that differ in those
// are kept apart, and their sizes never become symbols.
uint64_t hash_of_layer(const Operation& operation) {
  constexpr uint64_t kOddMultiplier = 0x9E3779B97F4A7C15;
  uint64_t hash = 0;
  const auto add = [&](int64_t number) { hash = (hash + number) * kOddMultiplier; };
  for (const ConvDim& dim : operation.get<ConvDims>()) add(dim.taps.hint());
  add(operation.sizes[1]);
  add(operation.sizes[2]);
  return hash;
}

// The part of an attribute that a plan must match exactly.
[[gnu::always_inline]] inline uint64_t structural_bits(Op op, const Operation& operation) {
  switch (attribute_of(op)) {
    case AttributeKind::kLiteral: return op == Op::kConstant ? operation.get<Literal>().bits : 0;
    case AttributeKind::kAxes: return operation.get<Axes>();
    case AttributeKind::kOptions: return operation.get<RoutineOptions>().bits;
    case AttributeKind::kResultNumber: return operation.get<ResultNumber>().value;
    case AttributeKind::kConvDims: return hash_of_layer(operation);
    default: return 0;
  }
}

void set_structural_bits(Node& node, uint64_t bits) {
  switch (attribute_of(node.op)) {
    case AttributeKind::kLiteral: node.literal.bits = bits; break;
    case AttributeKind::kAxes: node.axes = bits; break;
    case AttributeKind::kOptions: node.options.bits = bits; break;
    case AttributeKind::kConvDims: break;
    default: node.result.value = static_cast<int>(bits);
  }
}

// Gives how many dims they are for.
[[gnu::always_inline]] inline size_t append_sizes(Op op, const Operation& operation,
                                                  std::vector<int64_t>& sizes) {
  if (has_own_sizes(op)) {
    for (const int64_t size : operation.sizes) sizes.push_back(size);
  }
  if (attribute_of(op) == AttributeKind::kWindow) {
    const auto& [strides, offset] = operation.get<Strided>();
    for (const int64_t stride : strides) sizes.push_back(stride);
    sizes.push_back(offset);
    return strides.size();
  }
  if (attribute_of(op) == AttributeKind::kConvDims) {
    for (const auto& [size, taps, count, stride, dilation, padding] : operation.get<ConvDims>()) {
      for (const Size* number : {&size, &taps, &count, &stride, &dilation, &padding})
        sizes.push_back(number->hint());
    }
    return operation.get<ConvDims>().size();
  }
  return has_own_sizes(op) ? operation.sizes.size() : 0;
}

// Hands out the items of a list in order.
template <typename T>
class Reader {
 public:
  explicit Reader(std::span<const T> items) : rest_(items) {}
  bool done() const { return rest_.empty(); }
  T next() { return next(1)[0]; }
  std::vector<T> next(size_t count) {
    std::vector<T> items(rest_.begin(), rest_.begin() + count);
    rest_ = rest_.subspan(count);
    return items;
  }

 private:
  std::span<const T> rest_;
};

}  // namespace

[[gnu::always_inline]] inline char32_t* Signature::write(char32_t* word, Op op,
                                                         const Operation& operation,
                                                         std::span<const int> operands, bool stored,
                                                         bool donated) {
  const uint64_t attribute = structural_bits(op, operation);
  const size_t rank = append_sizes(op, operation, sizes);
  const int flags =
      (stored ? kStored : 0) | (donated ? kDonated : 0) | (attribute != 0 ? kHasAttribute : 0);
  *word++ = std::bit_cast<char32_t>(
      Header{op, operation.dtype, static_cast<uint8_t>(rank), static_cast<uint8_t>(flags)});
  // Past a fixed count, operands are only companions.
  const int arity = op_def(op).arity;
  if (arity == kVariadic) *word++ = operands.size();
  for (const int operand : arity == kVariadic ? operands : operands.first(arity)) *word++ = operand;
  if (attribute != 0) {
    *word++ = static_cast<char32_t>(attribute);
    *word++ = static_cast<char32_t>(attribute >> 32);
  }
  if (op == Op::kScalar) scalars.push_back(operation.get<Literal>());
  return word;
}

Signature::Signature(const Walk& walk)
    : structure(kMaxWords * walk.visits.size() + walk.operands.size() + 1, 0),
      device(walk.visits.empty() ? kCPU : walk.visits[0].node->device) {
  sizes.reserve(walk.visits.size());
  scalars.reserve(walk.visits.size() / 2);
  char32_t* word = structure.data();
  *word++ = device.index();
  size_t outputs = 0;
  for (const Walk::Visit& visit : walk.visits) {
    char32_t* header = word;
    word = write(word, visit.op, visit.node->operation, walk.operands_of(visit), visit.stored,
                 visit.donated);
    if (visit.steady) {
      *header |= kSteadyBit;
      steady_words_.push_back(header - structure.data());
    } else if (visit.is_saved && visit.node->operation.sizes.size() >= kMinImageRank) {
      *header |= kSavedBit;
      saved_outputs.push_back(outputs);
    }
    outputs += visit.stored ? 1 : 0;
  }
  structure.resize(word - structure.data());
}

Signature Signature::unsteady() const {
  Signature plain = *this;
  for (const size_t place : steady_words_) plain.structure[place] &= ~kSteadyBit;
  plain.steady_words_.clear();
  return plain;
}

Signature::Signature(Device device) : device(device) {
  // Enough for an op and a view of each operand.
  constexpr size_t kUsualLength = 24;
  structure.reserve(kUsualLength);
  sizes.reserve(kUsualLength);
  structure.push_back(device.index());
}

void Signature::add(Op op, const Operation& operation, std::span<const int> operands, bool stored,
                    bool donated) {
  const size_t length = structure.size();
  structure.resize(length + kMaxWords + operands.size());
  structure.resize(write(&structure[length], op, operation, operands, stored, donated) -
                   structure.data());
}

Graph Signature::to_graph(std::span<const Size> sizes, std::shared_ptr<Symbols> symbols) const {
  GraphBuilder builder(std::move(symbols));
  Reader<char32_t> words(std::span<const char32_t>(structure).subspan(1));
  Reader<Size> numbers(sizes);
  Reader<Literal> examples(scalars);
  std::vector<NodeId> outputs;
  while (!words.done()) {
    const auto header = std::bit_cast<Header>(words.next());
    Node node{.op = header.op,
              .type = {header.dtype, {}},
              .donated = (header.flags & kDonated) != 0,
              .steady = (header.flags & kSteady) != 0};
    const int arity = op_def(node.op).arity;
    for (const char32_t operand : words.next(arity == kVariadic ? words.next() : arity)) {
      node.operands.push_back(static_cast<NodeId>(operand));
    }
    if ((header.flags & kHasAttribute) != 0) {
      const std::vector<char32_t> halves = words.next(2);
      set_structural_bits(node, uint64_t{halves[1]} << 32 | halves[0]);
    }
    if (node.op == Op::kScalar) node.literal = examples.next();
    if (has_own_sizes(node.op)) node.type.shape = numbers.next(header.rank);
    if (attribute_of(node.op) == AttributeKind::kConvDims)
      node.conv_dims = to_conv_dims(numbers.next(header.rank * kNumbersPerConvDim));
    if (attribute_of(node.op) == AttributeKind::kWindow) {
      node.window = {
          node.op == Op::kView ? node.type.shape : builder.type_of(node.operands[1]).shape,
          numbers.next(header.rank), numbers.next()};
    }
    const NodeId id = builder.add(std::move(node)).id;
    if ((header.flags & kStored) != 0) outputs.push_back(id);
  }
  return builder.finish(std::move(outputs));
}

Graph Signature::to_graph() const { return to_graph(to_shape(sizes), std::make_shared<Symbols>()); }

Graph with_provenance(Graph graph, std::span<const Provenance> provenance) {
  for (size_t id = 0; id < provenance.size(); ++id) graph.nodes[id].provenance = provenance[id];
  return graph;
}

}  // namespace weft
