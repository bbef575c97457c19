#pragma once
#include "examples/language/llama.h"
#include "examples/language/vocabulary.h"

namespace examples {

struct LlamaRequest {
  std::string path;
  /// f32, bf16, int8 or int4. If it is empty, the matrices stay as they are stored.
  std::string weights;
  /// Whether quantised layers may round their inputs to integers.
  bool rounds_activations = false;
  weft::Device device = weft::kCPU;
};

struct LlamaFiles {
  LlamaConfig config;
  weft::TensorMap weights;
  Vocabulary vocabulary;
  std::vector<int64_t> end_tokens;
  std::string chat_template;
};

/// From a Hugging Face folder or a GGUF file. It refuses a configuration that it cannot follow.
LlamaFiles read_llama(const LlamaRequest& request);

}  // namespace examples
