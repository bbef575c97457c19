// Printing, cloning and storing modules. It must print the same when built against libtorch.
// usage: modules write|read FOLDER

#include <torch/torch.h>

#include <iomanip>
#include <iostream>
#include <sstream>

namespace {

namespace nn = torch::nn;
namespace optim = torch::optim;

torch::Tensor waves(torch::IntArrayRef sizes) {
  return torch::arange(torch::empty(sizes).numel(), torch::kFloat32).square().sin().view(sizes);
}

void show(const std::string& name, const torch::Tensor& x) {
  std::cout << name << ' ' << std::fixed << std::setprecision(3)
            << (x * waves(x.sizes()).cos()).sum().item<double>() << std::defaultfloat
            << std::setprecision(6) << '\n';
}

template <typename Layer>
Layer fixed(Layer layer) {
  const torch::NoGradGuard no_grad;
  layer->eval();
  for (torch::Tensor& p : layer->parameters()) p.copy_(waves(p.sizes()) / 2);
  return layer;
}

struct Net : nn::Module {
  Net() : nn::Module("Net") {
    register_module("body", body);
    register_buffer("shift", shift);
  }
  torch::Tensor forward(const torch::Tensor& x) { return body->forward(x) + shift; }

  nn::Sequential body{nn::Linear(3, 4), nn::BatchNorm1d(4), nn::Tanh(),
                      nn::Linear(nn::LinearOptions(4, 2).bias(false))};
  torch::Tensor shift = torch::ones(2);
};

void print_modules() {
  const nn::ModuleList all(
      nn::Conv1d(1, 2, 3), nn::Conv2d(nn::Conv2dOptions(2, 4, {3, 5}).stride(2).padding(1)),
      nn::Conv3d(nn::Conv3dOptions(2, 4, 3).dilation(2).groups(2).bias(false)),
      nn::Conv2d(nn::Conv2dOptions(1, 1, 3).padding(torch::kSame).padding_mode(torch::kReflect)),
      nn::ConvTranspose1d(1, 2, 3), nn::ConvTranspose3d(1, 2, 3),
      nn::ConvTranspose2d(nn::ConvTranspose2dOptions(2, 2, 4).stride(2).output_padding(1)),
      nn::Embedding(10, 3), nn::Embedding(nn::EmbeddingOptions(5, 2).padding_idx(1).sparse(true)),
      nn::LayerNorm(nn::LayerNormOptions({2, 3})), nn::GroupNorm(2, 4), nn::BatchNorm2d(3),
      nn::InstanceNorm2d(3), nn::Identity(), nn::Flatten(), nn::ReLU(), nn::ReLU(true),
      nn::LeakyReLU(), nn::ELU(), nn::GELU(), nn::SiLU(), nn::Sigmoid(), nn::Softplus(),
      nn::Hardtanh(), nn::Softmax(1), nn::LogSoftmax(1), nn::MaxPool1d(2), nn::MaxPool2d(2),
      nn::AvgPool2d(3), nn::AdaptiveAvgPool2d(1), nn::Dropout(0.25), nn::Dropout2d(), nn::Mish(),
      nn::PReLU(), nn::PixelShuffle(2), nn::MSELoss(), nn::CrossEntropyLoss(), nn::ZeroPad2d(1),
      nn::ReflectionPad2d(1), nn::LSTM(3, 4), nn::GRU(nn::GRUOptions(3, 4).num_layers(2)),
      nn::LSTMCell(3, 4), nn::Bilinear(2, 3, 4), nn::Functional(torch::tanh));
  std::cout << Net() << '\n' << all << '\n';
}

void compute() {
  const torch::Tensor x = waves({5, 2, 4});
  show("transformer",
       fixed(nn::Transformer(nn::TransformerOptions(4, 2, 1, 2).dim_feedforward(8)))(
           x, x * 2, torch::Tensor(), nn::TransformerImpl::generate_square_subsequent_mask(5)));
  show("transposed", fixed(nn::ConvTranspose1d(2, 3, 2))(x));
  show("bilinear", fixed(nn::Bilinear(4, 4, 3))(x, x));
  show("bag", fixed(nn::EmbeddingBag(5, 3))(torch::tensor({{1, 2}, {4, 0}})));
  show("pretrained", nn::Embedding::from_pretrained(x[0])(torch::tensor({1})));

  const nn::Sequential original =
      fixed(nn::Sequential(nn::Conv1d(2, 2, 1), nn::ReLU(), nn::BatchNorm1d(2), nn::Linear(4, 2)));
  const auto copy = std::dynamic_pointer_cast<nn::SequentialImpl>(original->clone());
  torch::Tensor flat = nn::utils::parameters_to_vector(original->parameters());
  nn::utils::vector_to_parameters(flat.detach() * 2, original->parameters());
  show("copy", copy->forward(x));
  show("original", original.ptr()->forward(x));

  const torch::Tensor sparse =
      torch::sparse_coo_tensor(torch::tensor({{0, 2, 2}, {1, 0, 1}}), waves({3}), {3, 2});
  show("sparse", torch::mm(sparse, x[0]));
}

void train(Net& net, optim::Optimizer& optimizer) {
  for (int step = 0; step < 2; ++step) {
    optimizer.zero_grad();
    net.forward(waves({6, 3})).square().sum().backward();
    optimizer.step();
  }
}

// A run that is resumed from what `write` stored must go on alike with either library.
template <typename Optimizer, typename Options>
void store(const std::string& name, const Options& options, bool writes,
           const std::string& folder) {
  const auto net = fixed(std::make_shared<Net>());
  Optimizer optimizer(net->parameters(), writes ? options : Options(1));
  if (writes) {
    train(*net, optimizer);
    torch::save(net, folder + name + "-model.pt");
    torch::save(optimizer, folder + name + ".pt");
    return;
  }
  std::shared_ptr<Net> loaded = net;  // NOLINT(performance-*): libtorch takes it to change
  torch::load(loaded, folder + name + "-model.pt");
  torch::load(optimizer, folder + name + ".pt");
  train(*net, optimizer);
  show(name, net->forward(waves({2, 3})));
}

void store_all(bool writes, const std::string& folder) {
  store<optim::SGD>("sgd", optim::SGDOptions(0.01).momentum(0.5), writes, folder);
  store<optim::Adam>("adam", optim::AdamOptions(0.01).amsgrad(true), writes, folder);
  store<optim::AdamW>("adamw", optim::AdamWOptions(0.01).betas({0.5, 0.9}), writes, folder);
  store<optim::Adagrad>("adagrad", optim::AdagradOptions(0.1).lr_decay(0.1), writes, folder);
  store<optim::RMSprop>("rmsprop", optim::RMSpropOptions(0.01).centered(true), writes, folder);
  std::vector<torch::Tensor> list{waves({2, 3}).t(), waves({4})};
  if (writes) {
    torch::save(list, folder + "list.pt");
    torch::save(list[0], folder + "tensor.pt");
    torch::serialize::OutputArchive archive;
    fixed(std::make_shared<Net>())->save(archive);
    archive.write("epoch", torch::tensor(7));
    archive.save_to(folder + "archive.pt");
    return;
  }
  list.clear();
  torch::load(list, folder + "list.pt");
  torch::load(list[1], folder + "tensor.pt");
  show("list", list[0] + list[1]);
  torch::serialize::InputArchive archive;
  archive.load_from(folder + "archive.pt");
  const auto net = std::make_shared<Net>();
  net->load(archive);
  torch::Tensor epoch;
  archive.read("epoch", epoch);
  std::stringstream stream;
  torch::save(net, stream);
  auto other = std::make_shared<Net>();
  torch::load(other, stream);
  show("archive", other->forward(waves({2, 3})) * epoch);
}

}  // namespace

int main(int count, char** words) try {
  if (count != 3) return 2;
  const bool writes = std::string(words[1]) == "write";
  store_all(writes, std::string(words[2]) + "/");
  if (writes) return 0;
  print_modules();
  compute();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
