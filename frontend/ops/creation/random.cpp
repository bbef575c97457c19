// The distributions, each made from the uniform numbers of random_field.h.
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

#include "frontend/ops/broadcast.h"
#include "frontend/ops/creation/factory.h"
#include "frontend/ops/creation/generated/definitions.h"
#include "frontend/ops/creation/random_field.h"
#include "frontend/ops/write.h"
#include "ir/philox.h"
#include "runtime/trace/examples.h"
#include "weft/generated/reductions.h"

namespace weft {
namespace {

using Source = const std::optional<Generator>&;

constexpr Complaint kBadProbability{"a probability is not between 0 and 1"};
constexpr Complaint kBadSpread{"a standard deviation is negative or NaN"};
constexpr Complaint kBadRate{"a rate is negative or NaN"};
constexpr Complaint kBadWeight{"a weight is negative, infinite or NaN"};
constexpr Complaint kNoWeight{"the weights of a row add up to 0"};

Variable draw(ScalarType dtype, IntArrayRef sizes, Source source) {
  return RandomField(sizes, source).whole(dtype);
}

// Uniform in [0, 1), in the dtype that a float dtype is computed in.
Variable unit_draw(ScalarType dtype, IntArrayRef sizes, Source source) {
  WEFT_CHECK(isFloatingType(dtype), "not defined for {}", dtype);
  return draw(widened(dtype), sizes, source);
}

// Rounding can reach `high` itself, which then wraps round to `low`.
Variable uniform(ScalarType dtype, IntArrayRef sizes, double low, double high, Source source) {
  if (isComplexType(dtype)) {
    const Variable real = uniform(real_type(dtype), sizes, low, high, source);
    return make_complex(real, uniform(real_type(dtype), sizes, low, high, source));
  }
  const Variable unit = unit_draw(dtype, sizes, source);
  const Variable values = (unit * unit.scalar(high - low) + unit.scalar(low)).cast(dtype);
  return choose(values < values.scalar(high), values, values.scalar(low));
}

// 1 - u is never 0.
Variable exponential(ScalarType dtype, IntArrayRef sizes, Source source) {
  return 0 - (1 - unit_draw(dtype, sizes, source)).map(Op::kLog);
}

// The Box-Muller transform. A complex number has half the variance in each part.
Variable gaussian(ScalarType dtype, IntArrayRef sizes, Source source) {
  const Variable energy = exponential(real_type(dtype), sizes, source);
  const Variable angle = unit_draw(real_type(dtype), sizes, source) * (2 * std::numbers::pi);
  if (!isComplexType(dtype)) return (2 * energy).map(Op::kSqrt) * angle.map(Op::kCos);
  const Variable radius = energy.map(Op::kSqrt);
  return make_complex(radius * angle.map(Op::kCos), radius * angle.map(Op::kSin));
}

Variable gaussian(ScalarType dtype, IntArrayRef sizes, double mean, double spread, Source source) {
  WEFT_CHECK(spread >= 0, "std is {}, but cannot be negative", spread);
  const Variable x = gaussian(dtype, sizes, source);
  return x * x.scalar(spread) +
         x.scalar(isComplexType(dtype) ? Scalar(std::complex(mean, mean)) : mean);
}

Variable integers(ScalarType dtype, IntArrayRef sizes, int64_t low, int64_t high, Source source) {
  int64_t span = 0;
  WEFT_CHECK(low < high && !__builtin_sub_overflow(high, low, &span),
             "needs low < high and fewer than 2^63 values, but got {} and {}", low, high);
  WEFT_CHECK(!isComplexType(dtype) && ((dtype != kBool && dtype != kUInt8) || low >= 0) &&
                 (dtype != kBool || high <= 2),
             "values from {} to {} do not fit in {}", low, high - 1, dtype);
  const Variable bits = draw(kInt64, sizes, source);
  check_fits(high - 1, dtype);
  return bits.map(Op::kFmod, bits.scalar(span)) + bits.scalar(check_fits(low, dtype));
}

Variable coin_flips(const Operand& p, IntArrayRef sizes, Source source) {
  if (p.tensor() == nullptr) {
    const double chance = p.number().toDouble();
    WEFT_CHECK(chance >= 0 && chance <= 1, "the probability is {}, but must be between 0 and 1",
               chance);
    const Variable unit = draw(kFloat64, sizes, source);
    return unit < unit.scalar(chance);
  }
  const Variable unit = unit_draw(p.tensor()->scalar_type(), sizes, source);
  const Variable chance = read(p.tensor()->expand(sizes)).detached().cast(unit.dtype());
  return unit < chance.checked(!((0 <= chance) & (chance <= 1)), kBadProbability);
}

// For each target, how many of its row's ascending `bounds` are at most it; never all of them.
Variable count_at_most(const Variable& bounds, const Variable& targets) {
  const int64_t most = bounds.sizes()[1] - 1;
  Variable count = constant(kInt64, targets.sizes(), 0);
  for (uint64_t step = std::bit_floor<uint64_t>(most); step > 0; step /= 2) {
    const Variable more = (count + static_cast<double>(step)).map(Op::kMinimum, count.scalar(most));
    count = choose(bounds.gather(1, more - 1) <= targets, more, count);
  }
  return count;
}

Tensor& overwrite(const Tensor& self, const Variable& elements) {
  return write(self, elements.cast(self.scalar_type()));
}

}  // namespace

Tensor CreationOps::rand(IntArrayRef size, Source generator, const TensorOptions& options) {
  const Factory factory(size, options);
  return factory.finish(uniform(factory.dtype(), size, 0, 1, generator));
}

Tensor CreationOps::randn(IntArrayRef size, Source generator, const TensorOptions& options) {
  const Factory factory(size, options);
  return factory.finish(gaussian(factory.dtype(), size, generator));
}

Tensor CreationOps::rand_like(const Tensor& self, Source generator, const TensorOptions& options,
                              std::optional<MemoryFormat> memory_format) {
  const Factory factory(self, options, memory_format);
  return factory.finish(uniform(factory.dtype(), self.sizes(), 0, 1, generator));
}

Tensor CreationOps::randn_like(const Tensor& self, Source generator, const TensorOptions& options,
                               std::optional<MemoryFormat> memory_format) {
  const Factory factory(self, options, memory_format);
  return factory.finish(gaussian(factory.dtype(), self.sizes(), generator));
}

Tensor CreationOps::randint(int64_t high, IntArrayRef size, Source generator,
                            const TensorOptions& options) {
  return randint(0, high, size, generator, options);
}

Tensor CreationOps::randint(int64_t low, int64_t high, IntArrayRef size, Source generator,
                            const TensorOptions& options) {
  const Factory factory(size, options, kInt64);
  return factory.finish(integers(factory.dtype(), size, low, high, generator));
}

Tensor CreationOps::randint_like(const Tensor& self, int64_t high, Source generator,
                                 const TensorOptions& options,
                                 std::optional<MemoryFormat> memory_format) {
  return randint_like(self, 0, high, generator, options, memory_format);
}

Tensor CreationOps::randint_like(const Tensor& self, int64_t low, int64_t high, Source generator,
                                 const TensorOptions& options,
                                 std::optional<MemoryFormat> memory_format) {
  const Factory factory(self, options, memory_format);
  return factory.finish(integers(factory.dtype(), self.sizes(), low, high, generator));
}

// A Fisher-Yates shuffle. Each swap depends on the last, so it is done here and now; but for
// `vmap`, random keys are sorted.
Tensor CreationOps::randperm(int64_t n, Source generator, const TensorOptions& options) {
  const Factory factory(n, options, kInt64);
  const auto survives = [&](int64_t k) {
    const ScalarType dtype = real_type(factory.dtype());
    return k < 0 || convert(to_literal(k, dtype), dtype, kInt64).as<int64_t>() == k;
  };
  WEFT_CHECK(survives(n - 1) && survives(n - 2), "{} cannot hold {} distinct values",
             factory.dtype(), n);
  if (OpenBatch::innermost() != nullptr)
    return factory.finish(read(argsort(make_tensor(draw(kInt64, {n}, generator)))));
  BufferRef buffer = BufferRef::make(n * byte_width(kInt64));
  auto* order = static_cast<int64_t*>(buffer->data());
  std::iota(order, order + n, int64_t{0});
  const auto [seed, number] = detail::GeneratorImpl::next(generator);
  for (int64_t k = 1; k < n; ++k)
    std::swap(order[k], order[philox::bits(seed, number, k) % (k + 1)]);
  return factory.finish({evaluated_node(kInt64, {n}, std::move(buffer))});
}

Tensor CreationOps::normal(const Operand& mean, const Operand& std, Source generator) {
  WEFT_CHECK(std.tensor() != nullptr || std.number().toDouble() >= 0,
             "std is {}, but cannot be negative", std.number());
  Broadcast call({mean, std});
  Variable spread = call(std);
  if (std.tensor() != nullptr) spread = spread.checked(!(0 <= spread), kBadSpread);
  const Variable centre = call(mean);
  return call.finish(
      (gaussian(call.dtype(), call.sizes(), generator) * spread + centre).flat_in(centre + spread));
}

Tensor CreationOps::normal(double mean, double std, IntArrayRef size, Source generator,
                           const TensorOptions& options) {
  const Factory factory(size, options);
  return factory.finish(gaussian(factory.dtype(), size, mean, std, generator));
}

Tensor CreationOps::bernoulli(const Tensor& self, Source generator) {
  return Factory(self, {}).finish(
      coin_flips(self, self.sizes(), generator).cast(self.scalar_type()).flat_in(read(self)));
}
Tensor CreationOps::bernoulli(const Tensor& self, double p, Source generator) {
  return Factory(self, {}).finish(coin_flips(p, self.sizes(), generator));
}

Tensor CreationOps::poisson(const Tensor& self, Source generator) {
  WEFT_CHECK(self.is_floating_point(), "not defined for {}", self.scalar_type());
  const Variable rate = read(self).cast(kFloat64);
  return Factory(self, {}).finish(rate.checked(!(0 <= rate), kBadRate)
                                      .map(Op::kPoisson, draw(kFloat64, self.sizes(), generator))
                                      .flat_in(rate));
}

// With replacement, a draw searches the running totals. Without, the categories race: each takes an
// exponential time at a rate of its weight.
Tensor CreationOps::multinomial(const Tensor& self, int64_t num_samples, bool replacement,
                                Source generator) {
  WEFT_CHECK(self.is_floating_point() && (self.dim() == 1 || self.dim() == 2) && self.size(-1) > 0,
             "the weights must be a vector or matrix of floats, but are {} of shape {}",
             self.scalar_type(), self.sizes());
  const int64_t categories = self.size(-1);
  WEFT_CHECK(num_samples > 0 && (replacement || num_samples <= categories),
             "cannot draw {} samples from {} categories {} replacement", num_samples, categories,
             replacement ? "with" : "without");
  const Dims sizes{self.numel() / categories, num_samples};
  check_sizes(sizes);
  Variable weights = read(self).detached().cast(kFloat64).reshape({sizes[0], categories});
  weights = weights.checked(!((0 <= weights) & (weights < INFINITY)), kBadWeight);
  const Variable running = weights.scan(Op::kCumsum, 1);
  Variable total = running.narrow(1, categories - 1, 1);
  total = total.checked(total == 0, kNoWeight);
  Tensor picks;
  if (replacement) {
    picks =
        make_tensor(count_at_most(running, draw(kFloat64, sizes, generator) * total.expand(sizes)));
  } else {
    const Variable times = exponential(kFloat64, weights.sizes(), generator) + 0x1p-60;
    picks = std::get<1>(
        topk(make_tensor(weights / total.expand(weights.sizes()) / times), num_samples));
  }
  return self.dim() == 1 ? picks.view(-1) : picks;
}

Tensor& CreationOps::uniform_(const Tensor& self, double a, double b, Source generator) {
  WEFT_CHECK(a <= b, "the range starts at {}, which is above its end, {}", a, b);
  return overwrite(self, uniform(self.scalar_type(), self.sizes(), a, b, generator));
}

Tensor& CreationOps::normal_(const Tensor& self, double mean, double std, Source generator) {
  return overwrite(self, gaussian(self.scalar_type(), self.sizes(), mean, std, generator));
}

Tensor& CreationOps::log_normal_(const Tensor& self, double mean, double std, Source generator) {
  WEFT_CHECK(std > 0, "std is {}, but must be positive", std);
  return overwrite(self,
                   gaussian(self.scalar_type(), self.sizes(), mean, std, generator).map(Op::kExp));
}

Tensor& CreationOps::exponential_(const Tensor& self, double lambd, Source generator) {
  WEFT_CHECK(lambd > 0, "the rate is {}, but must be positive", lambd);
  const Variable times = exponential(self.scalar_type(), self.sizes(), generator);
  return overwrite(self, times / times.scalar(lambd));
}

Tensor& CreationOps::bernoulli_(const Tensor& self, const Operand& p, Source generator) {
  return overwrite(self, coin_flips(p, self.sizes(), generator));
}

Tensor& CreationOps::random_(const Tensor& self, int64_t low, int64_t high, Source generator) {
  return overwrite(self, integers(self.scalar_type(), self.sizes(), low, high, generator));
}

}  // namespace weft
