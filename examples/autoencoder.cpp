// Trains a variational autoencoder on Fashion-MNIST, and draws what it decodes from random codes.
#include <fmt/format.h>
#include <stb/stb_image_write.h>
#include <weft/data.h>
#include <weft/nn.h>

#include <cstdio>

#include "examples/command_line.h"
#include "examples/idx.h"

namespace {

namespace nn = weft::nn;
using weft::Tensor;

constexpr int64_t kBatch = 128;
constexpr int64_t kHidden = 400;
constexpr int64_t kCode = 16;
constexpr int64_t kSamplesPerSide = 8;
constexpr int64_t kStepsPerReport = 100;

struct Request {
  std::string data = examples::kFashionMnist;
  std::string output = "samples.png";
  int64_t epochs = 5;
  weft::Device device = weft::kCPU;
};

struct Autoencoder : nn::Module {
  Autoencoder(int64_t height, int64_t width)
      : encoder(nn::Flatten(), nn::Linear(height * width, kHidden), nn::ReLU(),
                nn::Linear(kHidden, 2 * kCode)),
        decoder(nn::Linear(kCode, kHidden), nn::ReLU(), nn::Linear(kHidden, height * width),
                nn::Unflatten(nn::UnflattenOptions(1, {1, height, width}))) {
    register_module("encoder", encoder);
    register_module("decoder", decoder);
  }

  // For each image: how badly it is rebuilt, and how far its code is from a standard normal.
  Tensor loss(const Tensor& images) const {
    const std::vector<Tensor> code = encoder(images).chunk(2, 1);
    const Tensor& mean = code[0];
    const Tensor& log_variance = code[1];
    const Tensor logits = decoder(mean + weft::randn_like(mean) * (log_variance / 2).exp());
    const Tensor error =
        weft::binary_cross_entropy_with_logits(logits, images, {}, {}, weft::Reduction::Sum);
    const Tensor divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum() / 2;
    return (error + divergence) / images.size(0);
  }

  nn::Sequential encoder, decoder;
};

void draw(const Autoencoder& model, const Request& request) {
  const weft::NoGradGuard no_grad;
  const Tensor samples =
      model.decoder(weft::randn({kSamplesPerSide * kSamplesPerSide, kCode}, request.device))
          .sigmoid();
  const Tensor sheet = samples.squeeze(1)
                           .unflatten(0, {kSamplesPerSide, -1})
                           .transpose(1, 2)
                           .flatten(2)
                           .flatten(0, 1);
  const Tensor pixels = (sheet * 255).round().to(weft::kCPU, weft::kUInt8);
  if (stbi_write_png(request.output.c_str(), static_cast<int>(pixels.size(1)),
                     static_cast<int>(pixels.size(0)), 1, pixels.const_data_ptr(), 0) == 0)
    throw std::runtime_error("cannot write " + request.output);
  fmt::print("Wrote {}\n", request.output);
}

void train(const Request& request) {
  weft::manual_seed(0);
  weft::data::datasets::MNIST data(request.data);
  Autoencoder model(data.images().size(2), data.images().size(3));
  model.to(request.device);
  weft::optim::Adam optimizer(model.parameters());
  const auto loader =
      weft::data::make_data_loader(data.map(weft::data::transforms::Stack<>()), kBatch);
  int64_t step = 0;
  for (int64_t epoch = 1; epoch <= request.epochs; ++epoch) {
    for (const auto& batch : *loader) {
      optimizer.zero_grad();
      const Tensor loss = model.loss(batch.data.to(request.device));
      loss.backward();
      optimizer.step();
      if (++step % kStepsPerReport != 0) continue;
      fmt::print("epoch {}/{}  step {:>4}  loss {:.1f}\n", epoch, request.epochs, step,
                 loss.item<double>());
      std::fflush(stdout);
    }
  }
  draw(model, request);
}

}  // namespace

int main(int argc, char** argv) {
  Request request;
  examples::CommandLine line("autoencoder",
                             "Learns to draw images like those of a data set in MNIST's format.");
  line.option("--data", request.data,
              "the folder with train-images-idx3-ubyte and its labels, gzipped or not");
  line.option("--epochs", request.epochs, 1, "passes over the training set");
  line.option("--output", request.output, "the PNG to write");
  line.device(request.device);
  return line.run(argc, argv, [&] { train(request); });
}
