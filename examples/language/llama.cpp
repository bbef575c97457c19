#include "examples/language/llama.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

namespace examples {

using weft::kFloat32;
using weft::Tensor;

namespace {

// A long prompt is read so many tokens at a time, which bounds the memory for it.
constexpr int64_t kTokensAtOnce = 256;

// Hands out weights by name, and notices those that nothing asked for.
class Checkout {
 public:
  explicit Checkout(const weft::TensorMap& weights) : weights_(weights) {}

  bool has(const std::string& name) const { return weights_.contains(name); }

  // A size of -1 stands for any.
  Tensor take(const std::string& name, const std::vector<int64_t>& shape) {
    if (!has(name)) throw std::runtime_error("the model lacks the weight " + name);
    const Tensor& weight = weights_[name];
    const auto fits = [](int64_t size, int64_t wanted) { return wanted < 0 || size == wanted; };
    if (!std::ranges::equal(weight.sizes(), shape, fits) || !weight.is_floating_point()) {
      throw std::runtime_error(
          fmt::format("{} has shape [{}], but the configuration needs floats of shape [{}]", name,
                      fmt::join(weight.sizes(), ", "), fmt::join(shape, ", ")));
    }
    taken_.insert(name);
    return weight;
  }

  void finish() const {
    for (const auto& [name, weight] : weights_) {
      if (!taken_.contains(name))
        throw std::runtime_error("a Llama has no use for the weight " + name);
    }
  }

 private:
  const weft::TensorMap& weights_;
  std::set<std::string> taken_;
};

}  // namespace

Llama::Llama(LlamaConfig config, const weft::TensorMap& weights) : config_(std::move(config)) {
  Checkout all(weights);
  const auto linear = [&](const std::string& name, int64_t outputs, int64_t inputs) {
    Linear layer{all.take(name + ".weight", {outputs, inputs})};
    if (all.has(name + ".bias")) layer.bias = all.take(name + ".bias", {layer.weight.size(0)});
    return layer;
  };
  table_ = all.take("model.embed_tokens.weight", {-1, -1});
  const int64_t width = table_.size(1);
  const int64_t queries = config_.heads * config_.head_width;
  const int64_t keys = config_.key_heads * config_.head_width;
  for (int64_t number = 0; number < config_.layers; ++number) {
    const std::string own = fmt::format("model.layers.{}.", number);
    const Linear gate = linear(own + "mlp.gate_proj", -1, width);
    layers_.push_back({all.take(own + "input_layernorm.weight", {width}),
                       all.take(own + "post_attention_layernorm.weight", {width}),
                       linear(own + "self_attn.q_proj", queries, width),
                       linear(own + "self_attn.k_proj", keys, width),
                       linear(own + "self_attn.v_proj", keys, width),
                       linear(own + "self_attn.o_proj", width, queries), gate,
                       linear(own + "mlp.up_proj", gate.weight.size(0), width),
                       linear(own + "mlp.down_proj", width, gate.weight.size(0))});
  }
  final_norm_ = all.take("model.norm.weight", {width});
  head_ = linear("lm_head", table_.size(0), width);
  all.finish();
}

void Llama::start(int64_t length) {
  const weft::TensorOptions floats = table_.options().dtype(kFloat32);
  const Tensor angles =
      weft::arange(length, floats).outer(weft::tensor(config_.frequencies, floats));
  cosines_ = angles.cos();
  sines_ = angles.sin();
  weft::eval({cosines_, sines_});
  for (Layer& layer : layers_) {
    layer.keys = weft::zeros({config_.key_heads, length, config_.head_width}, floats);
    layer.values = weft::zeros_like(layer.keys);
    weft::eval({layer.keys, layer.values});
  }
  seen_ = 0;
}

// Widening or unpacking the weight fuses into the product, so its floats are never stored.
Tensor Llama::Linear::operator()(const Tensor& x) const {
  const Tensor product = weft::linear(x, weight.to(kFloat32));
  return bias.defined() ? product + bias : product;
}

Tensor Llama::norm(const Tensor& x, const Tensor& weight) const {
  return weft::rms_norm(x, x.size(-1), weight.to(kFloat32), config_.epsilon);
}

// [tokens, features] as [heads, tokens, head width].
Tensor Llama::heads_of(const Tensor& x) const {
  return x.unflatten(1, {-1, config_.head_width}).transpose(0, 1);
}

// Queries and keys only meet each other, so both may come out with their pairs in halves.
Tensor Llama::rotate(const Tensor& heads) const {
  const std::vector<Tensor> pairs =
      config_.pairs_are_neighbours ? heads.unflatten(2, {-1, 2}).unbind(3) : heads.chunk(2, 2);
  const Tensor cos = cosines_.narrow(0, seen_, heads.size(1));
  const Tensor sin = sines_.narrow(0, seen_, heads.size(1));
  return weft::cat({pairs[0] * cos - pairs[1] * sin, pairs[1] * cos + pairs[0] * sin}, 2);
}

Tensor Llama::attend(const Layer& layer, const Tensor& x) const {
  const int64_t count = x.size(0);
  layer.keys.narrow(1, seen_, count).copy_(rotate(heads_of(layer.key(x))));
  layer.values.narrow(1, seen_, count).copy_(heads_of(layer.value(x)));
  std::optional<Tensor> mask;
  if (seen_ > 0 && count > 1)
    mask = weft::ones({count, seen_ + count}, x.options().dtype(weft::kBool)).tril(seen_);
  const Tensor mixed = weft::scaled_dot_product_attention(
      rotate(heads_of(layer.query(x))), layer.keys.narrow(1, 0, seen_ + count),
      layer.values.narrow(1, 0, seen_ + count), mask, 0, seen_ == 0, std::nullopt, true);
  return layer.output(mixed.transpose(0, 1).flatten(1));
}

Tensor Llama::last_features(const Tensor& tokens) {
  Tensor x = weft::embedding(table_, tokens).to(kFloat32);
  weft::eval(x);
  for (const Layer& layer : layers_) {
    x = x + attend(layer, norm(x, layer.attention_norm));
    if (&layer == &layers_.back()) x = x.narrow(0, -1, 1);
    Tensor hidden = norm(x, layer.mlp_norm);
    hidden = weft::silu(layer.gate(hidden)) * layer.up(hidden);
    x = x + layer.down(std::exchange(hidden, {}));
    // It need not be said, but one short plan then serves every layer, which is quick to compile.
    weft::eval(x);
  }
  seen_ += tokens.numel();
  return x;
}

Tensor Llama::advance(const std::vector<int64_t>& tokens) {
  Tensor x;
  for (const Tensor& part : weft::tensor(tokens, table_.device()).split(kTokensAtOnce))
    x = last_features(part);
  return head_(norm(x, final_norm_))[0];
}

}  // namespace examples
