#include "examples/language/gpt2.h"

#include <cmath>

#include "examples/json_file.h"

namespace examples {

using weft::Tensor;

namespace {

// By the names that the transformers library gives them.
Gpt2::Activation activation_named(const std::string& name) {
  if (name == "gelu_new" || name == "gelu_fast" || name == "gelu_pytorch_tanh")
    return [](const Tensor& x) { return weft::gelu(x, "tanh"); };
  if (name == "gelu" || name == "gelu_python") return [](const Tensor& x) { return weft::gelu(x); };
  if (name == "silu" || name == "swish") return [](const Tensor& x) { return weft::silu(x); };
  if (name == "relu") return [](const Tensor& x) { return x.relu(); };
  if (name == "tanh") return [](const Tensor& x) { return x.tanh(); };
  throw std::runtime_error("the activation_function is \"" + name +
                           "\"; this program has gelu_new, gelu, silu, relu and tanh");
}

}  // namespace

Gpt2::Gpt2(const std::filesystem::path& folder, weft::Device device) {
  bool ties_head = true;
  with_json(folder / "config.json", [&](const nlohmann::json& config) {
    if (const auto type = setting<std::string>(config, "model_type", "gpt2"); type != "gpt2")
      throw std::runtime_error("the model_type is \"" + type + "\"; this program runs only gpt2");
    if (!config.value("pruned_heads", nlohmann::json()).empty())
      throw std::runtime_error("this program cannot run a model with pruned_heads");
    layers_ = setting<int64_t>(config, "n_layer");
    heads_ = setting<int64_t>(config, "n_head");
    end_of_text_ = setting<int64_t>(config, "eos_token_id");
    epsilon_ = setting<double>(config, "layer_norm_epsilon");
    activation_ = activation_named(setting<std::string>(config, "activation_function", "gelu_new"));
    scales_by_width_ = setting<bool>(config, "scale_attn_weights", true);
    scales_by_layer_ = setting<bool>(config, "scale_attn_by_inverse_layer_idx", false);
    ties_head = setting<bool>(config, "tie_word_embeddings", true);
  });
  const bool is_old = !exists(folder / "model.safetensors") && exists(folder / "pytorch_model.bin");
  const std::filesystem::path file = folder / (is_old ? "pytorch_model.bin" : "model.safetensors");
  // The file also has each layer's causal mask.
  const auto is_weight = [](const std::string& name) { return !name.ends_with(".attn.bias"); };
  for (const auto& [name, tensor] : weft::load_some(file, is_weight, {.mmap = true})) {
    constexpr std::string_view kPrefix = "transformer.";
    weights_.insert(name.substr(name.starts_with(kPrefix) ? kPrefix.size() : 0),
                    tensor.detach().to(device));
  }
  if (weights_.contains("lm_head.weight")) return;
  if (!ties_head)
    throw std::runtime_error(file.string() +
                             ": tie_word_embeddings is false, but there is no lm_head.weight");
  weights_.insert("lm_head.weight", weights_["wte.weight"]);
}

void Gpt2::start(int64_t length) {
  const Tensor& table = weights_["wte.weight"];
  caches_.clear();
  for (int64_t layer = 0; layer < layers_; ++layer)
    caches_.push_back(weft::zeros({2, length, table.size(1)}, table.options())
                          .unflatten(2, {heads_, -1})
                          .transpose(1, 2));
  seen_ = 0;
}

Tensor Gpt2::norm(const std::string& name, const Tensor& x) const {
  return weft::layer_norm(x, x.size(-1), weights_[name + ".weight"], weights_[name + ".bias"],
                          epsilon_);
}

Tensor Gpt2::project(const std::string& name, const Tensor& x) const {
  return x.matmul(weights_[name + ".weight"]) + weights_[name + ".bias"];
}

Tensor Gpt2::attend(const Tensor& packed, int64_t layer) const {
  const Tensor& cache = caches_[layer];
  const int64_t count = packed.size(0);
  const Tensor parts = packed.view({count, 3, heads_, -1}).permute({1, 2, 0, 3});
  cache.narrow(2, seen_, count).copy_(parts.slice(0, 1));
  const Tensor known = cache.narrow(2, 0, seen_ + count);
  double scale = scales_by_width_ ? 1 / std::sqrt(static_cast<double>(parts.size(-1))) : 1;
  if (scales_by_layer_) scale /= static_cast<double>(layer + 1);
  return weft::scaled_dot_product_attention(parts[0], known[0], known[1], {}, 0, seen_ == 0, scale)
      .transpose(0, 1)
      .flatten(1);
}

Tensor Gpt2::advance(const std::vector<int64_t>& tokens) {
  const Tensor& table = weights_["wte.weight"];
  Tensor x = weft::embedding(table, weft::tensor(tokens, table.device())) +
             weights_["wpe.weight"].narrow(0, seen_, std::ssize(tokens));
  for (int64_t layer = 0; layer < layers_; ++layer) {
    const std::string own = "h." + std::to_string(layer) + ".";
    const Tensor mixed = attend(project(own + "attn.c_attn", norm(own + "ln_1", x)), layer);
    x = x + project(own + "attn.c_proj", mixed);
    const Tensor hidden = activation_(project(own + "mlp.c_fc", norm(own + "ln_2", x)));
    x = x + project(own + "mlp.c_proj", hidden);
  }
  seen_ += std::ssize(tokens);
  return x;
}

Tensor Gpt2::logits(const Tensor& features) const {
  return weft::linear(norm("ln_f", features), weights_["lm_head.weight"]);
}

}  // namespace examples
