// The network of train_cnn, and a step of its training.
#pragma once
#include <weft/weft.h>

namespace examples {

inline constexpr int64_t kCnnBatch = 100;

/// For grey, square images.
inline weft::nn::Sequential small_cnn(int64_t side, int64_t classes) {
  using namespace weft::nn;
  const auto stage = [](int64_t inputs, int64_t outputs) {
    return Sequential(Conv2d(Conv2dOptions(inputs, outputs, 3).padding(1).bias(false)),
                      BatchNorm2d(outputs), ReLU(), MaxPool2d(2));
  };
  Sequential net;
  net->push_back(stage(1, 32));
  net->push_back(stage(32, 64));
  net->push_back(Flatten());
  net->push_back(Linear(64 * (side / 4) * (side / 4), 128));
  net->push_back(ReLU());
  net->push_back(Dropout(0.25));
  net->push_back(Linear(128, classes));
  return net;
}

/// Gives the loss, of which `weight` times the gradient is taken.
double train_step(auto& net, weft::optim::Optimizer& optimizer, const weft::Tensor& images,
                  const weft::Tensor& labels, double weight = 1) {
  const weft::Tensor loss = weft::nn::functional::cross_entropy(net(images), labels);
  loss.backward(weft::full_like(loss, weight));
  optimizer.step();
  optimizer.zero_grad();
  return loss.item<double>();
}

}  // namespace examples
