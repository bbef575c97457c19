// Saving to a stream whatever can be saved to a file.
#pragma once
#include "weft/nn/module.h"
#include "weft/optim.h"

#pragma GCC visibility push(default)
namespace weft {
namespace detail {
using UsePath = std::function<void(const std::filesystem::path&)>;
void save_through_file(std::ostream& stream, const UsePath& save);
void load_through_file(std::istream& stream, const UsePath& load);
}  // namespace detail

template <typename Value>
void save(const Value& value, std::ostream& stream) {
  detail::save_through_file(stream, [&](const std::filesystem::path& file) { save(value, file); });
}
/// It takes all the rest of the stream.
template <typename Value>
void load(Value& value, std::istream& stream) {
  detail::load_through_file(stream, [&](const std::filesystem::path& file) { load(value, file); });
}

}  // namespace weft
#pragma GCC visibility pop
