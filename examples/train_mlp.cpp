// Trains a two-layer classifier with Adam. It is ordinary eager code: the training loop never asks
// for evaluation, yet each step runs as a few fused kernels.
#include <fmt/format.h>
#include <weft/weft.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <utility>
#include <vector>

#include "examples/command_line.h"
#include "examples/graph_summary.h"
#include "examples/idx.h"

namespace {

using examples::LabelledImages;
using weft::Tensor;

constexpr int64_t kHidden = 256;
constexpr int64_t kBatch = 128;
constexpr double kLearningRate = 1e-3;
constexpr double kBeta1 = 0.9;
constexpr double kBeta2 = 0.999;
constexpr double kEpsilon = 1e-8;

class Classifier {
 public:
  Classifier(int64_t pixels, int64_t classes) {
    add_layer(pixels, kHidden);
    add_layer(kHidden, classes);
  }

  Tensor logits(const Tensor& images) const {
    const Tensor hidden = weft::gelu(images.matmul(weights_[0]) + weights_[1]);
    return hidden.matmul(weights_[2]) + weights_[3];
  }

  // Returns the batch's loss.
  Tensor train_step(const LabelledImages& data, const Tensor& batch) {
    const Tensor images = data.images.index_select(0, batch);
    const Tensor labels = data.labels.index_select(0, batch);
    const Tensor loss = -logits(images).log_softmax(1).gather(1, labels.unsqueeze(1)).mean();
    loss.backward();
    adam_update();
    return loss.detach();
  }

  double accuracy(const LabelledImages& data) const {
    const weft::NoGradGuard no_grad;
    return (logits(data.images).argmax(1) == data.labels).mean(weft::kFloat64).item<double>();
  }

  const std::vector<Tensor>& weights() const { return weights_; }

 private:
  void add_layer(int64_t inputs, int64_t outputs) {
    const double bound = 1 / std::sqrt(static_cast<double>(inputs));
    for (const Tensor& weight : {weft::empty({inputs, outputs}), weft::empty({outputs})}) {
      weights_.push_back(weight.uniform_(-bound, bound).requires_grad_());
      means_.push_back(weft::zeros_like(weight));
      squares_.push_back(weft::zeros_like(weight));
      // So that the first step is the same graph as the rest.
      weft::eval({weight, means_.back(), squares_.back()});
    }
  }

  void adam_update() {
    const weft::NoGradGuard no_grad;
    ++steps_;
    const double rate = kLearningRate / (1 - std::pow(kBeta1, steps_));
    const double correction = std::sqrt(1 - std::pow(kBeta2, steps_));
    for (size_t k = 0; k < weights_.size(); ++k) {
      const Tensor grad = std::exchange(weights_[k].mutable_grad(), {});
      means_[k].mul_(kBeta1).add_(grad, 1 - kBeta1);
      squares_[k].mul_(kBeta2).addcmul_(grad, grad, 1 - kBeta2);
      weights_[k].addcdiv_(means_[k], squares_[k].sqrt() / correction + kEpsilon, -rate);
    }
  }

  std::vector<Tensor> weights_;
  std::vector<Tensor> means_;
  std::vector<Tensor> squares_;
  int steps_ = 0;
};

void train(Classifier& model, const examples::DataSet& data, int64_t epochs) {
  constexpr int64_t kStepsPerReport = 100;
  const int64_t count = data.train.images.size(0);
  const int64_t steps = (count + kBatch - 1) / kBatch;
  for (int epoch = 1; epoch <= epochs; ++epoch) {
    const examples::Stopwatch watch;
    const Tensor order = weft::randperm(count);
    for (int64_t step = 1; step <= steps; ++step) {
      const Tensor loss =
          model.train_step(data.train, order.slice(0, (step - 1) * kBatch, step * kBatch));
      if (step % kStepsPerReport == 0 || step == steps) {
        fmt::print("  epoch {} step {:>3}/{}  loss {:.4f}\n", epoch, step, steps,
                   loss.item<float>());
        std::fflush(stdout);
      }
    }
    const double seconds = watch.seconds();
    fmt::print("Epoch {} took {:.3f} s; test accuracy {:.2f}%\n", epoch, seconds,
               100 * model.accuracy(data.test));
  }
}

double step_milliseconds(const examples::DataSet& data, weft::Mode mode) {
  constexpr int kSteps = 300;
  const weft::ModeGuard guard(mode);
  Classifier model(data.train.images.size(1), data.classes);
  const Tensor batch = weft::randperm(data.train.images.size(0)).slice(0, 0, kBatch);
  const auto run = [&] {
    const examples::Stopwatch watch;
    for (int step = 1; step < kSteps; ++step) model.train_step(data.train, batch);
    model.train_step(data.train, batch).item<float>();
    return 1000 * watch.seconds() / kSteps;
  };
  run();  // Compiles whatever is new.
  return run();
}

void demonstrate(const std::string& folder, int64_t epochs) {
  const examples::DataSet data = examples::load_data_set(folder);
  fmt::print("{} training and {} test images; a {}-{}-{} network, batches of {}, {} threads\n",
             data.train.images.size(0), data.test.images.size(0), data.train.images.size(1),
             kHidden, data.classes, kBatch, weft::get_num_threads());
  weft::manual_seed(0);
  Classifier model(data.train.images.size(1), data.classes);
  train(model, data, epochs);
  const double accuracy = model.accuracy(data.test);
  {
    const weft::ModeGuard lazy(weft::Mode::kLazy);
    model.train_step(data.train, weft::randperm(data.train.images.size(0)).slice(0, 0, kBatch));
    fmt::print("\nOne training step. {}", examples::summarise_fusion(model.weights()));
  }
  const double fused = step_milliseconds(data, weft::Mode::kLazy);
  const double eager = step_milliseconds(data, weft::Mode::kEager);
  fmt::print("\nTest accuracy: {:.2f}%\nStep time: {:.3f} ms fused, {:.3f} ms eager ({:.2f}x)\n",
             100 * accuracy, fused, eager, eager / fused);
}

}  // namespace

int main(int argc, char** argv) {
  std::string folder = examples::kFashionMnist;
  int64_t epochs = 3;
  examples::CommandLine line(
      "train_mlp",
      "Trains a GELU network with one hidden layer on an image data set in the IDX format.");
  line.option("--data", folder, examples::kDataHelp);
  line.option("--epochs", epochs, 1, "passes over the training set");
  return line.run(argc, argv, [&] { demonstrate(folder, epochs); });
}
