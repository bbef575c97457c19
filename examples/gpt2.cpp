// Streams text from GPT-2. The text goes to standard output, and progress to standard error.
#include <fmt/format.h>

#include <cstdio>

#include "examples/command_line.h"
#include "examples/language/gpt2.h"
#include "examples/language/tokenizer.h"

namespace {

struct Request {
  std::string folder, prompt;
  int64_t tokens = 64;
  double temperature = 0;
  int64_t seed = 0;
  weft::Device device = weft::kCPU;
};

int64_t choose(const weft::Tensor& logits, double temperature) {
  return (temperature == 0 ? logits.argmax() : (logits / temperature).softmax(0).multinomial(1))
      .item<int64_t>();
}

void generate(const Request& request) {
  const examples::Stopwatch since_start;
  fmt::print(stderr, "Loading {}\n", request.folder);
  const examples::Tokenizer tokenizer(
      examples::read_vocabulary(std::filesystem::path(request.folder) / "tokenizer.json"));
  examples::Gpt2 model(request.folder, request.device);
  std::vector<int64_t> fresh = tokenizer.encode(request.prompt);
  if (fresh.empty()) fresh = {model.end_of_text()};
  const int64_t length = std::ssize(fresh);
  if (length > model.max_length())
    throw std::runtime_error(
        fmt::format("the prompt has {} tokens; the limit is {}", length, model.max_length()));
  const int64_t most = std::min(request.tokens, model.max_length() - length + 1);
  model.start(length + most - 1);
  weft::manual_seed(request.seed);
  fmt::print("{}", request.prompt);

  double first = 0;
  int64_t count = 0;
  while (count < most) {
    fresh = {choose(model.logits(model.advance(fresh)[-1]), request.temperature)};
    if (++count == 1) first = since_start.seconds();
    if (fresh[0] == model.end_of_text()) break;
    fmt::print("{}", tokenizer.decode(fresh[0]));
    std::fflush(stdout);
  }
  fmt::print("\n");
  std::fflush(stdout);
  if (count == most && most < request.tokens)
    fmt::print(stderr, "The model's {} positions are full.\n", model.max_length());
  fmt::print(stderr, "The first token took {:.2f} s, with loading and a prompt of {}.\n", first,
             length);
  if (count > 1)
    fmt::print(stderr, "The next {} came at {:.1f} a second.\n", count - 1,
               static_cast<double>(count - 1) / (since_start.seconds() - first));
}

}  // namespace

int main(int argc, char** argv) {
  Request request;
  examples::CommandLine line("gpt2", "Continues a text with GPT-2.");
  line.required("--model", request.folder,
                "the folder with config.json, tokenizer.json and model.safetensors");
  line.required("--prompt", request.prompt, "the text to continue");
  line.option("--tokens", request.tokens, 1, "the most tokens to add");
  line.option("--temperature", request.temperature,
              "how freely to sample; 0 takes the likeliest token");
  line.option("--seed", request.seed, 0, "for sampling");
  line.device(request.device);
  return line.run(argc, argv, [&] { generate(request); });
}
