// Training goes on from the optimisers' checkpoints in tests/stored.
#include "tests/support/tensors.h"
#include "weft/optim.h"
#include "weft/serialize.h"

namespace weft {
namespace {

std::vector<Tensor> first_parameters() {
  return {ones(4).requires_grad_(), full({2, 4}, -2.0).requires_grad_()};
}

void descend(optim::Optimizer& optimizer, const std::vector<Tensor>& parameters, int from, int to) {
  for (int step = from; step < to; ++step) {
    optimizer.zero_grad();
    for (const Tensor& each : parameters) (each - arange(4.0) * step).square().sum().backward();
    optimizer.step();
  }
}

// The options come from the file too, so the optimiser that resumes starts with others.
template <typename Optimizer, typename Options>
void expect_resumes(const std::string& name, const Options& options) {
  const std::vector<Tensor> expected = first_parameters();
  Optimizer unbroken(expected, options);
  descend(unbroken, expected, 0, 6);

  const std::string stem = WEFT_STORED "/cpp_" + name;
  std::vector<Tensor> parameters;
  load(parameters, stem + "_parameters.safetensors");
  ASSERT_EQ(parameters.size(), expected.size());
  for (const Tensor& parameter : parameters) parameter.requires_grad_();
  Optimizer resumed(parameters, Options(7));
  load(resumed, stem + ".safetensors");
  descend(resumed, parameters, 3, 6);
  for (size_t k = 0; k < expected.size(); ++k) EXPECT_TRUE(agree(parameters[k], expected[k], 1e-5));
}

TEST(StoredOptimizers, SgdResumes) {
  expect_resumes<optim::SGD>(
      "sgd", optim::SGDOptions(0.05).momentum(0.8).weight_decay(0.1).nesterov(true));
}

TEST(StoredOptimizers, AdamResumes) {
  expect_resumes<optim::Adam>(
      "adam", optim::AdamOptions(0.1).betas({0.8, 0.9}).weight_decay(0.1).amsgrad(true));
}

TEST(StoredOptimizers, AdamWResumes) {
  expect_resumes<optim::AdamW>("adamw", optim::AdamWOptions(0.1).weight_decay(0.5));
}

}  // namespace
}  // namespace weft
