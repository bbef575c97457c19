#include "examples/language/chat.h"

#include <array>
#include <stdexcept>
#include <utility>

namespace examples {

// The lists have markers and text, and `kText` where the user's own goes.
struct Chat::Format {
  std::string_view marker, end;
  std::vector<std::string_view> system, question, after_answer;
};

namespace {

constexpr std::string_view kText = "$";

std::string usual_system(const std::string& chat_template) {
  for (const std::string_view start : {"<|im_start|>system\n", "<|im_start|>system\\n"}) {
    const size_t found = chat_template.find(start);
    if (found == std::string::npos) continue;
    const size_t first = found + start.size();
    const std::string text =
        chat_template.substr(first, chat_template.find("<|im_end|>", first) - first);
    if (text.find_first_of("{'\"") != 0 && text.find("{{") == std::string::npos) return text;
  }
  return "";
}

}  // namespace

Chat::Chat(const Tokenizer& tokenizer, const std::string& chat_template, std::string system)
    : tokenizer_(tokenizer),
      system_(system.empty() ? usual_system(chat_template) : std::move(system)) {
  constexpr std::string_view kStart = "<|im_start|>";
  constexpr std::string_view kEnd = "<|im_end|>";
  constexpr std::string_view kOpen = "<|start_header_id|>";
  constexpr std::string_view kClose = "<|end_header_id|>";
  constexpr std::string_view kStop = "<|eot_id|>";
  static const std::array<Format, 4> formats{{
      {kStart,
       kEnd,
       {kStart, "system\n", kText, kEnd, "\n"},
       {kStart, "user\n", kText, kEnd, "\n", kStart, "assistant\n"},
       {kEnd, "\n"}},
      {kOpen,
       kStop,
       {kOpen, "system", kClose, "\n\n", kText, kStop},
       {kOpen, "user", kClose, "\n\n", kText, kStop, kOpen, "assistant", kClose, "\n\n"},
       {kStop}},
      {"<|user|>",
       "</s>",
       {"<|system|>", "\n", kText, "</s>", "\n"},
       {"<|user|>", "\n", kText, "</s>", "\n", "<|assistant|>", "\n"},
       {"</s>", "\n"}},
      {"[INST]", "</s>", {kText, "\n\n"}, {"[INST]", " ", kText, " ", "[/INST]"}, {"</s>"}},
  }};
  for (const Format& format : formats) {
    if (format_ == nullptr && chat_template.find(format.marker) != std::string::npos)
      format_ = &format;
  }
  if (format_ == nullptr)
    throw std::runtime_error(
        "the model has no chat template that this program knows. Use --prompt alone.");
}

std::optional<int64_t> Chat::end_token() const { return tokenizer_.find_literal(format_->end); }

// The text between two markers is encoded as one, and no marker in the user's part counts.
std::vector<int64_t> Chat::turn(const std::string& text) {
  std::vector<int64_t> tokens = has_begun_ ? std::vector<int64_t>() : tokenizer_.encode("");
  std::string plain;
  const auto flush = [&] { tokenizer_.append(std::exchange(plain, ""), true, tokens); };
  const auto add = [&](const std::vector<std::string_view>& parts, std::string_view own) {
    for (const std::string_view part : parts) {
      if (const std::optional<int64_t> marker = tokenizer_.find_literal(part)) {
        flush();
        tokens.push_back(*marker);
      } else {
        plain += part == kText ? own : part;
      }
    }
  };
  if (has_begun_) add(format_->after_answer, "");
  if (!has_begun_ && !system_.empty()) add(format_->system, system_);
  add(format_->question, text);
  flush();
  has_begun_ = true;
  return tokens;
}

}  // namespace examples
