// An entry is a checksum of the rest, the identity and key in full, and the value. It is written
// under a name of its own and then renamed, so no reader sees a part of one.
#include "runtime/plan/disk_cache.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>
#include <vector>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace weft {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "weft-";
constexpr size_t kHashLength = 32;
// The folder is measured each time that this fraction of its bound has been stored, on average.
constexpr uintmax_t kTrimsPerFill = 16;

std::string hash_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

bool is_private(const struct stat& status) {
  return status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

bool make_private_folder(const fs::path& folder) {
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status{};
  return stat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && is_private(status);
}

// The folder may have been opened to others, or swapped, since it was checked. Reading counts as a
// use.
std::string read_private_file(const fs::path& path, uintmax_t max_bytes) {
  const int file = open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return "";
  const absl::Cleanup closing = [&] { close(file); };
  struct stat status{};
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || !is_private(status) ||
      std::cmp_greater(status.st_size, max_bytes))
    return "";
  std::string bytes(status.st_size, '\0');
  futimens(file, nullptr);
  return read(file, bytes.data(), bytes.size()) == status.st_size ? bytes : "";
}

// Writing past it would raise a signal that ends the host.
bool is_past_file_size_limit(size_t bytes) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur;
}

// The folder may hold the user's own files too.
bool is_entry(const std::string& name) {
  return name.starts_with(kPrefix) &&
         std::min(name.find_first_not_of("0123456789abcdef", kPrefix.size()), name.size()) ==
             kPrefix.size() + kHashLength;
}

}  // namespace

DiskCache::DiskCache(fs::path folder, std::string identity, uintmax_t max_bytes)
    : identity_(std::move(identity)), max_bytes_(max_bytes) {
  if (folder.empty() || identity_.empty()) return;
  std::error_code error;
  folder = (fs::absolute(folder, error) / "").parent_path();
  if (!error && make_private_folder(folder)) folder_ = std::move(folder);
  // Most processes store little, so each starts at a point of its own between two trims.
  bytes_stored_ = XXH3_64bits_withSeed(nullptr, 0, getpid() + time(nullptr)) % max_bytes;
}

std::string DiskCache::heading_of(const std::string& key) const {
  return fmt::format("{}\n{}\n{}", identity_, key.size(), key);
}

fs::path DiskCache::path_of(const std::string& key) const {
  return folder_ / (std::string(kPrefix) + hash_of(heading_of(key)));
}

std::optional<std::string> DiskCache::find(const std::string& key) const {
  if (folder_.empty()) return std::nullopt;
  const std::string entry = read_private_file(path_of(key), max_bytes_);
  const std::string_view rest = std::string_view(entry).substr(std::min(kHashLength, entry.size()));
  const std::string heading = heading_of(key);
  if (!rest.starts_with(heading) || !entry.starts_with(hash_of(rest))) return std::nullopt;
  return std::string(rest.substr(heading.size()));
}

void DiskCache::store(const std::string& key, const std::string& value) {
  if (folder_.empty()) return;
  const std::string rest = heading_of(key) + value;
  const std::string entry = hash_of(rest) + rest;
  const fs::path path = path_of(key);
  std::string draft = path.string() + ".XXXXXX";
  const int file = is_past_file_size_limit(entry.size()) ? -1 : mkostemp(draft.data(), O_CLOEXEC);
  if (file < 0) return;
  const bool is_whole = write(file, entry.data(), entry.size()) == std::ssize(entry);
  if (close(file) != 0 || !is_whole || rename(draft.c_str(), path.c_str()) != 0)
    unlink(draft.c_str());
  const uintmax_t period = max_bytes_ / kTrimsPerFill;
  if (bytes_stored_.fetch_add(entry.size()) % period + entry.size() >= period) trim();
}

// Keeps the entries that were used last.
void DiskCache::trim() const {
  std::vector<std::tuple<fs::file_time_type, uintmax_t, fs::path>> entries;
  std::error_code error;
  for (fs::directory_iterator next(folder_, error), end; !error && next != end;
       next.increment(error)) {
    std::error_code gone;
    const uintmax_t size = next->file_size(gone);
    if (!gone && is_entry(next->path().filename()))
      entries.emplace_back(next->last_write_time(gone), size, next->path());
  }
  std::ranges::sort(entries, std::greater());
  uintmax_t total = 0;
  for (const auto& [time, size, path] : entries) {
    total += size;
    if (total > max_bytes_) fs::remove(path, error);
  }
}

}  // namespace weft
