#include "runtime/reference/interpreter.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <ranges>

#include "ir/graph/builder.h"
#include "ir/graph/dequantize.h"
#include "ir/layout.h"
#include "ir/routines/sort.h"
#include "ir/scalar_semantics.h"
#include "runtime/device/routine.h"

namespace weft {
namespace {

Layout hinted_layout(const Window& window) {
  return {hints(window.sizes), hints(window.strides), window.offset.hint()};
}

struct Array {
  ScalarType dtype = kFloat32;
  Dims sizes;
  BufferRef buffer;
  std::vector<Array> parts;  // Of a tuple.

  int64_t count() const { return product(sizes); }
  Layout layout() const { return Layout::contiguous(sizes); }
  Literal operator[](int64_t k) const { return load_element(buffer->data(), dtype, k); }
  double real(int64_t k) const { return convert((*this)[k], dtype, kFloat64).as<double>(); }
  void set(int64_t k, Literal value) const { store_element(buffer->data(), dtype, k, value); }
  void copy_from(const Array& other) const {
    std::memcpy(buffer->data(), other.buffer->data(), count() * byte_width(dtype));
  }
};

using Operands = std::vector<const Array*>;

// Where a layout puts the element at row-major `position`.
int64_t locate(const Layout& layout, int64_t position) {
  int64_t place = layout.offset;
  for (int64_t dim = layout.rank(); dim-- > 0; position /= layout.sizes[dim]) {
    place += position % layout.sizes[dim] * layout.strides[dim];
  }
  return place;
}

// Calls `visit` with the places of each set of elements that a reduction over `axes` combines.
template <typename Visit>
void for_each_row(const Array& x, Axes axes, Visit visit) {
  Layout rows = x.layout();
  Layout within = x.layout();
  for (size_t dim = 0; dim < x.sizes.size(); ++dim)
    (has_axis(axes, dim) ? rows : within).sizes[dim] = 1;
  std::vector<int64_t> places(within.numel());
  for (int64_t row = 0; row < rows.numel(); ++row) {
    within.offset = locate(rows, row);
    for (int64_t k = 0; k < std::ssize(places); ++k) places[k] = locate(within, k);
    visit(row, places);
  }
}

Literal combine(Op op, ScalarType dtype, Literal a, Literal b) {
  return evaluate_scalar(op, dtype, dtype, {a, b});
}

void elementwise(const Node& node, const Operands& operands, const Array& result) {
  std::vector<Literal> values(operands.size());
  for (int64_t k = 0; k < result.count(); ++k) {
    for (size_t j = 0; j < operands.size(); ++j) values[j] = (*operands[j])[k];
    result.set(k, evaluate_scalar(node.op, result.dtype, operands.back()->dtype, values));
  }
}

// Float sums run in the widest type there is, so that they are the more accurate side of a test.
void reduce(const Node& node, const Array& x, const Array& result) {
  for_each_row(x, node.axes, [&](int64_t row, const std::vector<int64_t>& places) {
    Literal total = identity_of(node.op, x.dtype);
    if (combiner_of(node.op) == Op::kAdd && isFloatingType(x.dtype)) {
      long double sum = 0;
      for (const int64_t place : places) sum += x.real(place);
      total = make_literal(static_cast<double>(sum), x.dtype);
    } else {
      for (const int64_t place : places)
        total = combine(combiner_of(node.op), x.dtype, total, x[place]);
    }
    result.set(row, total);
  });
}

void scan(const Node& node, const Array& x, const Array& result) {
  for_each_row(x, node.axes, [&](int64_t, const std::vector<int64_t>& places) {
    const bool is_wide = node.op == Op::kCumsum && isFloatingType(x.dtype);
    long double sum = 0;
    Literal total = identity_of(node.op, x.dtype);
    for (const int64_t place : places) {
      sum += x.real(place);
      total = is_wide ? make_literal(static_cast<double>(sum), x.dtype)
                      : combine(combiner_of(node.op), x.dtype, total, x[place]);
      result.set(place, total);
    }
  });
}

void sort(const Node& node, const Array& x, const Array& result) {
  const auto is_below = [&](int64_t a, int64_t b) {
    return combine(Op::kLt, x.dtype, x[a], x[b]).as<bool>() ||
           (std::isnan(x.real(b)) && !std::isnan(x.real(a)));
  };
  const int64_t count = result.sizes.back();
  for_each_row(x, axis_bit(std::ssize(x.sizes) - 1), [&](int64_t row, std::vector<int64_t> places) {
    std::ranges::stable_sort(places, [&](int64_t a, int64_t b) {
      return node.op == Op::kLargest ? is_below(b, a) : is_below(a, b);
    });
    for (int64_t k = 0; k < count; ++k)
      result.set(row * count + k, Literal::of(places[k] % x.sizes.back()));
  });
}

void softmax(const Node& node, const Array& x, const Array& result) {
  for_each_row(x, node.axes, [&](int64_t, const std::vector<int64_t>& places) {
    double largest = -INFINITY;
    for (const int64_t place : places) largest = std::max(largest, x.real(place));
    double total = 0;
    for (const int64_t place : places) total += std::exp(x.real(place) - largest);
    for (const int64_t place : places) {
      const double shifted = x.real(place) - largest;
      result.set(place, make_literal(node.op == Op::kSoftmax ? std::exp(shifted) / total
                                                             : shifted - std::log(total),
                                     x.dtype));
    }
  });
}

void matmul(const Array& a, const Array& b, const Array& result) {
  const int64_t m = a.sizes[a.sizes.size() - 2];
  const int64_t depth = a.sizes.back();
  const int64_t n = b.sizes.back();
  visit_dtype(result.dtype, [&]<typename T>(T) {
    using Sum = std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;
    const T* left = static_cast<const T*>(a.buffer->data());
    const T* right = static_cast<const T*>(b.buffer->data());
    for (int64_t position = 0; position < result.count(); ++position) {
      const int64_t row = position / n;
      const int64_t column = row / m * depth * n + position % n;
      Sum sum = 0;
      for (int64_t k = 0; k < depth; ++k) {
        sum += static_cast<Sum>(left[row * depth + k]) * static_cast<Sum>(right[column + k * n]);
      }
      result.set(position, Literal::of(static_cast<T>(sum)));
    }
  });
}

// The position in an image that a tap of a window reads, unless that is in the padding.
std::optional<int64_t> tapped_position(const ConvDims& conv_dims, int64_t tap, int64_t window) {
  int64_t position = 0;
  int64_t step = 1;
  for (const auto& [size, taps, count, stride, dilation, padding] :
       conv_dims | std::views::reverse) {
    const int64_t along = window % count.hint() * stride.hint() +
                          tap % taps.hint() * dilation.hint() - padding.hint();
    if (along < 0 || along >= size.hint()) return std::nullopt;
    position += along * step;
    step *= size.hint();
    window /= count.hint();
    tap /= taps.hint();
  }
  return position;
}

// Calls `visit` with the row and column of each element of an image's patches that is no padding,
// and its place in the image.
void for_each_tap(const ConvDims& conv_dims, int64_t channels,
                  const std::function<void(int64_t, int64_t, int64_t)>& visit) {
  const int64_t taps = product_of(conv_dims, &ConvDim::taps).hint();
  const int64_t windows = product_of(conv_dims, &ConvDim::count).hint();
  const int64_t area = product_of(conv_dims, &ConvDim::size).hint();
  for (int64_t row = 0; row < channels * taps; ++row) {
    for (int64_t window = 0; window < windows; ++window) {
      if (const auto position = tapped_position(conv_dims, row % taps, window))
        visit(row, window, row / taps * area + *position);
    }
  }
}

void patches(const ConvDims& conv_dims, const Array& x, const Array& result) {
  const int64_t area = product_of(conv_dims, &ConvDim::size).hint();
  std::memset(result.buffer->data(), 0, result.count() * byte_width(x.dtype));
  for_each_tap(conv_dims, area == 0 ? 0 : x.count() / area,
               [&](int64_t row, int64_t window, int64_t place) {
                 result.set(row * result.sizes.back() + window, x[place]);
               });
}

// Each term ties together one element of the images, of the filters and of the responses.
void convolve(const Node& node, const Array& a, const Array& b, const Array& result) {
  const Array& x = node.op == Op::kConvInput ? result : a;
  const Array& w = node.op == Op::kConvWeight ? result : b;
  const int64_t images = x.sizes[0] * x.sizes[1];
  const int64_t filters = w.sizes[1];
  const int64_t depth = product(IntArrayRef(w.sizes).slice(2));
  const int64_t volume = product(IntArrayRef(x.sizes).slice(2));
  const int64_t windows = product_of(node.conv_dims, &ConvDim::count).hint();
  visit_dtype(result.dtype, [&]<typename T>(T) {
    using Sum = std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;
    std::vector<Sum> sums(result.count());
    for_each_tap(node.conv_dims, x.sizes[2], [&](int64_t row, int64_t window, int64_t place) {
      for (int64_t plane = 0; plane < images * filters; ++plane) {
        int64_t first = plane / filters * volume + place;
        int64_t second = plane % (x.sizes[1] * filters) * depth + row;
        int64_t sum = plane * windows + window;
        if (node.op != Op::kConv) std::swap(sum, node.op == Op::kConvInput ? first : second);
        sums[sum] += static_cast<Sum>(a[first].as<T>()) * static_cast<Sum>(b[second].as<T>());
      }
    });
    for (int64_t k = 0; k < result.count(); ++k)
      result.set(k, Literal::of(static_cast<T>(sums[k])));
  });
}

// Calls `visit` with each position of `index` and the place in `source` that it picks. An index out
// of range picks the last entry, as in a kernel.
template <typename Visit>
void for_each_pick(const Array& source, const Array& index, int dim, Visit visit) {
  Layout others{index.sizes, source.layout().strides};
  const int64_t stride = std::exchange(others.strides[dim], 0);
  for (int64_t k = 0; k < index.count(); ++k) {
    const auto pick = std::min<uint64_t>(index[k].bits, source.sizes[dim] - 1);
    visit(k, locate(others, k) + static_cast<int64_t>(pick) * stride);
  }
}

void concatenate(int dim, const Operands& pieces, const Array& result) {
  Layout place = result.layout();
  for (const Array* piece : pieces) {
    place.sizes = piece->sizes;
    copy_elements(result.dtype, piece->buffer->data(), piece->layout(), result.buffer->data(),
                  place);
    place.offset += piece->sizes[dim] * place.strides[dim];
  }
}

void compute(const Node& node, const Operands& operands, const Array& result) {
  const OpKind kind = kind_of(node.op);
  if (kind == OpKind::kSource) {
    for (int64_t k = 0; k < result.count(); ++k) {
      result.set(k, node.op == Op::kIota ? Literal::of(k) : node.literal);
    }
    return;
  }
  const Array& x = *operands[0];
  switch (node.op) {
    case Op::kContiguous:
    case Op::kPacked:
    case Op::kUnpacked:
    case Op::kChecked: result.copy_from(x); break;
    case Op::kView:
      copy_elements(x.dtype, x.buffer->data(), hinted_layout(node.window), result.buffer->data(),
                    result.layout());
      break;
    case Op::kUpdate:
      result.copy_from(x);
      copy_elements(x.dtype, operands[1]->buffer->data(), operands[1]->layout(),
                    result.buffer->data(), hinted_layout(node.window));
      break;
    case Op::kGather:
      for_each_pick(x, *operands[1], node.dim(),
                    [&](int64_t k, int64_t place) { result.set(k, x[place]); });
      break;
    case Op::kCumsum:
    case Op::kCumprod: scan(node, x, result); break;
    case Op::kSmallest:
    case Op::kLargest: sort(node, x, result); break;
    case Op::kMatmul: matmul(x, *operands[1], result); break;
    case Op::kConv:
    case Op::kConvInput:
    case Op::kConvWeight: convolve(node, x, *operands[1], result); break;
    case Op::kPatches: patches(node.conv_dims, x, result); break;
    case Op::kCat: concatenate(node.dim(), operands, result); break;
    case Op::kSoftmax:
    case Op::kLogSoftmax: softmax(node, x, result); break;
    default:
      if (kind == OpKind::kReduce) {
        reduce(node, x, result);
      } else if (is_scatter(node.op)) {
        result.copy_from(x);
        for_each_pick(x, *operands[1], node.dim(), [&](int64_t k, int64_t place) {
          result.set(place,
                     combine(combiner_of(node.op), x.dtype, result[place], (*operands[2])[k]));
        });
      } else {
        elementwise(node, operands, result);
      }
  }
}

Array allocate_array(ScalarType dtype, const Dims& sizes) {
  return {dtype, sizes, BufferRef::make(product(sizes) * byte_width(dtype))};
}

Array converted(const Array& x, ScalarType dtype) {
  if (x.dtype == dtype) return x;
  Array result = allocate_array(dtype, x.sizes);
  for (int64_t k = 0; k < x.count(); ++k) result.set(k, convert(x[k], x.dtype, dtype));
  return result;
}

// A routine with no rule above is LAPACK's, and has no simpler reference than the CPU's own code.
Array call_routine(const Graph& graph, const Node& node, const std::vector<Array>& values) {
  const ScheduledStep step{.work = dense_call(graph, node)};
  const Functions none;
  const Target target;
  const std::unique_ptr<Routine> routine = make_routine({step, none, target, kCPU});
  Addresses addresses;
  for (const NodeId id : node.operands) addresses.push_back(values[id].buffer->data());
  Array tuple;
  for (const Type& type : std::get<Call>(step.work).results) {
    tuple.parts.push_back(allocate_array(type.dtype, hints(type.shape)));
    addresses.push_back(tuple.parts.back().buffer->data());
  }
  RunContext context{graph.symbols->hints};
  const BufferRef scratch = BufferRef::make(routine->scratch_bytes(context));
  context.scratch = scratch->data();
  routine->run(addresses, context);
  return gives_tuple(node.op) ? tuple : tuple.parts[0];
}

Array interpret_decomposition(const Graph& graph, const Node& node,
                              const std::vector<Array>& values) {
  GraphBuilder builder(graph.symbols);
  std::vector<Value> operands;
  std::vector<BufferRef> inputs;
  for (const NodeId id : node.operands) {
    operands.push_back(builder.source(Op::kInput, graph[id].type));
    inputs.push_back(values[id].buffer);
  }
  Array tuple;
  std::vector<NodeId> outputs;
  for (const Value result : node.op == Op::kDequantize
                                ? std::vector{decompose_dequantize(operands)}
                                : routine_rules(node.op).decomposition(node, operands)) {
    tuple.parts.push_back({result.dtype(), hints(result.shape())});
    outputs.push_back(result.id);
  }
  const std::vector<BufferRef> results = interpret(builder.finish(outputs), inputs);
  for (size_t k = 0; k < results.size(); ++k) tuple.parts[k].buffer = results[k];
  return gives_tuple(node.op) ? tuple : tuple.parts[0];
}

Array evaluate_node(const Graph& graph, const Node& node, const std::vector<Array>& values) {
  if (node.op == Op::kResult) return values[node.operands[0]].parts[node.result.value];
  if (has_decomposition(node.op) || node.op == Op::kDequantize)
    return interpret_decomposition(graph, node, values);
  if (is_routine(node.op) && node.op != Op::kMatmul && !is_sort(node.op))
    return call_routine(graph, node, values);
  const auto working = [&](ScalarType dtype) {
    return does_arithmetic(node.op) ? widened(dtype) : dtype;
  };
  std::vector<Array> arrays;
  arrays.reserve(node.operands.size());
  Operands operands;
  for (const NodeId id : node.operands) {
    operands.push_back(&arrays.emplace_back(converted(values[id], working(values[id].dtype))));
  }
  const Array result = allocate_array(working(node.type.dtype), hints(node.type.shape));
  compute(node, operands, result);
  return converted(result, node.type.dtype);
}

}  // namespace

std::vector<BufferRef> interpret(const Graph& graph, std::span<const BufferRef> inputs) {
  std::vector<int> readers_left(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    for (const NodeId operand : node.operands) ++readers_left[operand];
  }
  for (const NodeId output : graph.outputs) ++readers_left[output];

  std::vector<Array> values(graph.nodes.size());
  auto next_input = inputs.begin();
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.op == Op::kInput) {
      values[id] = {node.type.dtype, hints(node.type.shape), *next_input++};
      continue;
    }
    values[id] = evaluate_node(graph, node, values);
    for (const NodeId operand : node.operands) {
      if (--readers_left[operand] == 0) values[operand] = {};
    }
  }
  std::vector<BufferRef> outputs;
  outputs.reserve(graph.outputs.size());
  for (const NodeId output : graph.outputs) outputs.push_back(values[output].buffer);
  return outputs;
}

}  // namespace weft
