#include "tests/fuzz/kernels/random_case.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "ir/graph/builder.h"
#include "ir/scalar_semantics.h"

namespace weft::fuzz {
namespace {

// The types that weft converts to by itself come twice.
constexpr std::array kAllDtypes{kFloat64, kBool,     kUInt8,   kInt8,    kInt16,   kInt32, kInt64,
                                kFloat16, kBFloat16, kFloat32, kFloat64, kFloat32, kInt64};
constexpr int64_t kUsualElements = 2000;
// Enough for a reduction to be cut into pieces, and for steps to form a chain.
constexpr int64_t kMostElements = 150'000;

// The distributions of <random> differ between standard libraries, and a seed must not.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  uint64_t bits() { return engine_(); }
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(bits() % (high - low + 1));
  }
  bool percent(int chance) { return between(0, 99) < chance; }
  auto one_of(const auto& choices) { return choices[between(0, std::ssize(choices) - 1)]; }
  std::vector<int> permutation(size_t length) {
    std::vector<int> order(length);
    std::iota(order.begin(), order.end(), 0);
    for (int k = 1; k < std::ssize(order); ++k) std::swap(order[k], order[between(0, k)]);
    return order;
  }

 private:
  std::mt19937_64 engine_;
};

// Small whole numbers make comparisons tie, and serve as indices and shifts.
Literal random_literal(Dice& dice, ScalarType dtype, bool may_be_extreme) {
  if (dtype == kBool) return Literal::of(dice.percent(50));
  const int width = 8 * static_cast<int>(byte_width(dtype));
  if (may_be_extreme && dice.percent(10)) return {dice.bits() >> (64 - width)};
  if (may_be_extreme && dice.percent(10)) {
    constexpr std::array<double, 8> kFloats{INFINITY, -INFINITY, NAN,      -0.0,
                                            0x1p31,   -0x1p63,   0x1p-140, 2.5};
    if (isFloatingType(dtype)) return make_literal(dice.one_of(kFloats), dtype);
    const uint64_t sign = uint64_t{1} << (width - 1);
    return {dice.one_of(std::array{sign, sign - 1, sign | (sign - 1)})};
  }
  if (!isFloatingType(dtype) || dice.percent(20))
    return convert(Literal::of(dice.between(-2, dice.percent(80) ? 6 : 70)), kInt64, dtype);
  return make_literal(static_cast<double>(dice.between(-3'000'000, 3'000'000)) * 1e-6, dtype);
}

class CaseMaker {
 public:
  explicit CaseMaker(uint64_t seed) : dice_(seed) {}

  Case make() && {
    const Shape shape = random_shape();
    pool_.push_back(strided_input({any_dtype(), shape}));
    const int64_t most_steps = dice_.percent(90) ? 6 : 20;
    for (int64_t steps = dice_.between(1, is_short_ ? 2 : most_steps); steps > 0; --steps)
      pool_.push_back(step(dice_.percent(75) ? pool_.back() : dice_.one_of(pool_)));
    if (!is_short_ && dice_.percent(1)) pool_.push_back(many_functions(pool_.back()));
    return finish();
  }

 private:
  // Sizes and layouts

  ScalarType any_dtype() { return dice_.one_of(kAllDtypes); }
  int any_dim(const Shape& shape) {
    return static_cast<int>(dice_.between(0, std::ssize(shape) - 1));
  }

  Size random_size(int64_t most) {
    const int64_t limit =
        dice_.one_of(std::array<int64_t, 6>{5, 9, 9, 20, is_short_ ? 9 : 70, most});
    const int64_t hint = dice_.percent(15) ? std::min(most, int64_t{4} << dice_.between(0, 5))
                                           : dice_.between(1, std::min(limit, most));
    if (hint == 1 || !has_symbols_ || dice_.percent(40)) return hint;
    symbols_->hints.push_back(hint);
    return {Polynomial::symbol(static_cast<int>(symbols_->hints.size()) - 1), symbols_};
  }

  Shape random_shape() {
    if (dice_.percent(1)) return Shape(dice_.between(6, 11), 2);
    Shape sizes(dice_.one_of(std::array{1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 5}));
    int64_t room = most_elements_;
    for (const int dim : dice_.permutation(sizes.size())) {
      sizes[dim] = random_size(room);
      room /= sizes[dim].hint();
    }
    return sizes;
  }

  // A window in any order of dims, with steps, gaps and flips, and the elements that it spans.
  std::pair<Window, Size> random_layout(const Shape& sizes, bool may_repeat) {
    Window window{sizes, sizes, dice_.percent(20) ? dice_.between(1, 9) : 0};
    std::vector<int> order = dice_.permutation(sizes.size());
    if (dice_.percent(is_short_ ? 20 : 55)) std::ranges::sort(order, std::greater());
    Size span = 1;
    for (const int dim : order) {
      if (may_repeat && dice_.percent(12)) {
        window.strides[dim] = 0;
        continue;
      }
      if (dice_.percent(10)) span = span * dice_.between(2, 4);
      window.strides[dim] = span;
      span = span * sizes[dim] + (dice_.percent(10) ? dice_.between(1, 3) : 0);
    }
    span = span + window.offset;
    return {dice_.percent(10) ? window.flipped(any_dim(sizes)) : window, span};
  }

  // Operands

  Value input(const Type& type) {
    const int64_t count = element_count(type.shape).hint();
    std::string& bytes = inputs_.emplace_back(count * byte_width(type.dtype), '\0');
    for (int64_t k = 0; k < count; ++k)
      store_element(bytes.data(), type.dtype, k, random_literal(dice_, type.dtype, has_extremes_));
    return builder_.add({.op = Op::kInput, .type = type, .donated = dice_.percent(25)});
  }

  Value strided_input(const Type& type) {
    const auto [window, span] = random_layout(type.shape, true);
    return view(input({type.dtype, {span}}), window);
  }

  Value operand(const Type& type) {
    const Value known = dice_.one_of(pool_);
    const auto grows = [](const Size& from, const Size& to) {
      return from.is(1) || identical(from, to);
    };
    if (std::ranges::equal(known.shape(), type.shape, grows) && dice_.percent(45))
      return cast(expand(known, type.shape), type.dtype);
    if (identical(known.shape(), type.shape) && dice_.percent(25))
      return cast(view(known, Window::dense(type.shape).flipped(any_dim(type.shape))), type.dtype);
    if (dice_.percent(70)) return strided_input(type);
    if (dice_.percent(20))
      return cast(builder_.source(Op::kIota, {kInt64, type.shape}), type.dtype);
    return builder_.add({.op = dice_.percent(50) ? Op::kScalar : Op::kConstant,
                         .type = type,
                         .literal = random_literal(dice_, type.dtype, has_extremes_)});
  }

  // Arithmetic on halves is written out as the passes would, so that its rounding is exact.
  Value suited_to(Op op, Value x) {
    ScalarType dtype = x.dtype();
    while (!accepts(op_def(op).domain, dtype)) dtype = any_dtype();
    return cast(x, does_arithmetic(op) ? widened(dtype) : dtype);
  }

  // Steps

  Value step(Value x) {
    if (is_short_ && dice_.percent(50)) return convert_dtype(x);
    using Step = Value (CaseMaker::*)(Value);
    constexpr std::array<std::pair<Step, int>, 12> kShares{{{&CaseMaker::elementwise, 34},
                                                            {&CaseMaker::convert_dtype, 16},
                                                            {&CaseMaker::choose, 8},
                                                            {&CaseMaker::look, 11},
                                                            {&CaseMaker::copy_in_another_order, 4},
                                                            {&CaseMaker::fold, 14},
                                                            {&CaseMaker::write_part, 4},
                                                            {&CaseMaker::gather, 3},
                                                            {&CaseMaker::scatter, 2},
                                                            {&CaseMaker::join, 2},
                                                            {&CaseMaker::draw, 1},
                                                            {&CaseMaker::routine, 1}}};
    const auto* share = kShares.begin();
    for (int64_t left = dice_.between(0, 99); left >= share->second; ++share) left -= share->second;
    return (this->*share->first)(x);
  }

  Value apply_to(Op op, Value x) {
    const Value a = suited_to(op, x);
    if (op_def(op).arity == 1) return apply(op, {a});
    const Value b = operand(a.type());
    // The bits of a NaN would be the seed, and nothing promises those.
    if (op == Op::kPoisson) return apply(op, {a, where(equals(b, b), b, constant_like(b, 0))});
    return dice_.percent(50) ? apply(op, {a, b}) : apply(op, {b, a});
  }

  // Most are cheap, and keep the dtype that they are given.
  Value elementwise(Value x) {
    while (true) {
      const OpDef def = dice_.one_of(kOpTable);
      if (def.kind != OpKind::kElementwise || def.arity == 3 || def.op == Op::kCast) continue;
      if (!is_exact(def.op) && dice_.percent(75)) continue;
      if (accepts(def.domain, x.dtype()) || dice_.percent(10)) return apply_to(def.op, x);
    }
  }

  Value many_functions(Value x) {
    x = suited_to(Op::kTan, x);
    Value total = x;
    for (const OpDef& def : kOpTable) {
      if (def.kind == OpKind::kElementwise && def.arity < 3 && !is_exact(def.op) &&
          dice_.percent(80))
        total = total + apply_to(def.op, x);
    }
    return total;
  }

  Value convert_dtype(Value x) { return cast(x, any_dtype()); }

  Value choose(Value x) {
    // As for padding or a triangle, LLVM may know the condition and the other side.
    const auto position = [&] { return builder_.source(Op::kIota, {kInt64, x.shape()}); };
    const Value condition = dice_.percent(70)
                                ? operand({kBool, x.shape()})
                                : position() < static_cast<double>(dice_.between(1, 9));
    const Value other = dice_.percent(70) ? operand(x.type()) : constant_like(x, 0);
    return dice_.percent(50) ? where(condition, x, other) : where(condition, other, x);
  }

  Value permuted(Value x) {
    return view(x, Window::permuted(x.shape(), dice_.permutation(x.shape().size())));
  }
  Value copy_in_another_order(Value x) { return apply(Op::kContiguous, {permuted(x)}); }

  Value look(Value x) {
    Shape shape = x.shape();
    const int dim = any_dim(shape);
    const int64_t room = most_elements_ / element_count(shape).hint();
    switch (dice_.between(0, 4)) {
      case 0: return view(x, Window::dense(shape).flipped(dim));
      case 1: {
        const int64_t dropped = dice_.between(0, (shape[dim].hint() - 1) / 2);
        return view(x,
                    Window::narrowed(shape, dim, dice_.between(0, dropped), shape[dim] - dropped));
      }
      case 2: {
        if (room < 2) return permuted(x);
        shape.insert(shape.begin() + dice_.between(0, std::ssize(shape)), 1);
        const Value padded = reshape(x, shape);
        *std::ranges::find_if(shape, [](const Size& size) { return size.is(1); }) =
            random_size(room);
        return expand(padded, shape);
      }
      case 3:
        if (dice_.percent(50)) shape = {element_count(shape)};
        return reshape(permuted(x), shape);
      default: return permuted(x);
    }
  }

  Value fold(Value x) {
    const Op op = dice_.one_of(std::array{Op::kSum, Op::kSum, Op::kSum, Op::kDot, Op::kAmax,
                                          Op::kAmin, Op::kProd, Op::kCumsum, Op::kCumprod});
    Value terms = suited_to(op, x);
    const bool floats = isFloatingType(terms.dtype());
    // Whether a product of other floats overflows would depend on its order.
    if (floats && combiner_of(op) == Op::kMul)
      terms = where(terms < 0, constant_like(terms, -1), constant_like(terms, 1 + 0x1p-12));
    Axes axes = axis_bit(any_dim(x.shape()));
    while (kind_of(op) == OpKind::kReduce && dice_.percent(30))
      axes |= axis_bit(any_dim(x.shape()));
    Value total = apply(op, {terms}, axes);
    // Either zero may be the largest, and adding 0 makes them one.
    if (floats && (op == Op::kAmax || op == Op::kAmin)) total = total + 0;
    if (dice_.percent(50)) return total;
    return apply(terms.dtype() == kBool ? Op::kXor : Op::kSub, {terms, expand(total, x.shape())});
  }

  Value write_part(Value x) {
    const auto [window, span] = random_layout(x.shape(), false);
    return view(update(input({x.dtype(), {span}}), x, window),
                span.hint() <= most_elements_ ? Window::dense({span}) : window);
  }

  // The same shape, but for another length along `dim`.
  Shape resized(Shape shape, int dim) {
    shape[dim] = 1;
    shape[dim] = random_size(std::max<int64_t>(most_elements_ / element_count(shape).hint(), 1));
    return shape;
  }

  Value gather(Value x) {
    const int dim = any_dim(x.shape());
    const Shape other = resized(x.shape(), dim);
    if (dice_.percent(50)) return apply(Op::kGather, {x, operand({kInt64, other})}, axis_bit(dim));
    return apply(Op::kGather, {operand({any_dtype(), other}), cast(x, kInt64)}, axis_bit(dim));
  }

  Value scatter(Value x) {
    const Op op = dice_.one_of(std::array{Op::kScatter, Op::kScatterAdd, Op::kScatterMul,
                                          Op::kScatterMax, Op::kScatterMin});
    const int dim = any_dim(x.shape());
    const Value values = suited_to(op, x);
    return apply(
        op,
        {operand({values.dtype(), resized(x.shape(), dim)}), operand({kInt64, x.shape()}), values},
        axis_bit(dim));
  }

  Value join(Value x) {
    if (element_count(x.shape()).hint() > most_elements_) return permuted(x);
    const int dim = any_dim(x.shape());
    std::vector<Value> pieces{x};
    for (int64_t more = dice_.between(1, 3); more > 0; --more)
      pieces.push_back(
          operand({x.dtype(), dice_.percent(70) ? x.shape() : resized(x.shape(), dim)}));
    return apply(Op::kCat, pieces, axis_bit(dim));
  }

  Value draw(Value x) {
    const Type words{kInt64, x.shape()};
    return builder_.add({.op = Op::kRandom,
                         .operands = {operand(words).id, operand(words).id, cast(x, kInt64).id},
                         .type = {dice_.one_of(std::array{kInt64, kFloat32, kFloat64}), {}}});
  }

  Value routine(Value x) {
    Shape shape = x.shape();
    if (shape.size() < 2 || dice_.percent(30)) {
      return builder_.add({.op = dice_.percent(50) ? Op::kSmallest : Op::kLargest,
                           .operands = {x.id},
                           .type = {kInt64, shape}});
    }
    const Value left = suited_to(Op::kMatmul, x);
    shape[shape.size() - 2] = shape.back();
    shape.back() = random_size(20);
    return apply(Op::kMatmul, {left, operand({left.dtype(), shape})});
  }

  Case finish() {
    Graph graph = builder_.finish({});
    std::vector<bool> is_output(graph.nodes.size());
    for (const Value& value : pool_) is_output[value.id] = true;
    for (NodeId id = 0; id < graph.size(); ++id) {
      for (const NodeId operand : graph[id].operands)
        is_output[operand] = is_output[operand] && dice_.percent(15);
    }
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (is_output[id] || is_approximate(graph[id])) graph.outputs.push_back(id);
    }
    return {std::move(graph), std::move(inputs_)};
  }

  Dice dice_;
  // In a short case, little stands between the shuffles of loads and those of stores. LLVM then
  // combines them in the most ways, and it is quick to compile.
  bool is_short_ = dice_.percent(60);
  bool has_symbols_ = dice_.percent(20);
  bool has_extremes_ = dice_.percent(50);
  int64_t most_elements_ = dice_.percent(4) ? kMostElements : kUsualElements;
  std::shared_ptr<Symbols> symbols_ = std::make_shared<Symbols>();
  GraphBuilder builder_{symbols_};
  std::vector<Value> pool_;
  std::vector<std::string> inputs_;
};

}  // namespace

Case random_case(uint64_t seed) { return CaseMaker(seed).make(); }

bool is_approximate(const Node& node) {
  if (!isFloatingType(node.type.dtype)) return false;
  switch (kind_of(node.op)) {
    case OpKind::kElementwise: return !is_exact(node.op) && node.op != Op::kRandom;
    case OpKind::kReduce: return node.op != Op::kAmax && node.op != Op::kAmin;
    case OpKind::kScan: return true;
    default: return node.op == Op::kMatmul;
  }
}

}  // namespace weft::fuzz
