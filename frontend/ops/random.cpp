// Random numbers are a pure function of the seed, the draw's number and the element's position. So
// they fuse like any other op, and are the same whenever and however often they are computed.
#include <atomic>
#include <numbers>
#include <numeric>

#include "frontend/ops/arguments.h"
#include "frontend/ops/factory.h"
#include "frontend/ops/variables.h"
#include "frontend/ops/write.h"
#include "frontend/tensor_impl.h"
#include "ir/check.h"
#include "ir/philox.h"
#include "weft/factories.h"

namespace weft {
namespace {

std::atomic<uint64_t> current_seed{0};
std::atomic<uint64_t> draws_taken{0};

Variable draw(ScalarType dtype, const Dims& sizes) {
  return record_op({Op::kRandom, dtype, sizes},
                   {run_time_scalar(kInt64, sizes, {current_seed}),
                    run_time_scalar(kInt64, sizes, {draws_taken++}), iota(sizes)});
}

Variable with_number(Op op, const Variable& x, const Scalar& number) {
  return elementwise(op, {x, run_time_scalar(x.dtype(), x.sizes(), to_literal(number, x.dtype()))});
}

Variable uniform(const Factory& factory) {
  WEFT_CHECK(isFloatingType(factory.dtype()), "{}: not defined for {}. Use randint().",
             factory.op(), factory.dtype());
  return draw(factory.dtype(), factory.sizes());
}

// The Box-Muller transform. 1 - u is never 0.
Variable normal(const Factory& factory) {
  const Variable one = constant(factory.dtype(), factory.sizes(), 1);
  const Variable log = elementwise(Op::kLog, {elementwise(Op::kSub, {one, uniform(factory)})});
  const Variable radius = elementwise(Op::kSqrt, {with_number(Op::kMul, log, -2)});
  const Variable angle = with_number(Op::kMul, uniform(factory), 2 * std::numbers::pi);
  return elementwise(Op::kMul, {radius, elementwise(Op::kCos, {angle})});
}

Tensor uniform_tensor(const Factory& factory) { return factory.finish(uniform(factory)); }
Tensor normal_tensor(const Factory& factory) { return factory.finish(normal(factory)); }

Variable rescale(const Variable& x, double scale, double shift) {
  return with_number(Op::kAdd, with_number(Op::kMul, x, scale), shift);
}

}  // namespace

void manual_seed(uint64_t seed) {
  current_seed = seed;
  draws_taken = 0;
}

Tensor rand(IntArrayRef sizes, const TensorOptions& options) {
  return uniform_tensor({"rand", sizes, options});
}
Tensor randn(IntArrayRef sizes, const TensorOptions& options) {
  return normal_tensor({"randn", sizes, options});
}
Tensor rand_like(const Tensor& self, const TensorOptions& options) {
  return uniform_tensor({"rand_like", self, options});
}
Tensor randn_like(const Tensor& self, const TensorOptions& options) {
  return normal_tensor({"randn_like", self, options});
}

Tensor randint(int64_t high, IntArrayRef sizes, const TensorOptions& options) {
  return randint(0, high, sizes, options);
}

Tensor randint(int64_t low, int64_t high, IntArrayRef sizes, const TensorOptions& options) {
  const Factory factory("randint", sizes, options, kInt64);
  int64_t span = 0;
  WEFT_CHECK(low < high && !__builtin_sub_overflow(high, low, &span),
             "randint: needs low < high and fewer than 2^63 values, but got {} and {}", low, high);
  const bool is_narrow = elementSize(factory.dtype()) == 1;
  WEFT_CHECK(!is_narrow || (low >= 0 && high <= (factory.dtype() == kBool ? 2 : UINT8_MAX + 1)),
             "randint: values from {} to {} do not fit in {}", low, high - 1, factory.dtype());
  return factory.finish(
      with_number(Op::kAdd, with_number(Op::kFmod, draw(kInt64, factory.sizes()), span), low));
}

// A Fisher-Yates shuffle. Each swap depends on the last, so it is done here and now.
Tensor randperm(int64_t count, const TensorOptions& options) {
  const Factory factory("randperm", count, options, kInt64);
  const Literal last = convert(to_literal(count - 1, factory.dtype()), factory.dtype(), kInt64);
  WEFT_CHECK(count == 0 || last.as<int64_t>() == count - 1,
             "randperm: {} cannot hold {} distinct values", factory.dtype(), count);
  BufferRef buffer = BufferRef::make(count * byte_width(kInt64));
  auto* order = static_cast<int64_t*>(buffer->data());
  std::iota(order, order + count, int64_t{0});
  const uint64_t seed = current_seed;
  const uint64_t number = draws_taken++;
  for (int64_t k = 1; k < count; ++k)
    std::swap(order[k], order[philox::bits(seed, number, k) % (k + 1)]);
  return factory.finish({evaluated_node(kInt64, {count}, std::move(buffer))});
}

// Rounding can reach `to` itself, which then wraps round to `from`.
Tensor& Tensor::uniform_(double from, double to) const {
  WEFT_CHECK(from <= to, "uniform_: from is {}, which is above to, {}", from, to);
  const Variable values = rescale(uniform({"uniform_", *this, {}}), to - from, from);
  const Variable start = run_time_scalar(scalar_type(), sizes(), to_literal(from, scalar_type()));
  write("uniform_", *this,
        elementwise(Op::kWhere, {with_number(Op::kLt, values, to), values, start}));
  return chain(*this);
}

Tensor& Tensor::normal_(double mean, double std) const {
  WEFT_CHECK(std >= 0, "normal_: std is {}, but cannot be negative", std);
  write("normal_", *this, rescale(normal({"normal_", *this, {}}), std, mean));
  return chain(*this);
}

}  // namespace weft
