#pragma once
#include <filesystem>
#include <optional>

namespace weft {

/// The cores that the thread's affinity allows, or fewer if the container has a quota.
int usable_cores();
/// The lowest number among those of its affinity.
int first_usable_core();

/// The least CPU quota of the process's control groups and their ancestors, in cores, rounded up.
/// `root` is where /proc and /sys are.
std::optional<int> cpu_quota(const std::filesystem::path& root);

}  // namespace weft
