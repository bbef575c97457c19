#include "frontend/programs/capture/generalize.h"

#include <cmath>

#include "frontend/programs/capture/sizes.h"
#include "frontend/tensor/tensor_impl.h"
#include "ir/graph/builder.h"
#include "weft/functions.h"

namespace weft {
namespace {

using Point = std::vector<int64_t>;
using Series = std::vector<int64_t>;

// They give polynomials of degree 2 in each symbol, as attention's scores need.
constexpr int64_t kSteps = 3;
// The traces grow as a power of this.
constexpr size_t kMaxSymbols = 5;
// An op may record less when two sizes happen to be equal, so a mismatch is tried again elsewhere.
constexpr int kAttempts = 4;
// 0 and 1 are special cases, and so is a size that reaches its bound, as `table[:n]` then shows.
constexpr int64_t kLeastGeneralSize = 2;

[[noreturn]] void refuse(const char* what) {
  WEFT_FAIL(
      "capture: {}, so its dims cannot be dynamic. Keep fixed any dim that it branches on, loops "
      "over, or divides as a stride does.",
      what);
}

bool is_same_data(const Tensor& a, const Tensor& b) {
  if (impl_of(a).storage->value() == impl_of(b).storage->value()) return true;
  return a.sizes() == b.sizes() && (a.eq(b) | (a.ne(a) & b.ne(b))).all().item<bool>();
}

bool have_same_ops(const TracedCall& a, const TracedCall& b) {
  const auto alike = [](const Node& x, const Node& y) {
    return x.op == y.op && x.operands == y.operands && x.type.dtype == y.type.dtype &&
           x.axes == y.axes && x.options.bits == y.options.bits &&
           x.result.value == y.result.value && sizes_in(x).size() == sizes_in(y).size();
  };
  if (!std::ranges::equal(a.graph.nodes, b.graph.nodes, alike) ||
      a.graph.outputs != b.graph.outputs || a.written != b.written)
    return false;
  for (size_t k = a.written.size(); k < a.state.size(); ++k) {
    if (!is_same_data(a.state[k], b.state[k]))
      refuse("the function makes a tensor from data that depends on a size");
  }
  return true;
}

// The values that a function takes on a grid from `base` on, in row-major order, by Newton's
// forward differences. A polynomial with whole coefficients has differences that the factorials
// divide.
std::optional<Polynomial> interpolate(Series values, const Point& base, size_t symbol = 0) {
  if (std::ranges::count(values, values[0]) == std::ssize(values)) return Polynomial(values[0]);
  const int64_t slice = std::ssize(values) / kSteps;
  Polynomial result;
  Polynomial basis(1);
  for (int64_t order = 0; order < kSteps; ++order) {
    const auto coefficient =
        interpolate({values.begin(), values.begin() + slice}, base, symbol + 1);
    if (!coefficient) return std::nullopt;
    result = result + *coefficient * basis;
    basis =
        basis * (Polynomial::symbol(static_cast<int>(symbol)) - Polynomial(base[symbol] + order));
    for (int64_t k = 0; k + slice < std::ssize(values); ++k) {
      const int64_t difference = exact_sum(values[k + slice], exact_product(values[k], -1));
      if (difference % (order + 1) != 0) return std::nullopt;
      values[k] = difference / (order + 1);
    }
    values.resize(values.size() - slice);
  }
  return result;
}

class Fitter {
 public:
  Fitter(const Traceable& function, const Interface& interface, Device device)
      : function_(function), interface_(interface), device_(device) {}

  // Each symbol starts at another number, so that they are told apart.
  bool trace_grid(int attempt) {
    base_.clear();
    for (const Interface::Symbol& symbol : interface_.symbols) {
      const int64_t low = std::max(symbol.least, kLeastGeneralSize);
      WEFT_CHECK(symbol.most - low >= kSteps - 1,
                 "capture: {} must be able to take at least {} values from 2 up", symbol.name,
                 kSteps);
      const int64_t wanted = low + kSteps + (kSteps + 1) * (attempt + 2 * std::ssize(base_));
      base_.push_back(std::max(low, std::min(wanted, symbol.most - kSteps - attempt)));
    }
    points_ = {{}};
    for (const int64_t first : base_) {
      std::vector<Point> longer;
      for (const Point& point : points_) {
        for (int64_t step = 0; step < kSteps; ++step)
          longer.emplace_back(point).push_back(first + step);
      }
      points_ = std::move(longer);
    }
    grid_size_ = points_.size();
    traces_.clear();
    return std::ranges::all_of(points_, [&](const Point& point) { return add_trace(point); });
  }

  // `place` gives a symbol's value. Where the ops differ, the values a little below are tried.
  void add_check(const std::function<int64_t(const Interface::Symbol&, size_t)>& place) {
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      Point point;
      for (const Interface::Symbol& symbol : interface_.symbols) {
        const int64_t low = std::max(symbol.least, kLeastGeneralSize);
        const int64_t wanted = std::clamp(place(symbol, point.size()), low, symbol.most);
        const int64_t shift = 2 * int64_t{attempt} * (1 + std::ssize(point));
        point.push_back(wanted - shift >= low ? wanted - shift
                                              : std::min(wanted + shift, symbol.most));
      }
      if (!add_trace(point)) continue;
      points_.push_back(point);
      return;
    }
    refuse("the function records other ops at other sizes");
  }

  TracedCall finish() {
    auto symbols = std::make_shared<Symbols>();
    for (const Interface::Symbol& symbol : interface_.symbols)
      symbols->hints.push_back(symbol.example);
    GraphBuilder builder(symbols);
    std::vector<NodeId> ids;
    for (NodeId id = 0; id < traces_[0].graph.size(); ++id) {
      Node node = traces_[0].graph[id];
      node.provenance = {};
      for (NodeId& operand : node.operands) operand = ids[operand];
      std::vector<Series> series(sizes_in(node).size());
      for (const TracedCall& trace : traces_) {
        const Shape own = sizes_in(trace.graph[id]);
        for (size_t k = 0; k < series.size(); ++k) series[k].push_back(own[k].hint());
      }
      auto next = series.begin();
      change_sizes(node, [&](const Size&) {
        const std::optional<Polynomial> size = fit(*next++);
        if (!size) refuse("a size within the function is no polynomial of its inputs' sizes");
        return Size(*size, symbols);
      });
      const bool varies =
          node.op == Op::kConstant && std::ranges::any_of(traces_, [&](const TracedCall& trace) {
            return trace.graph[id].literal != node.literal;
          });
      ids.push_back(
          (varies ? varying_constant(builder, id, node.type, symbols) : builder.add(node)).id);
    }
    TracedCall result = std::move(traces_[0]);
    for (NodeId& output : result.graph.outputs) output = ids[output];
    result.graph = builder.finish(result.graph.outputs);
    return result;
  }

  const Point& base() const { return base_; }

 private:
  bool add_trace(const Point& point) {
    TracedCall trace = trace_function(function_, interface_, point, device_);
    if (!traces_.empty() && !have_same_ops(traces_[0], trace)) return false;
    traces_.push_back(std::move(trace));
    return true;
  }

  std::optional<Polynomial> fit(const Series& values) const {
    std::optional<Polynomial> found =
        interpolate({values.begin(), values.begin() + static_cast<int64_t>(grid_size_)}, base_);
    for (size_t k = grid_size_; found && k < values.size(); ++k) {
      if (found->evaluate(points_[k]) != values[k]) return std::nullopt;
    }
    return found;
  }

  // The number n is the element n of an iota.
  Value varying_constant(GraphBuilder& builder, NodeId id, const Type& type,
                         const std::shared_ptr<Symbols>& symbols) const {
    constexpr double kLargest = 0x1p52;
    for (const double power : {1.0, -1.0, -0.5, 0.5}) {
      Series counts;
      for (const TracedCall& trace : traces_) {
        const Literal literal = trace.graph[id].literal;
        const double count =
            std::round(std::pow(convert(literal, type.dtype, kFloat64).as<double>(), 1 / power));
        const double root = std::abs(power) == 1 ? count : std::sqrt(count);
        if (std::abs(count) < kLargest &&
            make_literal(power > 0 ? root : 1 / root, type.dtype) == literal)
          counts.push_back(static_cast<int64_t>(count));
      }
      const std::optional<Polynomial> found =
          counts.size() == traces_.size() ? fit(counts) : std::nullopt;
      if (!found) continue;
      Value number = builder.constant({kInt64, {}}, 0);
      for (const auto& [factors, coefficient] : found->terms()) {
        Value term = builder.constant({kInt64, {}}, static_cast<double>(coefficient));
        for (const int factor : factors) {
          const Size size(Polynomial::symbol(factor), symbols);
          term = term * view(builder.source(Op::kIota, {kInt64, {size + 1}}), {{}, {}, size});
        }
        number = number + term;
      }
      if (power != 1) number = cast(number, kFloat64);
      if (std::abs(power) != 1) number = apply(Op::kSqrt, {number});
      return view(cast(power > 0 ? number : 1 / number, type.dtype),
                  {type.shape, Shape(type.shape.size(), 0), 0});
    }
    refuse("a number within the function depends on a size in a way that cannot be followed");
  }

  const Traceable& function_;
  const Interface& interface_;
  Device device_;
  Point base_;
  // The grid, and then the checks.
  std::vector<Point> points_;
  std::vector<TracedCall> traces_;
  size_t grid_size_ = 0;
};

}  // namespace

TracedCall trace_for_any_size(const Traceable& function, const Interface& interface,
                              Device device) {
  if (interface.symbols.empty()) return trace_function(function, interface, {}, device);
  WEFT_CHECK(interface.symbols.size() <= kMaxSymbols,
             "capture: there are {} dynamic sizes; the limit is {}", interface.symbols.size(),
             kMaxSymbols);
  Fitter fitter(function, interface, device);
  for (int attempt = 0; !fitter.trace_grid(attempt);) {
    if (++attempt == kAttempts) refuse("the function records other ops at other sizes");
  }
  using Symbol = const Interface::Symbol&;
  fitter.add_check([](Symbol symbol, size_t) { return symbol.example; });
  fitter.add_check([](Symbol symbol, size_t) { return symbol.least; });
  // An odd and an even size, well past the others.
  for (const int64_t parity : {0, 1}) {
    fitter.add_check([&](Symbol symbol, size_t k) {
      return std::min(2 * std::max(symbol.example, fitter.base()[k] + kSteps), symbol.most - 1) -
             parity;
    });
  }
  return fitter.finish();
}

}  // namespace weft
