#include "examples/language/gpt2.h"

#include "examples/json_file.h"

namespace examples {

using weft::Tensor;

Gpt2::Gpt2(const std::filesystem::path& folder, weft::Device device) {
  with_json(folder / "config.json", [&](const nlohmann::json& config) {
    layers_ = config.at("n_layer");
    heads_ = config.at("n_head");
    end_of_text_ = config.at("eos_token_id");
    epsilon_ = config.at("layer_norm_epsilon");
  });
  const bool is_old = !exists(folder / "model.safetensors") && exists(folder / "pytorch_model.bin");
  // The file also has each layer's causal mask.
  const auto is_weight = [](const std::string& name) { return !name.ends_with(".attn.bias"); };
  for (const auto& [name, tensor] :
       weft::load_some(folder / (is_old ? "pytorch_model.bin" : "model.safetensors"), is_weight)) {
    constexpr std::string_view kPrefix = "transformer.";
    weights_.insert(name.substr(name.starts_with(kPrefix) ? kPrefix.size() : 0), tensor.to(device));
  }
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

Tensor Gpt2::attend(const Tensor& packed, const Tensor& cache) const {
  const int64_t count = packed.size(0);
  const Tensor parts = packed.view({count, 3, heads_, -1}).permute({1, 2, 0, 3});
  cache.narrow(2, seen_, count).copy_(parts.slice(0, 1));
  const Tensor known = cache.narrow(2, 0, seen_ + count);
  return weft::scaled_dot_product_attention(parts[0], known[0], known[1], {}, 0, seen_ == 0)
      .transpose(0, 1)
      .flatten(1);
}

Tensor Gpt2::advance(const std::vector<int64_t>& tokens) {
  const Tensor& table = weights_["wte.weight"];
  Tensor x = weft::embedding(table, weft::tensor(tokens, table.device())) +
             weights_["wpe.weight"].narrow(0, seen_, std::ssize(tokens));
  for (int64_t layer = 0; layer < layers_; ++layer) {
    const std::string own = "h." + std::to_string(layer) + ".";
    const Tensor mixed =
        attend(project(own + "attn.c_attn", norm(own + "ln_1", x)), caches_[layer]);
    x = x + project(own + "attn.c_proj", mixed);
    const Tensor hidden = weft::gelu(project(own + "mlp.c_fc", norm(own + "ln_2", x)), "tanh");
    x = x + project(own + "mlp.c_proj", hidden);
  }
  seen_ += std::ssize(tokens);
  return x;
}

Tensor Gpt2::logits(const Tensor& features) const {
  return weft::linear(norm("ln_f", features), weights_["wte.weight"]);
}

}  // namespace examples
