// Streams text from a model of the Llama family. The text goes to standard output, and progress to
// standard error.
#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <iostream>

#include "examples/command_line.h"
#include "examples/language/chat.h"
#include "examples/language/llama_files.h"

namespace {

using weft::Tensor;

struct Request : examples::LlamaRequest {
  std::string prompt, system, activations = "float";
  bool chat = false;
  int64_t tokens = 128, context = 4096, top_k = 0, seed = 0;
  double temperature = 0, top_p = 1;
};

int64_t choose(const Tensor& logits, const Request& request) {
  if (request.temperature == 0) return logits.argmax().item<int64_t>();
  const int64_t count =
      request.top_k > 0 ? std::min(request.top_k, logits.numel()) : logits.numel();
  if (count == logits.numel() && request.top_p >= 1)
    return (logits / request.temperature).softmax(0).multinomial(1).item<int64_t>();
  const auto [scores, tokens] = logits.topk(count);
  const Tensor chances = (scores / request.temperature).softmax(0);
  const Tensor is_kept = chances.cumsum(0) - chances <= request.top_p;
  return tokens.index_select(0, (chances * is_kept).multinomial(1)).item<int64_t>();
}

class Session {
 public:
  Session(const Request& request, examples::LlamaFiles files)
      : request_(request),
        model_(files.config, files.weights),
        tokenizer_(std::move(files.vocabulary)),
        end_tokens_(std::move(files.end_tokens)),
        chat_template_(std::move(files.chat_template)) {}

  void complete() {
    std::vector<int64_t> tokens = tokenizer_.encode(request_.prompt);
    if (tokens.empty())
      throw std::runtime_error("the prompt is empty. Give --prompt TEXT, or --chat.");
    model_.start(std::min(model_.config().max_length, std::ssize(tokens) + request_.tokens));
    answer(std::move(tokens), request_.prompt);
  }

  // Each line of standard input is a turn, after any prompt.
  void converse() {
    examples::Chat chat(tokenizer_, chat_template_, request_.system);
    if (const std::optional<int64_t> end = chat.end_token()) end_tokens_.push_back(*end);
    model_.start(std::min(model_.config().max_length, request_.context));
    if (!request_.prompt.empty()) answer(chat.turn(request_.prompt), "");
    for (std::string line; fmt::print(stderr, "> "), std::getline(std::cin, line);)
      answer(chat.turn(line), "");
  }

 private:
  void answer(std::vector<int64_t> fresh, const std::string& echo) {
    fresh.insert(fresh.begin(), unseen_.begin(), unseen_.end());
    const size_t length = fresh.size();
    if (std::ssize(fresh) > model_.room()) {
      throw std::runtime_error(
          fmt::format("the prompt has {} tokens, and there is room for {}", length, model_.room()));
    }
    fmt::print("{}", echo);
    const examples::Stopwatch watch;
    double first = 0;
    int64_t count = 0;
    for (; count < request_.tokens && !fresh.empty() && model_.room() > 0; ++count) {
      fresh = {choose(model_.advance(fresh), request_)};
      if (count == 0) first = watch.seconds();
      if (std::ranges::count(end_tokens_, fresh[0]) != 0) fresh.clear();
      for (const int64_t token : fresh) fmt::print("{}", tokenizer_.decode(token));
      std::fflush(stdout);
    }
    const double rest = watch.seconds() - first;
    unseen_ = fresh;
    fmt::print("\n");
    std::fflush(stdout);
    if (count < request_.tokens && !fresh.empty()) fmt::print(stderr, "The context is full.\n");
    fmt::print(stderr, "A prompt of {} tokens took {:.2f} s.", length, first);
    if (count > 1)
      fmt::print(stderr, " The next {} came at {:.1f} tokens a second.", count - 1,
                 static_cast<double>(count - 1) / rest);
    fmt::print(stderr, "\n");
  }

  const Request& request_;
  examples::Llama model_;
  examples::Tokenizer tokenizer_;
  std::vector<int64_t> end_tokens_;
  std::string chat_template_;
  std::vector<int64_t> unseen_;  // The last token of an answer that was cut short.
};

void run(Request& request) {
  const examples::Stopwatch watch;
  request.rounds_activations = request.activations == "int";
  Session session(request, examples::read_llama(request));
  fmt::print(stderr, "Loading took {:.2f} s.\n", watch.seconds());
  weft::manual_seed(request.seed);
  if (request.chat) {
    session.converse();
  } else {
    session.complete();
  }
}

}  // namespace

int main(int argc, char** argv) {
  Request request;
  examples::CommandLine line("llama",
                             "Continues a text, or chats, with a model of the Llama family.");
  line.required("--model", request.path, "a Hugging Face folder or a GGUF file");
  line.option("--prompt", request.prompt, "the text to continue, or the first turn of a chat");
  line.choice("--weights", request.weights, {"f32", "bf16", "int8", "int4"},
              "what to convert the matrices to; by default they stay as they are");
  line.choice("--activations", request.activations, {"float", "int"},
              "whether quantised layers may round their inputs too, which is faster");
  line.flag("--chat", request.chat, "answer each line of standard input");
  line.option("--system", request.system, "a chat's instructions");
  line.option("--context", request.context, 1, "the most tokens of a whole chat");
  line.option("--tokens", request.tokens, 1, "the most tokens of an answer");
  line.option("--temperature", request.temperature,
              "how freely to sample; 0 takes the likeliest token");
  line.option("--top-k", request.top_k, 0, "sample among so many tokens; 0 for all");
  line.option("--top-p", request.top_p, "sample among the likeliest tokens that have this chance");
  line.option("--seed", request.seed, 0, "for sampling");
  line.device(request.device);
  return line.run(argc, argv, [&] { run(request); });
}
