#pragma once
#include <atomic>
#include <filesystem>
#include <optional>
#include <string>

namespace weft {

/// Byte strings by key, in a folder that any number of processes share. It only ever saves time: an
/// entry that is missing, damaged or cannot be written is a miss, and never an error.
///
/// The entries are code, so a folder that anyone else can write to is not used.
class DiskCache {
 public:
  /// Entries of another `identity` are never found. An empty folder or identity switches it off.
  DiskCache(std::filesystem::path folder, std::string identity, uintmax_t max_bytes);

  std::optional<std::string> find(const std::string& key) const;
  void store(const std::string& key, const std::string& value);

 private:
  std::filesystem::path path_of(const std::string& key) const;
  std::string heading_of(const std::string& key) const;
  void trim() const;

  std::filesystem::path folder_;  // Empty if the cache is off.
  std::string identity_;
  uintmax_t max_bytes_;
  std::atomic<uintmax_t> bytes_stored_{0};
};

}  // namespace weft
