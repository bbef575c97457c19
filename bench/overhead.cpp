// What small operations cost. It builds against weft or libtorch; versus_libtorch.py runs both.
#ifdef BENCH_LIBTORCH
#include <torch/types.h>
#else
#include <weft/weft.h>
namespace torch = weft;
#endif

#include <cstdio>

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

// With any argument, it stops at a first result.
int main(int argc, char** /*argv*/) {
  if (argc > 1)
    return int{!(first_element(torch::tanh(torch::randn({1000}) * 2 + 1).sum()) <= 1000)};
  tiny_chain();
  row_write();
  single_elements();
}
