// Trains an LSTM to predict a text's next byte, and prints what it then writes by itself.
#include <fmt/format.h>
#include <weft/nn.h>
#include <weft/weft.h>

#include <cstdio>
#include <fstream>
#include <sstream>

#include "examples/command_line.h"

namespace {

namespace nn = weft::nn;
using weft::Tensor;

constexpr int64_t kBytes = 256;
constexpr int64_t kBatch = 32;
constexpr int64_t kWindow = 64;
constexpr int64_t kStepsPerReport = 50;

struct Request {
  std::string text;
  std::string prompt = "\n";
  int64_t steps = 1000;
  int64_t hidden = 256;
  int64_t length = 400;
  double temperature = 0.7;
  weft::Device device = weft::kCPU;
};

struct Writer : nn::Module {
  using State = std::optional<std::tuple<Tensor, Tensor>>;

  explicit Writer(int64_t hidden)
      : embed(register_module("embed", nn::Embedding(kBytes, hidden / 4))),
        lstm(register_module("lstm", nn::LSTM(hidden / 4, hidden))),
        head(register_module("head", nn::Linear(hidden, kBytes))) {}

  // From [length, batch] to the logits of each next byte. It moves `state` on.
  Tensor forward(const Tensor& bytes, State& state) const {
    const auto [outputs, last] = lstm(embed(bytes), state);
    state = last;
    return head(outputs);
  }

  nn::Embedding embed;
  nn::LSTM lstm;
  nn::Linear head;
};

Tensor bytes_of(const std::string& text, weft::Device device) {
  return weft::tensor(std::vector<uint8_t>(text.begin(), text.end())).to(device, weft::kInt64);
}

void train(const Writer& writer, const Tensor& text, int64_t steps) {
  weft::optim::AdamW optimizer(writer.parameters(), 3e-3);
  const Tensor window = weft::arange(kWindow + 1, text.options()).unsqueeze(1);
  for (int64_t step = 1; step <= steps; ++step) {
    const Tensor bytes =
        text.take(window + weft::randint(text.numel() - kWindow, {kBatch}, text.options()));
    Writer::State state;
    const Tensor logits = writer.forward(bytes.slice(0, 0, -1), state);
    const Tensor loss =
        nn::functional::cross_entropy(logits.flatten(0, 1), bytes.slice(0, 1).flatten());
    optimizer.zero_grad();
    loss.backward();
    nn::utils::clip_grad_norm_(writer.parameters(), 1);
    optimizer.step();
    if (step % kStepsPerReport != 0 && step != steps) continue;
    fmt::print(stderr, "step {:>4}/{}  loss {:.3f}\n", step, steps, loss.item<double>());
  }
}

void write(const Writer& writer, const Request& request) {
  const weft::NoGradGuard no_grad;
  Writer::State state;
  Tensor bytes = bytes_of(request.prompt, request.device).unsqueeze(1);
  fmt::print("{}", request.prompt);
  for (int64_t k = 0; k < request.length; ++k) {
    bytes = (writer.forward(bytes, state)[-1] / request.temperature).softmax(-1).multinomial(1);
    std::putchar(bytes.item<int>());
  }
  std::putchar('\n');
}

void run(const Request& request) {
  std::ostringstream text;
  text << std::ifstream(request.text, std::ios::binary).rdbuf();
  if (std::ssize(text.view()) <= kWindow)
    throw std::runtime_error(
        fmt::format("{} must be a readable file of more than {} bytes", request.text, kWindow));
  if (request.prompt.empty() || request.temperature <= 0)
    throw std::runtime_error("the prompt cannot be empty, and the temperature must be above 0");
  weft::manual_seed(0);
  Writer writer(request.hidden);
  writer.to(request.device);
  train(writer, bytes_of(text.str(), request.device), request.steps);
  write(writer, request);
}

}  // namespace

int main(int argc, char** argv) {
  Request request;
  examples::CommandLine line("char_lstm", "Learns to write like a text, a byte at a time.");
  line.required("--text", request.text, "the file to learn from");
  line.option("--steps", request.steps, 1, "batches to train on");
  line.option("--hidden", request.hidden, 4, "the size of the LSTM's state");
  line.option("--prompt", request.prompt, "how the sample starts");
  line.option("--length", request.length, 0, "bytes to write");
  line.option("--temperature", request.temperature, "lower keeps to the likelier bytes");
  line.device(request.device);
  return line.run(argc, argv, [&] { run(request); });
}
