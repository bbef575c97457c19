// An ordinary libtorch program. It prints the same numbers with weft::torch as with libtorch.
#include <torch/torch.h>

#include <cstdio>

namespace F = torch::nn::functional;

struct BlockImpl : torch::nn::Module {
  explicit BlockImpl(int64_t channels)
      : conv(torch::nn::Conv2dOptions(channels, channels, 3)
                 .padding(torch::kSame)
                 .groups(2)
                 .padding_mode(torch::kReflect)),
        norm(torch::nn::BatchNorm2dOptions(channels).momentum(0.2)) {
    register_module("conv", conv);
    register_module("norm", norm);
    gain = register_parameter("gain", torch::ones({channels, 1, 1}));
  }
  torch::Tensor forward(const torch::Tensor& x) {
    return F::leaky_relu(norm(conv->forward(x)), F::LeakyReLUFuncOptions().negative_slope(0.2)) *
               gain +
           x;
  }

  torch::nn::Conv2d conv;
  torch::nn::BatchNorm2d norm;
  torch::Tensor gain;
};
TORCH_MODULE(Block);

struct Net : torch::nn::Module {
  Net() {
    stem = register_module(
        "stem",
        torch::nn::Sequential(
            torch::nn::Conv2d(torch::nn::Conv2dOptions(1, 4, {3, 2}).padding({1, 0}).bias(false)),
            torch::nn::GELU(),
            torch::nn::ConvTranspose2d(torch::nn::ConvTranspose2dOptions(4, 4, 2).stride(2)),
            torch::nn::GroupNorm(2, 4),
            torch::nn::MaxPool2d(torch::nn::MaxPool2dOptions(3).stride(2).padding(1)),
            torch::nn::Functional(torch::tanh)));
    for (int k = 0; k < 2; ++k) blocks->push_back(Block(4));
    register_module("blocks", blocks);
    words = register_module(
        "words", torch::nn::Embedding(torch::nn::EmbeddingOptions(5, 16).padding_idx(0)));
    head = register_module("head", torch::nn::Linear(16, 3));
    norm = register_module("norm", torch::nn::LayerNorm(torch::nn::LayerNormOptions({16})));
    dropout = register_module("dropout", torch::nn::Dropout(0.0));
  }

  torch::Tensor forward(torch::Tensor x, const torch::Tensor& word) {
    TORCH_CHECK(x.dim() == 4, "expected images, but got ", x.sizes());
    x = stem->forward(x);
    for (const auto& block : *blocks) x = block->as<Block>()->forward(x);
    x = F::adaptive_avg_pool2d(torch::avg_pool2d(x, 2, 1), F::AdaptiveAvgPool2dFuncOptions(2))
            .flatten(1);
    return head(torch::dropout(dropout(norm(x + words(word))), 0.0, is_training()));
  }

  torch::nn::Sequential stem{nullptr};
  torch::nn::ModuleList blocks;
  torch::nn::Embedding words{nullptr};
  torch::nn::Linear head{nullptr};
  torch::nn::LayerNorm norm{nullptr};
  torch::nn::Dropout dropout{nullptr};
};

namespace {

torch::Tensor waves(torch::IntArrayRef sizes) {
  const torch::Tensor shaped = torch::zeros(sizes, torch::kFloat64);
  return (torch::arange(shaped.numel(), torch::kFloat64) * 1.7 + 0.4).square().sin().view(sizes);
}

template <typename MakeOptimizer>
void train(const char* path, MakeOptimizer make_optimizer) {
  auto net = std::make_shared<Net>();
  net->to(torch::kFloat64);
  for (const auto& item : net->named_parameters()) {
    const torch::NoGradGuard no_grad;
    item.value().copy_(waves(item.value().sizes()) / 2);
    std::printf("%s ", item.key().c_str());
  }
  torch::nn::init::constant_(net->head->bias, 0.25);
  auto optimizer = make_optimizer(net->parameters());
  torch::nn::CrossEntropyLoss criterion(
      torch::nn::CrossEntropyLossOptions().label_smoothing(0.1).reduction(torch::kSum));
  const torch::Tensor images = waves({6, 1, 8, 8});
  const torch::Tensor classes = torch::arange(6) % 3;
  for (int step = 0; step < 4; ++step) {
    optimizer.zero_grad();
    const torch::Tensor logits = net->forward(images, classes);
    const torch::Tensor loss =
        criterion(logits, classes) +
        torch::nll_loss(torch::log_softmax(logits, 1), classes, {}, torch::Reduction::Sum);
    loss.backward();
    std::printf("%.9f %.9f ", loss.item<double>(),
                torch::nn::utils::clip_grad_norm_(net->parameters(), 2.0));
    optimizer.step();
    for (auto& group : optimizer.param_groups())
      group.options().set_lr(group.options().get_lr() / 2);
  }
  torch::save(net, path);
  auto restored = std::make_shared<Net>();
  restored->to(torch::kFloat64);
  torch::load(restored, path);
  restored->eval();
  std::printf("%.9f\n",
              F::mse_loss(restored->forward(images, classes), waves({6, 3})).item<double>());
}

}  // namespace

// Its argument is a file to save to.
int main(int /*argc*/, char** argv) try {
  using Parameters = const std::vector<torch::Tensor>&;
  using namespace torch::optim;
  train(argv[1], [](Parameters all) {
    return SGD(all, SGDOptions(0.05).momentum(0.9).nesterov(true).weight_decay(0.01));
  });
  train(argv[1], [](Parameters all) {
    return Adam(all, AdamOptions(0.01).betas({0.8, 0.99}).eps(1e-4).amsgrad(true));
  });
  train(argv[1], [](Parameters all) { return AdamW(all, AdamWOptions(0.01).eps(1e-4)); });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
