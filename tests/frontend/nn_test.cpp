// Modules, optimisers and their checkpoints. tests/python/test_port.py holds them to libtorch.
#include <unistd.h>

#include <sstream>

#include "tests/support/errors.h"
#include "tests/support/tensors.h"
#include "weft/nn.h"
#include "weft/optim.h"
#include "weft/serialize.h"

namespace weft {
namespace {

using testing::ElementsAre;

nn::Sequential small_net() {
  return nn::Sequential(nn::Conv2d(1, 3, 3), nn::BatchNorm2d(3), nn::ReLU(), nn::MaxPool2d(2),
                        nn::Flatten(), nn::Linear(12, 2));
}

class Modules : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove(path); }

  double step(const nn::Sequential& net, optim::Optimizer& optimizer) const {
    optimizer.zero_grad();
    const Tensor loss = nn::functional::cross_entropy(net(images), labels);
    loss.backward();
    optimizer.step();
    return loss.item<double>();
  }

  std::string path = testing::TempDir() + "weft_nn_" + std::to_string(getpid());
  Tensor images = sample({8, 1, 6, 6});
  Tensor labels = arange(8) % 2;
};

TEST_F(Modules, HavePyTorchsNames) {
  EXPECT_THAT(small_net()->state_dict().keys(),
              ElementsAre("0.weight", "0.bias", "1.weight", "1.bias", "1.running_mean",
                          "1.running_var", "1.num_batches_tracked", "5.weight", "5.bias"));
  std::ostringstream text;
  text << nn::Sequential(nn::Linear(3, 2), nn::ReLU());
  EXPECT_EQ(text.str(),
            "torch::nn::Sequential(\n  (0): torch::nn::Linear(in_features=3, out_features=2, "
            "bias=true)\n  (1): torch::nn::ReLU()\n)");
}

TEST_F(Modules, ASharedParameterIsListedOnce) {
  const nn::Linear layer(2, 2);
  const nn::Sequential twice(layer, layer);
  EXPECT_EQ(twice->parameters().size(), 2);
  EXPECT_EQ(twice->state_dict().size(), 4);
}

TEST_F(Modules, ConvertingKeepsEachTensorAndTheIntegers) {
  const nn::Sequential net = small_net();
  const Tensor before = net->parameters()[0];
  net->to(kFloat64);
  EXPECT_EQ(before.scalar_type(), kFloat64);
  EXPECT_TRUE(before.requires_grad());
  EXPECT_EQ(net->state_dict()["1.num_batches_tracked"].scalar_type(), kInt64);
}

TEST_F(Modules, TrainWithOnePlanForEveryStep) {
  const nn::Sequential net = small_net();
  optim::Adam optimizer(net->parameters(), 0.05);
  const double first = step(net, optimizer);
  step(net, optimizer);
  double last = 0;
  const Stats counts = measure([&] {
    for (int k = 0; k < 30; ++k) last = step(net, optimizer);
  });
  EXPECT_LE(counts.plans_built, 1);
  EXPECT_LT(last, first / 4);
}

TEST_F(Modules, ResumeFromTheirCheckpoints) {
  const nn::Sequential net = small_net();
  optim::AdamW optimizer(net->parameters(), optim::AdamWOptions(0.01).amsgrad(true));
  for (int k = 0; k < 3; ++k) step(net, optimizer);
  const nn::Sequential other = small_net();
  optim::AdamW other_optimizer(other->parameters());
  save(net, path);
  load(other, path);
  save(optimizer, path);
  load(other_optimizer, path);
  for (int k = 0; k < 3; ++k) EXPECT_EQ(step(net, optimizer), step(other, other_optimizer));
  optim::SGD plain(net->parameters(), 0.1);
  EXPECT_ERROR(load(plain, path), "there is no param_groups.0.momentum");
}

// This is how the first release wrote one, and so must always open.
TEST_F(Modules, ReadTheFirstFormOfAnOptimisersCheckpoint) {
  const Tensor weight = zeros({2}, requires_grad());
  optim::SGD optimizer({weight}, 5.0);
  TensorMap state{{"state.0.step", tensor(1)}, {"state.0.momentum_buffer", tensor({4.0, 8.0})}};
  for (const auto& [name, number] : {std::pair{"lr", 1.0},
                                     {"momentum", 0.5},
                                     {"dampening", 0.0},
                                     {"weight_decay", 0.0},
                                     {"nesterov", 0.0}})
    state.insert(std::string("param_groups.0.") + name, tensor(number));
  optimizer.load_state_dict(state);
  weight.sum().backward();
  optimizer.step();
  EXPECT_THAT(values(weight), ElementsAre(-3, -5));
}

TEST_F(Modules, AStateThatDoesNotFitChangesNothing) {
  const nn::Linear layer(2, 2);
  const Values before = values(layer->weight);
  EXPECT_ERROR(layer->load_state_dict({{"weight", ones({2, 2})}, {"bias", ones({3})}}),
               "bias has shape [3]");
  EXPECT_ERROR(layer->load_state_dict({{"weight", ones({2, 2})}, {"bais", ones({2})}}),
               "1 missing: bias. 1 unexpected: bais.");
  EXPECT_EQ(values(layer->weight), before);
}

TEST_F(Modules, RefuseMistakes) {
  const nn::Sequential net = small_net();
  EXPECT_ERROR(net->register_parameter("a.b", ones({1})), "cannot be empty or have a dot");
  EXPECT_ERROR(net->register_buffer("0", ones({1})), "has that name already");
  EXPECT_ERROR(net->push_back(net), "would hold itself");
  EXPECT_ERROR(nn::Linear(nullptr)(images), "holder is empty");
  EXPECT_ERROR(optim::Adam(net->parameters(), -1), "lr is -1");
}

TEST_F(Modules, MappedWeightsAreNotCopiedAndTheFileStaysAsItWas) {
  save(nn::Linear(300, 300), path);
  const Values saved = values(load(path).tensors["weight"]);
  const nn::Linear layer(300, 300);
  EXPECT_EQ(measure([&] {
              layer->load_state_dict(load(path, {.mmap = true}).tensors);
              eval(layer->parameters());
            }).peak_bytes,
            0);
  eval(layer->weight.detach().mul_(2));
  layer->bias.detach()[0] = 7;
  EXPECT_EQ(values(load(path).tensors["weight"]), saved);
  EXPECT_NE(load(path).tensors["bias"][0].item<double>(), 7);
}

TEST_F(Modules, TensorsAndListsAreSavedToo) {
  std::vector<Tensor> list;
  list.reserve(12);
  for (int k = 0; k < 12; ++k) list.push_back(tensor(k));
  path += ".h5";
  save(list, path);
  load(list, path);
  EXPECT_EQ(values(stack(list)), values(arange(12)));
  EXPECT_THAT(load_some(path, [](const std::string& name) { return name.size() == 2; }).keys(),
              ElementsAre("10", "11"));
  EXPECT_ERROR(load(images, path), "it has 12 tensors, not one");
  save(labels, path);
  load(images, path);
  EXPECT_TRUE(equal(images, labels));
}

}  // namespace
}  // namespace weft
