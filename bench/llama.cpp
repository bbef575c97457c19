// weft's side of versus_llama.py. It answers each line of standard input with one of its own.
//
//     encode FILE             the tokens of a text
//     prompt TOKEN...         the seconds from those tokens to the next
//     decode COUNT TOKEN...   the seconds for each next token but the first, how many kernels and
//     plans
//                             were made after the first few, and then the tokens
//     surprise TOKEN...       the mean of -log p over each token but the first
//     bandwidth               the bytes a second that the threads can read from memory
#include <fmt/format.h>

#include <cstdio>
#include <fstream>
#include <iostream>
#include <iterator>
#include <sstream>

#include "examples/command_line.h"
#include "examples/language/llama_files.h"
#include "examples/language/tokenizer.h"
#include "machine.h"

namespace {

using examples::Stopwatch;
using Tokens = std::vector<int64_t>;

constexpr int64_t kFirstFewTokens = 4;

int64_t next_after(examples::Llama& model, const Tokens& tokens) {
  return model.advance(tokens).argmax().item<int64_t>();
}

std::string decode(examples::Llama& model, int64_t count, const Tokens& prompt) {
  model.start(std::ssize(prompt) + count);
  Tokens tokens{next_after(model, prompt)};
  const Stopwatch watch;
  while (std::ssize(tokens) < count) {
    tokens.push_back(next_after(model, {tokens.back()}));
    if (tokens.size() == kFirstFewTokens) weft::reset_stats();
  }
  const double seconds = watch.seconds() / static_cast<double>(count - 1);
  return fmt::format("{} {} {}", seconds,
                     weft::stats().kernels_compiled + weft::stats().plans_built,
                     fmt::join(tokens, " "));
}

// A token at a time, as decoding computes them.
double surprise(examples::Llama& model, const Tokens& tokens) {
  model.start(std::ssize(tokens));
  double total = 0;
  for (size_t k = 1; k < tokens.size(); ++k)
    total -= model.advance({tokens[k - 1]}).log_softmax(0)[tokens[k]].item<double>();
  return total / static_cast<double>(tokens.size() - 1);
}

std::string answer(examples::Llama& model, const examples::Tokenizer& tokenizer,
                   const std::string& line) {
  std::istringstream words(line);
  std::string verb;
  words >> verb;
  if (verb == "bandwidth") return fmt::format("{}", bench::read_bandwidth());
  if (verb == "encode") {
    const std::string text =
        (std::ostringstream() << std::ifstream(line.substr(verb.size() + 1)).rdbuf()).str();
    return fmt::format("{}", fmt::join(tokenizer.encode(text), " "));
  }
  const Tokens tokens(std::istream_iterator<int64_t>(words), {});
  if (verb == "decode") return decode(model, tokens.at(0), {tokens.begin() + 1, tokens.end()});
  if (verb == "surprise") return fmt::format("{}", surprise(model, tokens));
  model.start(std::ssize(tokens));
  const Stopwatch watch;
  next_after(model, tokens);
  return fmt::format("{}", watch.seconds());
}

}  // namespace

int main(int argc, char** argv) {
  examples::LlamaRequest request;
  examples::CommandLine command("weft_llama", "Runs a Llama for versus_llama.py.");
  command.required("model", request.path, "a folder or a GGUF file");
  command.option("--weights", request.weights, "as for examples/llama");
  command.flag("--integers", request.rounds_activations, "as --activations int");
  return command.run(argc, argv, [&] {
    examples::LlamaFiles files = examples::read_llama(request);
    examples::Llama model(files.config, files.weights);
    const examples::Tokenizer tokenizer(std::move(files.vocabulary));
    for (std::string line; std::getline(std::cin, line); std::fflush(stdout))
      fmt::print("{}\n", answer(model, tokenizer, line));
  });
}
