// weft's side of versus_models.py. It answers each line of standard input with one of its own.
//
//     tokens FILE OUT        the tokens of a text
//     logits IN OUT          GPT-2's, for each of the tokens
//     prompt IN              the seconds from those tokens to the next
//     decode IN COUNT OUT    the next tokens; the seconds for each but the first, and the kernels
//                            and plans that were made after the first few
//     resnet IN OUT          ResNet-18's logits; the seconds
//     train COUNT            the seconds for each step of train_cnn
#include <fmt/format.h>

#include <cstdio>
#include <fstream>
#include <iostream>
#include <iterator>
#include <sstream>

#include "examples/command_line.h"
#include "examples/language/gpt2.h"
#include "examples/language/tokenizer.h"
#include "examples/vision/resnet.h"
#include "examples/vision/small_cnn.h"

namespace {

using examples::Stopwatch;
using weft::Tensor;
using Words = std::vector<std::string>;

constexpr int64_t kFirstFewTokens = 4;

Tensor input(const std::string& path) { return *weft::load(path).tensors[0]; }

class Models {
 public:
  explicit Models(const std::filesystem::path& folder)
      : tokenizer_(examples::read_vocabulary(folder / "gpt2/tokenizer.json")),
        gpt2_(folder / "gpt2", weft::kCPU) {
    weft::load(resnet_, folder / "resnet18/model.safetensors");
    resnet_->eval();
  }

  std::string answer(const Words& words) {
    const std::string& verb = words.at(0);
    if (verb == "train") return train(std::stoi(words.at(1)));
    const weft::NoGradGuard no_grad;
    if (verb == "tokens") {
      std::ostringstream text;
      text << std::ifstream(words.at(1)).rdbuf();
      weft::save(weft::tensor(tokenizer_.encode(text.str())), words.at(2));
      return "";
    }
    const Tensor given = input(words.at(1));
    if (verb == "resnet") return classify(given, words.at(2));
    if (verb == "decode")
      return decode(given.to_vector<int64_t>(), std::stoi(words.at(2)), words.at(3));
    const Stopwatch watch;
    gpt2_.start(given.numel());
    const Tensor features = gpt2_.advance(given.to_vector<int64_t>());
    if (verb == "logits") weft::save(gpt2_.logits(features), words.at(2));
    gpt2_.logits(features[-1]).argmax().item();
    return fmt::format("{}", watch.seconds());
  }

 private:
  std::string decode(std::vector<int64_t> fresh, int64_t count, const std::string& path) {
    gpt2_.start(std::ssize(fresh) + count);
    std::vector<int64_t> tokens;
    Stopwatch watch;
    while (std::ssize(tokens) < count) {
      fresh = {gpt2_.logits(gpt2_.advance(fresh)[-1]).argmax().item<int64_t>()};
      tokens.push_back(fresh[0]);
      if (tokens.size() == 1) watch = {};
      if (tokens.size() == kFirstFewTokens) weft::reset_stats();
    }
    const double seconds = watch.seconds() / static_cast<double>(count - 1);
    const weft::Stats stats = weft::stats();
    weft::save(weft::tensor(tokens), path);
    return fmt::format("{} {} {} {}", seconds, stats.kernels_compiled, stats.plans_built,
                       stats.kernels_optimized);
  }

  std::string classify(const Tensor& images, const std::string& path) const {
    const Stopwatch watch;
    const Tensor logits = resnet_(images);
    weft::eval(logits);
    const double seconds = watch.seconds();
    weft::save(logits, path);
    return fmt::format("{}", seconds);
  }

  std::string train(int count) {
    const Tensor images = weft::rand({examples::kCnnBatch, 1, 28, 28});
    const Tensor labels = weft::randint(10, {examples::kCnnBatch});
    weft::eval({images, labels});
    const Stopwatch watch;
    for (int step = 0; step < count; ++step) examples::train_step(cnn_, optimizer_, images, labels);
    return fmt::format("{}", watch.seconds() / count);
  }

  examples::Tokenizer tokenizer_;
  examples::Gpt2 gpt2_;
  weft::nn::Sequential resnet_ = examples::resnet18(1000);
  weft::nn::Sequential cnn_ = examples::small_cnn(28, 10);
  weft::optim::Adam optimizer_{cnn_->parameters()};
};

}  // namespace

int main(int argc, char** argv) {
  std::string folder;
  examples::CommandLine command("weft_models", "Runs the example models for versus_models.py.");
  command.required("models", folder, "the folder with gpt2 and resnet18");
  return command.run(argc, argv, [&] {
    Models models(folder);
    for (std::string line; std::getline(std::cin, line); std::fflush(stdout)) {
      std::istringstream words(line);
      fmt::print("{}\n", models.answer({std::istream_iterator<std::string>(words), {}}));
    }
  });
}
