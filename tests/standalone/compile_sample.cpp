// Exports the programs that run_sample.cpp runs.
#include <cstdio>

#include "weft/weft.h"

namespace {

using weft::Tensor;

// It has a symbol, kernels that call SLEEF and libm, each kind of routine, and a data check.
void export_inference(const std::filesystem::path& folder) {
  const Tensor twice = weft::eye(32) * 2;
  const auto function = [&](weft::TensorList x) -> std::vector<Tensor> {
    const Tensor y = (x[0].mm(twice) / 4).atan().sinh();
    return {y, std::get<1>(y.topk(1)),
            std::get<1>(weft::linalg_qr(twice)).diagonal().index_select(0, x[1])};
  };
  weft::capture(function, {weft::ones({40, 32}), weft::zeros(1, weft::kInt64)},
                {.dynamic_dims = {{0, 0, "rows", 1, 1000}}})
      .export_to(folder, {.name = "sample"});
}

// A convolution, attention and a step of Adam.
void export_training(const std::filesystem::path& folder) {
  weft::manual_seed(0);
  weft::nn::Conv2d convolve(weft::nn::Conv2dOptions(3, 32, 3).padding(1));
  weft::optim::Adam optimizer(convolve->parameters(), 0.01);
  const auto step = [&](weft::TensorList x) {
    optimizer.zero_grad();
    const Tensor tokens = convolve(x[0]).relu().flatten(2).mT();
    const Tensor loss =
        (weft::scaled_dot_product_attention(tokens, tokens, tokens) - 1).square().mean();
    loss.backward();
    optimizer.step();
    return std::vector{loss};
  };
  const Tensor example = weft::randn({4, 3, 16, 16});
  step(example);
  weft::capture(step, example).export_to(folder, {.name = "training"});
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw weft::Error("usage: weft_compile_sample FOLDER FOLDER");
  export_inference(argv[1]);
  export_training(argv[2]);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
