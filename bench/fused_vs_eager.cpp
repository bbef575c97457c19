// Each case runs in fused and in eager mode, on square float32 matrices from 16 KB to 64 MB.
// With `--device=cuda` first among the arguments, they run on the GPU, and up to 256 MB.
// `GB` is the rate of the bytes that the case must read and write, in whichever mode.
#include <benchmark/benchmark.h>
#include <weft/weft.h>

#include <array>
#include <cstdio>
#include <functional>
#include <string>
#include <utility>

namespace {

using weft::Tensor;
using Step = std::function<void()>;

weft::Device device = weft::kCPU;

Tensor input(weft::IntArrayRef sizes) {
  Tensor tensor = weft::randn(sizes, device);
  weft::eval(tensor);
  return tensor;
}

Tensor tanh_gelu(const Tensor& h) {
  const Tensor cube = h * h * h;
  const Tensor inner = 0.7978845608 * (h + 0.044715 * cube);
  const Tensor gate = 1 + inner.tanh();
  return 0.5 * h * gate;
}

Tensor normalise(const Tensor& x, const Tensor& gain, const Tensor& bias) {
  const Tensor centred = x - x.mean(-1, true);
  const Tensor variance = (centred * centred).mean(-1, true);
  return centred * (variance + 1e-5).rsqrt() * gain + bias;
}

Step bias_gelu(int64_t n) {
  return [x = input({n, n}), bias = input({n})] { weft::eval(tanh_gelu(x + bias)); };
}

Step broadcast(int64_t n) {
  return [x = input({n, n}), row = input({n}), column = input({n, 1})] {
    const Tensor scaled = x * row;
    const Tensor shifted = scaled + column;
    weft::eval(shifted.relu() * column - row);
  };
}

Step transpose_add(int64_t n) {
  return [x = input({n, n}), y = input({n, n})] {
    const Tensor turned = x.transpose(0, 1).contiguous();
    weft::eval(turned * 2 + y);
  };
}

Step softmax(int64_t n) {
  return [x = input({n, n})] {
    const Tensor powers = (x - x.amax(-1, true)).exp();
    weft::eval(powers / powers.sum(-1, true));
  };
}

Step layer_norm(int64_t n) {
  return [x = input({n, n}), gain = input({n}), bias = input({n})] {
    weft::eval(normalise(x, gain, bias));
  };
}

Step adam_step(int64_t n) {
  return [weight = input({n, n}), grad = input({n, n}), mean = weft::zeros({n, n}, device),
          square = weft::zeros({n, n}, device)] {
    mean.mul_(0.9).add_(grad, 0.1);
    square.mul_(0.999).addcmul_(grad, grad, 0.001);
    const Tensor denominator = square.sqrt() + 1e-8;
    weft::eval(weight.addcdiv_(mean, denominator, -1e-3));
  };
}

Step forward_backward(int64_t n) {
  return [x = input({n, n}).requires_grad_(), gain = input({n}).requires_grad_(),
          bias = input({n}).requires_grad_()] {
    const Tensor loss = tanh_gelu(normalise(x, gain, bias)).mean();
    weft::eval(weft::autograd::grad({loss}, {x, gain, bias}));
  };
}

Step tiny_chain(int64_t n) {
  return [start = input({n})] {
    Tensor x = start;
    for (int k = 0; k < 50; ++k) x = x * 0.5 + start;
    weft::eval(x);
  };
}

Step matmul(int64_t n) {
  return [a = input({n, n}), b = input({n, n})] { weft::eval(a.matmul(b)); };
}

struct Case {
  const char* name;
  Step (*prepare)(int64_t n);
  int matrices_moved;
  int64_t largest = 8192;
};

constexpr std::array kCases{
    Case{"bias_gelu", bias_gelu, 2},
    Case{"broadcast", broadcast, 2},
    Case{"transpose_add", transpose_add, 3},
    Case{"softmax", softmax, 2},
    Case{"layer_norm", layer_norm, 2},
    Case{"adam_step", adam_step, 7},
    Case{"forward_backward", forward_backward, 2},
    Case{"tiny_chain", tiny_chain, 0, 64},
    Case{"matmul", matmul, 3, 1024},
};

void run(benchmark::State& state, const Case& work, weft::Mode mode) {
  const weft::ModeGuard guard(mode);
  const int64_t n = state.range(0);
  const Step step = work.prepare(n);
  const auto run_steps = [&](int count) {
    for (int k = 0; k < count; ++k) step();
    if (device.is_cuda()) weft::cuda::synchronize();
  };
  // The first step compiles, and so does the second if the first changed its inputs.
  run_steps(2);
  weft::reset_stats();
  // A GPU works on one step while the host records the next.
  const int batch = device.is_cuda() ? 10 : 1;
  while (state.KeepRunningBatch(batch)) run_steps(batch);
  using benchmark::Counter;
  state.counters["kernels"] = {static_cast<double>(weft::stats().kernels_launched),
                               Counter::kAvgIterations};
  if (work.matrices_moved == 0) return;
  state.counters["GB"] = {static_cast<double>(work.matrices_moved * n * n * sizeof(float)) / 1e9,
                          Counter::kIsIterationInvariantRate};
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1 && std::string(argv[1]) == "--device=cuda") {
    if (!weft::cuda::is_available()) {
      std::fputs("There is no GPU to use.\n", stderr);
      return 2;
    }
    device = weft::kCUDA;
    std::swap(argv[0], argv[1]);
    ++argv;
    --argc;
  }
  for (const Case& work : kCases) {
    for (const int64_t n : {64, 256, 1024, 2048, 4096, 8192}) {
      if (n > work.largest || (n == 8192 && device.is_cpu())) continue;
      for (const auto& [name, mode] :
           {std::pair{"/fused", weft::Mode::kLazy}, {"/eager", weft::Mode::kEager}}) {
        benchmark::RegisterBenchmark((std::string(work.name) + name).c_str(), run, work, mode)
            ->Arg(n)
            ->UseRealTime()
            ->Unit(benchmark::kMicrosecond);
      }
    }
  }
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  benchmark::RunSpecifiedBenchmarks();
}
