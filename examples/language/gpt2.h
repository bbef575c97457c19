#pragma once
#include <weft/weft.h>

#include <filesystem>

namespace examples {

/// GPT-2, for one sequence at a time. It keeps the keys and values of the tokens that it has seen.
class Gpt2 {
 public:
  using Activation = weft::Tensor (*)(const weft::Tensor&);

  /// From a folder with config.json, and model.safetensors or pytorch_model.bin. It
  /// refuses a configuration that it cannot follow.
  Gpt2(const std::filesystem::path& folder, weft::Device device);

  int64_t end_of_text() const { return end_of_text_; }
  int64_t max_length() const { return weights_["wpe.weight"].size(0); }

  /// Forgets all tokens, and makes room for so many.
  void start(int64_t length);
  /// Takes a whole prompt, or after that one token. Gives a row of features for each.
  weft::Tensor advance(const std::vector<int64_t>& tokens);
  /// The scores of each token to follow.
  weft::Tensor logits(const weft::Tensor& features) const;

 private:
  weft::Tensor norm(const std::string& name, const weft::Tensor& x) const;
  weft::Tensor project(const std::string& name, const weft::Tensor& x) const;
  weft::Tensor attend(const weft::Tensor& packed, int64_t layer) const;

  weft::TensorMap weights_;
  int64_t layers_ = 0, heads_ = 0, end_of_text_ = 0;
  double epsilon_ = 0;
  Activation activation_ = nullptr;
  // Whether attention's scores are divided by the root of a head's width, and by the layer's
  // number.
  bool scales_by_width_ = true, scales_by_layer_ = false;
  std::vector<weft::Tensor> caches_;  // For each layer: [keys and values, heads, length, width]
  int64_t seen_ = 0;
};

}  // namespace examples
