#include "codegen/cuda/tuning.h"

#include <array>
#include <bit>
#include <charconv>

#include "support/environment.h"

namespace weft::cuda {
namespace {

constexpr const char* kVariable = "WEFT_CUDA_TUNING";

struct Parameter {
  int64_t Tuning::* field;
  int64_t least, most;
};
constexpr std::array<std::string_view, 6> kNames{
    "threads", "pack_bytes", "lanes", "enough_threads", "members", "steps_per_member"};
constexpr std::array<Parameter, 6> kParameters{{{&Tuning::threads, 128, 512},
                                                {&Tuning::pack_bytes, 8, 32},
                                                {&Tuning::lanes, 1, 8},
                                                {&Tuning::enough_threads, 1 << 10, 1 << 22},
                                                {&Tuning::members, 32, 1024},
                                                {&Tuning::steps_per_member, 1, 64}}};

void assign(Tuning& chosen, std::string_view setting) {
  const std::string_view name = setting.substr(0, setting.find('='));
  const std::string_view text = setting.substr(std::min(name.size() + 1, setting.size()));
  const auto& [field, least, most] = kParameters.at(choice<size_t>(kVariable, name, kNames));
  int64_t value = 0;
  const bool is_number = std::from_chars(text.begin(), text.end(), value).ptr == text.end();
  WEFT_CHECK_AS(
      BadSetting,
      is_number && value >= least && value <= most && std::has_single_bit<uint64_t>(value),
      "{}: {} must be a power of two from {} to {}, not '{}'", kVariable, name, least, most, text);
  chosen.*field = value;
}

}  // namespace

const Tuning& tuning() {
  static const Tuning only = [] {
    Tuning chosen;
    for (std::string_view rest = environment_variable(kVariable); !rest.empty();) {
      const std::string_view setting = rest.substr(0, rest.find(','));
      assign(chosen, setting);
      rest.remove_prefix(std::min(setting.size() + 1, rest.size()));
    }
    return chosen;
  }();
  return only;
}

}  // namespace weft::cuda
