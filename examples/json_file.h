#pragma once
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <optional>

namespace examples {

/// Gives `use` the JSON in a file. Any failure of either names the file.
template <typename Use>
auto with_json(const std::filesystem::path& path, Use use) {
  std::ifstream file(path);
  if (!file)
    throw std::runtime_error(path.string() + ": " + std::generic_category().message(errno));
  try {
    const nlohmann::json json = nlohmann::json::parse(file);
    return use(json);
  } catch (const std::exception& error) {
    throw std::runtime_error(path.string() + ": " + error.what());
  }
}

/// A key without a `usual` value must be there.
template <typename T>
T setting(const nlohmann::json& config, const std::string& key, std::optional<T> usual = {}) {
  try {
    const bool is_given = config.contains(key) && !config[key].is_null();
    return usual && !is_given ? *usual : config.at(key).get<T>();
  } catch (const nlohmann::json::type_error& error) {
    throw std::runtime_error(key + ": " + error.what());
  }
}

}  // namespace examples
