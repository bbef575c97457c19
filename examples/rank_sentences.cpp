// Ranks the lines of standard input by how close their meaning is to a query's, with an encoder
// that PyTorch exported. The pooling is written here, and fuses with the model's last layer.
#include <fmt/format.h>
#include <weft/weft.h>

#include <iostream>

#include "examples/command_line.h"
#include "examples/language/wordpiece.h"

namespace {

using weft::Tensor;

// The most that BERT has positions for. The rest of a line is left out.
constexpr size_t kMostTokens = 512;

struct Request {
  std::string model, query;
  weft::Device device = weft::kCPU;
};

void rank(const Request& request) {
  const weft::NoGradGuard no_grad;
  const std::filesystem::path folder = request.model;
  const examples::WordPiece tokenizer(folder / "tokenizer.json");
  const weft::TensorProgram encoder = weft::load_program(folder / "model.pt2").to(request.device);
  const auto embed = [&](const std::string& sentence) {
    std::vector<int64_t> tokens = tokenizer.encode(sentence);
    if (tokens.size() > kMostTokens)
      tokens.erase(tokens.begin() + kMostTokens - 1, tokens.end() - 1);
    const Tensor ids = weft::tensor(tokens, request.device).unsqueeze(0);
    return encoder(ids, weft::ones_like(ids))[0].mean(1);
  };
  const Tensor query = embed(request.query);
  std::vector<std::pair<double, std::string>> ranked;
  for (std::string line; std::getline(std::cin, line);) {
    if (line.ends_with('\r')) line.pop_back();
    if (!line.empty())
      ranked.emplace_back(weft::cosine_similarity(query, embed(line)).item<double>(), line);
  }
  std::ranges::sort(ranked, std::greater());
  for (const auto& [score, line] : ranked) fmt::print("{:6.3f}  {}\n", score, line);
}

}  // namespace

int main(int argc, char** argv) {
  Request request;
  examples::CommandLine line("rank_sentences",
                             "Ranks the lines of standard input by their likeness to a query.");
  line.required("--model", request.model, "the folder that export_encoder.py wrote");
  line.required("--query", request.query, "the sentence to compare them with");
  line.device(request.device);
  return line.run(argc, argv, [&] { rank(request); });
}
