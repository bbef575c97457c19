// Two threads that serve requests to a small model, against two processes that do.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft/weft.h>

#include <atomic>
#include <cstdio>
#include <thread>

#include "timing.h"

namespace {

using weft::Tensor;

constexpr int kCallers = 2;
constexpr int kRounds = 7;
constexpr auto kRound = std::chrono::milliseconds(300);

// Gives how many requests it served.
int64_t serve(const std::vector<Tensor>& weights, int64_t batch) {
  std::vector<float> request(batch * weights[0].size(0), 0.5F);
  int64_t served = 0;
  for (const auto end = std::chrono::steady_clock::now() + kRound;
       std::chrono::steady_clock::now() < end; ++served) {
    Tensor x = weft::from_blob(request.data(), {batch, weights[0].size(0)});
    for (size_t k = 0; k < weights.size(); k += 2)
      x = (x.matmul(weights[k]) + weights[k + 1]).relu();
    x.softmax(1).const_data_ptr();
  }
  return served;
}

double in_threads(const std::vector<Tensor>& weights, int64_t batch) {
  std::atomic<int64_t> served = 0;
  std::vector<std::jthread> callers(kCallers);
  for (std::jthread& caller : callers)
    caller = std::jthread([&] { served += serve(weights, batch); });
  callers.clear();
  return static_cast<double>(served);
}

// Each process keeps to one thread, which is the best that they can do.
double in_processes(const std::vector<Tensor>& weights, int64_t batch) {
  static auto* served = new (mmap(nullptr, sizeof(int64_t), PROT_READ | PROT_WRITE,
                                  MAP_SHARED | MAP_ANONYMOUS, -1, 0)) std::atomic<int64_t>;
  *served = 0;
  for (int k = 0; k < kCallers; ++k) {
    if (fork() != 0) continue;
    weft::set_num_threads(1);
    *served += serve(weights, batch);
    _exit(0);
  }
  while (wait(nullptr) > 0) {
  }
  return static_cast<double>(*served);
}

void compare(int64_t batch, int64_t width) {
  std::vector<Tensor> weights;
  for (int layer = 0; layer < 3; ++layer)
    weights.insert(weights.end(), {weft::randn({width, width}) / width, weft::randn({width})});
  weft::eval(weights);
  const auto alone = static_cast<double>(serve(weights, batch));
  std::vector<double> shares(kRounds);
  for (double& share : shares) share = in_threads(weights, batch) / in_processes(weights, batch);
  std::printf("%3ld x %3ld, %6.1f us alone: threads serve %3.0f%% of what processes do\n", batch,
              width, 1e3 * static_cast<double>(kRound.count()) / alone,
              100 * bench::median(shares));
}

}  // namespace

int main() {
  compare(1, 64);
  compare(1, 256);
  compare(32, 256);
}
