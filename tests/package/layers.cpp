// Layers, loaders and optimisers as a libtorch program spells them. It prints a name and a number
// on each line, and must print the same when built against libtorch.

#include <torch/torch.h>

#include <iomanip>
#include <iostream>

namespace {

namespace nn = torch::nn;

torch::Tensor waves(torch::IntArrayRef sizes) {
  const torch::Tensor like = torch::empty(sizes);
  return torch::arange(like.numel(), torch::kFloat64).square().sin().view(sizes);
}

void show(const std::string& name, const torch::Tensor& x) {
  std::cout << name << ' ' << std::setprecision(12)
            << (x * waves(x.sizes()).cos()).sum().abs().item<double>() << '\n';
}

template <typename Layer>
Layer fixed(Layer layer) {
  const torch::NoGradGuard no_grad;
  layer->to(torch::kFloat64);
  layer->eval();
  for (torch::Tensor& p : layer->parameters()) p.copy_(waves(p.sizes()) / 2);
  return layer;
}

struct Squares : torch::data::Dataset<Squares> {
  torch::data::Example<> get(size_t index) override {
    const auto i = static_cast<double>(index);
    return {waves({1, 2, 2}).to(torch::kFloat32) * i, torch::full({}, i * i)};
  }
  std::optional<size_t> size() const override { return 7; }
};

struct Net : nn::Cloneable<Net> {
  Net() { Net::reset(); }
  void reset() override { layer = register_module("layer", nn::Linear(3, 2)); }
  nn::Linear layer{nullptr};
};

void sequences() {
  const torch::Tensor x = waves({5, 2, 4});
  auto [y, state] = fixed(nn::LSTM(nn::LSTMOptions(4, 3).num_layers(2).bidirectional(true)))(x);
  show("lstm", y);
  show("lstm_cell_state", std::get<1>(state));
  show("gru", std::get<0>(fixed(nn::GRU(nn::GRUOptions(4, 3).batch_first(true)))(x)));
  show("rnn", std::get<0>(fixed(nn::RNN(nn::RNNOptions(4, 3).nonlinearity(torch::kReLU)))(x)));
  show("lstm_cell", std::get<0>(fixed(nn::LSTMCell(4, 3))(x[0])));
  show("gru_cell", fixed(nn::GRUCell(4, 3))(x[0]));
  show("attention", std::get<0>(fixed(nn::MultiheadAttention(4, 2))(x, x, x)));
  show("encoder_layer", fixed(nn::TransformerEncoderLayer(
                            nn::TransformerEncoderLayerOptions(4, 2).dim_feedforward(8)))(x));
}

void images() {
  nn::Sequential net(
      nn::ReflectionPad2d(1),
      nn::Upsample(
          nn::UpsampleOptions().scale_factor(std::vector<double>{2, 2}).mode(torch::kNearest)),
      nn::InstanceNorm2d(4), nn::PixelShuffle(2), nn::PReLU(), nn::AdaptiveMaxPool2d(3), nn::Mish(),
      nn::Functional(torch::tanh));
  show("sequential", fixed(net)->forward(waves({2, 4, 3, 3})));
  show("any", nn::AnyModule(fixed(nn::Linear(3, 2))).forward(waves({4, 3})));
  const auto original = fixed(std::make_shared<Net>());
  show("clone",
       std::dynamic_pointer_cast<Net>(original->clone())->layer->weight.to(torch::kFloat32));
}

void loaders() {
  namespace data = torch::data;
  for (const size_t workers : {0, 2}) {
    auto loader = data::make_data_loader<data::samplers::SequentialSampler>(
        Squares().map(data::transforms::Normalize<>(0.5, 2)).map(data::transforms::Stack<>()),
        data::DataLoaderOptions().batch_size(3).workers(workers));
    for (const auto& batch : *loader) {
      show("data", batch.data);
      show("target", batch.target);
    }
  }
}

template <typename Optimizer, typename Options>
void descend(const std::string& name, const Options& options) {
  const torch::Tensor w = waves({3, 2}).requires_grad_();
  Optimizer optimizer(std::vector{w}, options);
  torch::optim::StepLR schedule(optimizer, 2, 0.5);
  for (int step = 0; step < 5; ++step) {
    optimizer.step([&] {
      optimizer.zero_grad();
      torch::Tensor loss = (w.square() + w.cos() * w).sum();
      loss.backward();
      return loss;
    });
    schedule.step();
  }
  show(name, w);
}

}  // namespace

int main() try {
  sequences();
  images();
  loaders();
  namespace optim = torch::optim;
  descend<optim::Adagrad>("adagrad", optim::AdagradOptions(0.1));
  descend<optim::RMSprop>("rmsprop", optim::RMSpropOptions(0.1).momentum(0.5).centered(true));
  descend<optim::LBFGS>("lbfgs", optim::LBFGSOptions(0.5).max_iter(2));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
