#include "examples/language/llama_files.h"

#include <cmath>
#include <future>
#include <numbers>
#include <set>
#include <sstream>

#include "examples/json_file.h"

namespace examples {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using weft::Tensor;

constexpr const char* kTable = "model.embed_tokens.weight";
constexpr const char* kHead = "lm_head.weight";
constexpr int64_t kMaxSize = 1 << 24;

[[noreturn]] void refuse(const std::string& what) {
  throw std::runtime_error("this program cannot run a model with " + what);
}

void expect(const json& settings, const std::string& key, const json& usual) {
  if (setting<json>(settings, key, usual) != usual) refuse(key + " " + settings[key].dump());
}

int64_t size(const json& settings, const std::string& key, std::optional<int64_t> usual = {}) {
  const auto value = setting<int64_t>(settings, key, usual);
  if (value < 1 || value > kMaxSize) refuse(key + " " + std::to_string(value));
  return value;
}

void set_frequencies(LlamaConfig& config, float base, float slowing) {
  if (config.head_width % 2 != 0 || config.heads % config.key_heads != 0)
    refuse("heads of an odd width, or that its key heads do not divide");
  for (int64_t k = 0; k < config.head_width; k += 2) {
    const float share = static_cast<float>(k) / static_cast<float>(config.head_width);
    config.frequencies.push_back(1 / std::pow(base, share) / slowing);
  }
}

// Llama 3 slows the pairs that make few turns over the length that it was first trained on.
void slow_low_frequencies(LlamaConfig& config, const json& rope) {
  const auto least = setting<double>(rope, "low_freq_factor");
  const auto most = setting<double>(rope, "high_freq_factor");
  const auto length = setting<double>(rope, "original_max_position_embeddings");
  for (float& frequency : config.frequencies) {
    const double turns = length * frequency / (2 * std::numbers::pi);
    const double kept = std::clamp((turns - least) / (most - least), 0.0, 1.0);
    frequency *= static_cast<float>(std::lerp(1 / setting<double>(rope, "factor"), 1.0, kept));
  }
}

LlamaConfig config_of(const json& settings) {
  if (setting<std::string>(settings, "model_type") != "mistral")
    expect(settings, "model_type", "llama");
  expect(settings, "hidden_act", "silu");
  expect(settings, "rope_interleaved", false);
  expect(settings, "quantization_config", json());
  LlamaConfig config{.layers = size(settings, "num_hidden_layers"),
                     .heads = size(settings, "num_attention_heads"),
                     .epsilon = setting<double>(settings, "rms_norm_eps", 1e-6)};
  config.key_heads = size(settings, "num_key_value_heads", config.heads);
  config.head_width = size(settings, "head_dim", size(settings, "hidden_size") / config.heads);
  // Within a sliding window, attention is the usual one.
  config.max_length = std::min(size(settings, "max_position_embeddings", 2048),
                               size(settings, "sliding_window", kMaxSize));
  json rope = settings;
  for (const char* key : {"rope_scaling", "rope_parameters"})
    rope.update(setting<json>(settings, key, json::object()));
  expect(rope, "partial_rotary_factor", 1);
  const auto type =
      setting<std::string>(rope, "rope_type", setting<std::string>(rope, "type", "default"));
  if (type != "default" && type != "linear" && type != "llama3") refuse("the rope_type " + type);
  set_frequencies(config, setting<float>(rope, "rope_theta", 10000),
                  type == "linear" ? setting<float>(rope, "factor") : 1);
  if (type == "llama3") slow_low_frequencies(config, rope);
  return config;
}

Tensor converted(const Tensor& weight, const LlamaRequest& request) {
  Tensor result = weight.detach();
  const std::string& form = request.weights;
  if (result.dim() != 2 || form == "f32") {
    result = result.dequantize();
  } else if (form == "bf16") {
    result = (result.packed_bits() > 0 ? result.dequantize() : result).to(weft::kBFloat16);
  } else if (!form.empty() || (request.rounds_activations && result.packed_bits() > 0)) {
    int64_t bits = result.packed_bits();
    if (!form.empty()) bits = form == "int8" ? 8 : 4;
    result = weft::quantize_weight(result, bits, request.rounds_activations).to(weft::kFloat32);
  }
  result = result.to(request.device);
  weft::eval(result);
  return result;
}

// Those that are converted are read a layer at a time, so that the originals never pile up.
weft::TensorMap read_weights(const fs::path& file, const LlamaRequest& request) {
  const auto group_of = [&](const std::string& name) {
    const size_t number = name.find_first_of("0123456789");
    return request.weights.empty() ? "" : name.substr(0, name.find('.', number));
  };
  std::set<std::string> groups{""};
  if (!request.weights.empty()) {
    groups.clear();
    weft::load_some(file,
                    [&](const std::string& name) { return groups.insert(group_of(name)), false; });
  }
  weft::TensorMap weights;
  for (const std::string& group : groups) {
    const auto is_wanted = [&](const std::string& name) {
      return group_of(name) == group && !name.ends_with("rotary_emb.inv_freq");
    };
    for (const auto& [name, weight] : weft::load_some(file, is_wanted, {.mmap = true}))
      weights.insert(name, converted(weight, request));
  }
  return weights;
}

void add_end_tokens(const json& settings, const char* key, std::vector<int64_t>& tokens) {
  for (const json& token : setting<json>(settings, key, json::array())) tokens.push_back(token);
}

std::string chat_template_in(const fs::path& folder) {
  if (std::ifstream file(folder / "chat_template.jinja"); file)
    return (std::ostringstream() << file.rdbuf()).str();
  if (!exists(folder / "tokenizer_config.json")) return "";
  return with_json(folder / "tokenizer_config.json", [](const json& settings) {
    const json text = settings.value("chat_template", json());
    return text.is_string() ? text.get<std::string>() : "";
  });
}

LlamaFiles read_folder(const fs::path& folder, const LlamaRequest& request) {
  LlamaFiles files;
  bool ties_head = false;
  with_json(folder / "config.json", [&](const json& settings) {
    files.config = config_of(settings);
    ties_head = setting<bool>(settings, "tie_word_embeddings", false);
    add_end_tokens(settings, "eos_token_id", files.end_tokens);
  });
  if (const fs::path more = folder / "generation_config.json"; exists(more))
    with_json(more,
              [&](const json& own) { add_end_tokens(own, "eos_token_id", files.end_tokens); });
  files.chat_template = chat_template_in(folder);
  auto vocabulary = std::async(std::launch::async, read_vocabulary, folder / "tokenizer.json");
  std::set<fs::path> shards{"model.safetensors"};
  if (const fs::path index = folder / "model.safetensors.index.json"; exists(index)) {
    shards.clear();
    with_json(index, [&](const json& own) {
      for (const std::string name : own.at("weight_map")) shards.insert(fs::path(name).filename());
    });
  }
  for (const fs::path& shard : shards) {
    for (const auto& [name, weight] : read_weights(folder / shard, request))
      files.weights.insert(name, weight);
  }
  if (ties_head && files.weights.contains(kTable) && !files.weights.contains(kHead))
    files.weights.insert(kHead, Tensor(files.weights[kTable]));
  files.vocabulary = vocabulary.get();
  return files;
}

LlamaConfig config_in(const json& settings) {
  expect(settings, "general.architecture", "llama");
  expect(settings, "llama.expert_count", 0);
  expect(settings, "split.count", 1);
  expect(settings, "llama.rope.scaling.attn_factor", 1);
  LlamaConfig config{.layers = size(settings, "llama.block_count"),
                     .heads = size(settings, "llama.attention.head_count"),
                     .epsilon = setting<double>(settings, "llama.attention.layer_norm_rms_epsilon"),
                     .pairs_are_neighbours = true};
  config.key_heads = size(settings, "llama.attention.head_count_kv", config.heads);
  config.head_width = size(settings, "llama.attention.key_length",
                           size(settings, "llama.embedding_length") / config.heads);
  config.max_length = std::min(size(settings, "llama.context_length"),
                               size(settings, "llama.attention.sliding_window", kMaxSize));
  expect(settings, "llama.rope.dimension_count", config.head_width);
  const auto type = setting<std::string>(settings, "llama.rope.scaling.type", "linear");
  if (type != "linear" && type != "none") refuse("llama.rope.scaling.type " + type);
  const auto factor = setting<float>(settings, "llama.rope.scaling.factor",
                                     setting<float>(settings, "llama.rope.scale_linear", 1));
  set_frequencies(config, setting<float>(settings, "llama.rope.freq_base", 10000),
                  type == "linear" ? factor : 1);
  return config;
}

std::string usual_name(std::string name) {
  static constexpr auto kNames = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"token_embd.", "model.embed_tokens."},
       {"output_norm.", "model.norm."},
       {".attn_norm.", ".input_layernorm."},
       {".ffn_norm.", ".post_attention_layernorm."},
       {".attn_q.", ".self_attn.q_proj."},
       {".attn_k.", ".self_attn.k_proj."},
       {".attn_v.", ".self_attn.v_proj."},
       {".attn_output.", ".self_attn.o_proj."},
       {".ffn_gate.", ".mlp.gate_proj."},
       {".ffn_up.", ".mlp.up_proj."},
       {".ffn_down.", ".mlp.down_proj."},
       {"blk.", "model.layers."},
       {"output.", "lm_head."}});
  for (const auto& [own, usual] : kNames) {
    if (const size_t place = name.find(own); place != std::string::npos)
      name.replace(place, own.size(), usual);
  }
  return name;
}

LlamaFiles read_gguf(const fs::path& file, const LlamaRequest& request) {
  const std::map<std::string, std::string> metadata = weft::load_metadata(file);
  if (!metadata.contains("general.architecture"))
    throw std::runtime_error(file.string() +
                             " is not a GGUF model. For safetensors, give the folder.");
  json settings;
  for (const auto& [key, text] : metadata) {
    const bool is_short = !text.starts_with('[') || !key.starts_with("tokenizer.");
    if (is_short) settings[key] = json::accept(text) ? json::parse(text) : json(text);
  }
  LlamaFiles files{.config = config_in(settings)};
  for (const char* key : {"tokenizer.ggml.eos_token_id", "tokenizer.ggml.eot_token_id"})
    add_end_tokens(settings, key, files.end_tokens);
  files.chat_template = setting<std::string>(settings, "tokenizer.chat_template", "");
  auto vocabulary = std::async(std::launch::async, vocabulary_in, std::cref(metadata));
  for (const auto& [name, weight] : read_weights(file, request)) {
    if (name != "rope_freqs.weight") {
      files.weights.insert(usual_name(name), weight);
      continue;
    }
    const std::vector<float> divisors = weight.to_vector<float>();
    if (divisors.size() != files.config.frequencies.size()) refuse(name + " of the wrong length");
    for (size_t k = 0; k < divisors.size(); ++k) files.config.frequencies[k] /= divisors[k];
  }
  if (files.weights.contains(kTable) && !files.weights.contains(kHead))
    files.weights.insert(kHead, Tensor(files.weights[kTable]));
  files.vocabulary = vocabulary.get();
  return files;
}

}  // namespace

LlamaFiles read_llama(const LlamaRequest& request) {
  return fs::is_directory(request.path) ? read_folder(request.path, request)
                                        : read_gguf(request.path, request);
}

}  // namespace examples
