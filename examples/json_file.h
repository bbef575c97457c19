#pragma once
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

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

}  // namespace examples
