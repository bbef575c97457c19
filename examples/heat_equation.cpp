// A physics-informed network. It learns the temperature of a rod, u(t, x), from no data but the
// heat equation u_t = k u_xx, a start of sin(pi x), and ends that are held at 0.
//
// `temperature` is written for one point. The transforms give its derivatives by that point, and
// then do the same for many points at once; `backward` goes through all of it to the weights.
#include <fmt/format.h>
#include <weft/func.h>
#include <weft/weft.h>

#include <numbers>

#include "examples/command_line.h"

namespace {

namespace func = weft::func;
namespace nn = weft::nn;
using std::numbers::pi;
using weft::Tensor;

constexpr double kConductivity = 0.1;
constexpr int64_t kWidth = 32;
constexpr int64_t kPoints = 256;
constexpr int64_t kStepsPerReport = 500;

void solve(int64_t steps, weft::Device device) {
  weft::manual_seed(0);
  nn::Sequential network(nn::Linear(2, kWidth), nn::Tanh(), nn::Linear(kWidth, kWidth), nn::Tanh(),
                         nn::Linear(kWidth, 1));
  network->to(device);

  // Its form meets the conditions at the start and at the ends, whatever the weights.
  const auto temperature = [&](const Tensor& point) {
    const Tensor t = point[0];
    const Tensor x = point[1];
    return (pi * x).sin() + t * x * (1 - x) * network(point).squeeze();
  };
  const auto residual = [&](const Tensor& point) {
    return func::grad(temperature)(point)[0] -
           kConductivity * func::hessian(temperature)(point)[1][1];
  };

  weft::optim::Adam optimizer(network->parameters(), 3e-3);
  const examples::Stopwatch clock;
  for (int64_t step = 1; step <= steps; ++step) {
    const Tensor loss = func::vmap(residual)(weft::rand({kPoints, 2}, device)).square().mean();
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
    if (step % kStepsPerReport == 0)
      fmt::print("Step {}: residual {:.2e}, after {:.1f} s\n", step, loss.item<double>(),
                 clock.seconds());
  }

  const Tensor points = weft::rand({10'000, 2}, device);
  const Tensor exact =
      (-kConductivity * pi * pi * points.select(1, 0)).exp() * (pi * points.select(1, 1)).sin();
  fmt::print("Largest error against the exact solution: {:.4f}\n",
             (func::vmap(temperature)(points) - exact).abs().max().item<double>());
}

}  // namespace

int main(int argc, char** argv) {
  int64_t steps = 2000;
  weft::Device device = weft::kCPU;
  examples::CommandLine line("heat_equation",
                             "Solves the heat equation with a physics-informed network.");
  line.option("--steps", steps, 1, "how many steps to train for");
  line.device(device);
  return line.run(argc, argv, [&] { solve(steps, device); });
}
