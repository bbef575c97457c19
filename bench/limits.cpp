// weft against the machine's own limits, and how its costs grow. Each figure is a ratio of times
// taken in turns, or a count.
#include <weft/weft.h>

#include <cstdio>

#include "machine.h"

namespace {

using bench::Step;
using weft::Tensor;

Tensor input(weft::IntArrayRef sizes) {
  Tensor tensor = weft::rand(sizes);
  weft::eval(tensor);
  return tensor;
}

// `floats` is what the step must read and write.
void against_copy(const char* name, int64_t floats, const Step& step) {
  const int64_t bytes = 4 * floats;
  const std::vector<double> times =
      bench::seconds_in_turns({step, bench::copy_of(bytes, bench::Stores::kPlain),
                               bench::copy_of(bytes, bench::Stores::kStreaming)});
  std::printf("%-28s %5.1f GB/s, %3.0f%% of the fastest copy\n", name,
              static_cast<double>(bytes) / times[0] / 1e9,
              100 * std::min(times[1], times[2]) / times[0]);
}

void broadcast_chain() {
  const Tensor x = input({4096, 4096});
  against_copy("broadcast_chain", 2 * x.numel(),
               [&, column = input({4096, 1}), row = input({4096})] {
                 const Tensor y = x * column + row;
                 weft::eval(weft::where(y > 0.0, y * y + 1.0, 1.0 - 0.1 * y) * 0.5 - x);
               });
}

void merge_heads() {
  const Tensor heads = input({16, 12, 256, 64});
  against_copy("merge_heads", 3 * heads.numel(), [&, residual = input({16, 256, 768})] {
    weft::eval(heads.permute({0, 2, 1, 3}).contiguous().reshape({16, 256, 768}) + residual);
  });
}

void rotary() {
  const Tensor x = input({8, 512, 12, 64});
  against_copy("rotary", 2 * x.numel(), [&, cos = input({512, 1, 32}), sin = input({512, 1, 32})] {
    const Tensor a = x.narrow(-1, 0, 32);
    const Tensor b = x.narrow(-1, 32, 32);
    weft::eval(weft::cat({a * cos - b * sin, a * sin + b * cos}, -1));
  });
}

void adam_step() {
  constexpr int64_t kCount = int64_t{1} << 22;
  against_copy("adam_step", 7 * kCount,
               [w = input(kCount), m = input(kCount), v = input(kCount), g = input(kCount)] {
                 m.mul_(0.9).add_(g, 0.1);
                 v.mul_(0.999).addcmul_(g, g, 0.001);
                 w.addcdiv_(m, v.sqrt().add_(1e-8), -0.001);
                 weft::eval({w, m, v});
               });
}

// Streaming a result past the caches would speed up its kernel and slow down the next one.
void consumed_output(const char* name, int64_t rows) {
  const Tensor x = input({rows, 1024});
  against_copy(name, 3 * x.numel(), [&] {
    const Tensor y = x * 2 + 1;
    weft::eval(y);
    weft::eval(y.amax(1));
  });
}

void square_matmul() {
  constexpr int64_t kSide = 1024;
  constexpr int64_t kFlops = 2 * kSide * kSide * kSide;
  const std::vector<double> times = bench::seconds_in_turns(
      {[a = input({kSide, kSide}), b = input({kSide, kSide})] { weft::eval(a.matmul(b)); },
       bench::multiply_adds(kFlops)});
  std::printf("%-28s %5.1f GFLOP/s, %3.0f%% of the multiply-add peak\n", "matmul, 1024 cubed",
              kFlops / times[0] / 1e9, 100 * times[1] / times[0]);
}

void count_after_first_step(const char* name, const std::function<void(int64_t)>& step) {
  step(1);
  weft::reset_stats();
  for (int64_t length = 2; length <= 1000; ++length) step(length);
  const weft::Stats stats = weft::stats();
  std::printf("%-28s %d kernels, %d plans\n", name,
              static_cast<int>(stats.kernels_compiled + stats.disk_cache_hits),
              static_cast<int>(stats.plans_built));
}

void changing_sizes() {
  count_after_first_step("1000 lengths", [weight = input({64, 64})](int64_t length) {
    const Tensor h = weft::tanh(input({length, 64}).matmul(weight) + 1);
    weft::eval((h - h.mean(0, true)).softmax(-1).sum());
  });
  Tensor cache = input({8, 1, 64});
  count_after_first_step("a growing cache", [&](int64_t) {
    const Tensor query = input({8, 1, 64});
    cache = weft::cat({cache, query * 2}, 1);
    weft::eval({cache, query.matmul(cache.transpose(1, 2)).softmax(-1).matmul(cache)});
  });
}

// `dump` runs every pass and no kernel. The layers are side by side, as a deep chain is cut.
Step passes_over(int layers) {
  const Tensor x = input({64, 64});
  std::vector<Tensor> results;
  Tensor total = x;
  for (int k = 0; k < layers; ++k) {
    const Tensor h = weft::tanh(x.matmul(input({64, 64})) + k);
    results.push_back((h - h.mean(-1, true)).exp() * x);
    total = total + results.back().sum(0);
  }
  results.push_back(total);
  return [results] { weft::dump(results, weft::Stage::kLoops); };
}

Step kernel_over(int64_t rows) {
  return [x = input({rows, 1024})] { weft::eval(weft::tanh(x * 2 + 1)); };
}

void growth(const char* name, const Step& small, const Step& large) {
  const std::vector<double> times = bench::seconds_in_turns({small, large});
  std::printf("%-28s %.1f times as long\n", name, times[1] / times[0]);
}

}  // namespace

int main() {
  broadcast_chain();
  merge_heads();
  rotary();
  adam_step();
  consumed_output("written then read, 4 MB", 1024);
  consumed_output("written then read, 12 MB", 3072);
  consumed_output("written then read, 64 MB", 16384);
  square_matmul();
  changing_sizes();
  growth("10 times the nodes", passes_over(20), passes_over(200));
  growth("10 times the elements", kernel_over(16384), kernel_over(163840));
}
