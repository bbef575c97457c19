// What small operations cost. It builds against weft or libtorch; versus_libtorch.py runs both.
#ifdef BENCH_LIBTORCH
#include <torch/types.h>
#include <torch/utils.h>
#else
#include <weft/weft.h>
namespace torch = weft;
#endif

#include <cstdio>
#include <string_view>

#include "timing.h"

namespace {

using torch::Tensor;

// Each step ends by reading an element, so a lazy engine has done all the work by then.
float first_element(const Tensor& tensor) { return *tensor.const_data_ptr<float>(); }

void report(const char* name, int operations, const bench::Step& step) {
  constexpr double kSeconds = 0.4;
  std::printf("%s\t%.1f\n", name, 1e9 * bench::median_seconds(step, kSeconds) / operations);
}

void tiny_chain() {
  const Tensor start = torch::randn({16});
  const Tensor y = torch::randn({16});
  first_element(start);
  first_element(y);
  report("a chain of tiny ops, per op", 100, [&] {
    Tensor x = start;
    for (int k = 0; k < 25; ++k) x = torch::tanh(x * y + 0.5) - y;
    first_element(x);
  });
}

void mixed_chain() {
  const Tensor start = torch::randn({4, 4});
  const Tensor row = torch::randn({4});
  first_element(start);
  first_element(row);
  report("with views and mixed shapes, per op", 100, [&] {
    Tensor x = start;
    for (int k = 0; k < 20; ++k) x = torch::tanh(x.t() * row) + start[1];
    first_element(x);
  });
}

void tiny_training_step() {
  const Tensor x = torch::randn({8, 4});
  const Tensor target = torch::randn({8, 2});
  std::vector weights{torch::randn({4, 8}), torch::randn({8}), torch::randn({8, 2}),
                      torch::randn({2})};
  for (const Tensor& weight : weights) weight.requires_grad_();
  report("a tiny training step", 1, [&] {
    const Tensor hidden = torch::tanh(x.matmul(weights[0]) + weights[1]);
    const Tensor loss = (hidden.matmul(weights[2]) + weights[3] - target).square().mean();
    loss.backward();
    const torch::NoGradGuard no_grad;
    for (const Tensor& weight : weights) {
      weight.add_(weight.grad(), -0.01);
      weight.mutable_grad() = Tensor();
    }
    first_element(loss);
  });
}

// A linear plant under a small network's control. The first steps may compile.
void control_loop() {
  constexpr int kWarmUp = 100;
  constexpr int kSteps = 1'000'000;
  const Tensor plant = torch::randn({12, 12}) / 4;
  const Tensor inner = torch::randn({32, 12});
  const Tensor outer = torch::randn({12, 32}) / 8;
  Tensor state = torch::randn({12});
  double slowest = 0;
  for (int step = -kWarmUp; step < kSteps; ++step) {
    const double seconds = bench::seconds_of([&] {
      state = plant.matmul(state).tanh() + outer.matmul(inner.matmul(state).tanh()).clamp(-1, 1);
      first_element(state);
    });
    if (step >= 0) slowest = std::max(slowest, seconds);
  }
  std::printf("the slowest of a million control steps\t%.1f\n", 1e9 * slowest);
}

void row_write() {
  constexpr int64_t kSide = 8192;
  const Tensor table = torch::zeros({kSide, kSide});
  const Tensor row = torch::randn({kSide});
  first_element(table);
  first_element(row);
  int64_t next = 0;
  report("writing one row of 256 MB", 1, [&] {
    table[next++ % kSide].copy_(row);
    first_element(table);
  });
}

void shared_memory() {
  constexpr int64_t kRows = 100'000;
  constexpr int64_t kWidth = 128;
  std::vector<float> memory(kRows * kWidth);
  const Tensor table = torch::from_blob(memory.data(), {kRows, kWidth});
  const Tensor rows = torch::randint(kRows, {8});
  report("8 rows of the host's 51 MB", 1, [&] { first_element(table.index_select(0, rows)); });
  report("adding 1 to them all in place", 1, [&] { table.add_(1); });
}

void single_elements() {
  constexpr int kCount = 100000;
  const Tensor x = torch::zeros({kCount});
  report("filling elements, each", kCount, [&] {
    for (int k = 0; k < kCount; ++k) x[k] = k;
    first_element(x);
  });
  float sum = 0;
  report("reading elements, each", kCount, [&] {
    for (int k = 0; k < kCount; ++k) sum += x[k].item<float>();
  });
}

}  // namespace

// With the argument `first`, it stops at a first result. With `control`, it runs that loop alone.
int main(int argc, char** argv) {
  const std::string_view part = argc > 1 ? argv[1] : "";
  if (part == "first")
    return int{!(first_element(torch::tanh(torch::randn({1000}) * 2 + 1).sum()) <= 1000)};
  if (part == "control") {
    control_loop();
    return 0;
  }
  tiny_chain();
  mixed_chain();
  tiny_training_step();
  row_write();
  shared_memory();
  single_elements();
}
