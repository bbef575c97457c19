#pragma once
#include <weft/weft.h>

namespace examples {

struct LlamaConfig {
  int64_t layers = 0, heads = 0, key_heads = 0, head_width = 0, max_length = 0;
  double epsilon = 0;
  /// The angle by which each of a head's pairs of features turns, from one position to the next.
  std::vector<float> frequencies;
  /// Whether a pair is two neighbours, as in GGUF files, or one from each half of the head.
  bool pairs_are_neighbours = false;
};

/// A Llama, for one sequence at a time. It computes in float32, whatever its weights are stored as,
/// and keeps the keys and values of the tokens that it has seen.
class Llama {
 public:
  /// The weights have the names that the transformers library gives them. It throws if one is
  /// missing, is left over, or has the wrong shape.
  Llama(LlamaConfig config, const weft::TensorMap& weights);

  const LlamaConfig& config() const { return config_; }
  /// How many more tokens there is room for.
  int64_t room() const { return cosines_.size(0) - seen_; }

  /// Forgets all tokens, and makes room for so many.
  void start(int64_t length);
  /// Takes the next tokens, and gives the score of each token to follow them.
  weft::Tensor advance(const std::vector<int64_t>& tokens);

 private:
  struct Linear {
    weft::Tensor weight, bias;
    weft::Tensor operator()(const weft::Tensor& x) const;
  };
  struct Layer {
    weft::Tensor attention_norm, mlp_norm;
    Linear query, key, value, output, gate, up, down;
    weft::Tensor keys, values;  // [key heads, length, head width]
  };

  weft::Tensor norm(const weft::Tensor& x, const weft::Tensor& weight) const;
  weft::Tensor heads_of(const weft::Tensor& x) const;
  weft::Tensor rotate(const weft::Tensor& heads) const;
  weft::Tensor attend(const Layer& layer, const weft::Tensor& x) const;
  weft::Tensor last_features(const weft::Tensor& tokens);

  LlamaConfig config_;
  weft::Tensor table_, final_norm_;
  Linear head_;
  std::vector<Layer> layers_;
  weft::Tensor cosines_, sines_;  // [length, head width / 2]
  int64_t seen_ = 0;
};

}  // namespace examples
