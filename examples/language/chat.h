#pragma once
#include "examples/language/tokenizer.h"

namespace examples {

/// Puts a conversation into the tokens that a model was tuned on. It does not run the model's
/// template, but knows the common ones by their markers: ChatML, Llama 3, Zephyr and [INST].
class Chat {
 public:
  /// With no `system` text, it takes any that a ChatML template has. Throws for another template.
  Chat(const Tokenizer& tokenizer, const std::string& chat_template, std::string system);

  /// All from the end of the last answer, or from the start, to where the model answers `text`.
  std::vector<int64_t> turn(const std::string& text);
  /// The token that ends an answer.
  std::optional<int64_t> end_token() const;

 private:
  struct Format;
  const Tokenizer& tokenizer_;
  const Format* format_ = nullptr;
  std::string system_;
  bool has_begun_ = false;
};

}  // namespace examples
