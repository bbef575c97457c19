#include "support/os/usable_cores.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>

namespace weft {
namespace {

namespace fs = std::filesystem;

// In version 2 one file has both numbers. No limit is `max` there, and -1 in version 1.
double quota_in(const fs::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : INFINITY;
}

}  // namespace

// A line is `number:controllers:path`. In a container the mount's root may be the group itself.
std::optional<int> cpu_quota(const fs::path& root) {
  double least = INFINITY;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const size_t first = line.find(':') + 1;
    const size_t second = line.find(':', first);
    const std::string controllers = line.substr(first, second - first);
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos)
      continue;
    fs::path group = root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu");
    least = std::min(least, quota_in(group));
    for (const fs::path& part : fs::path(line.substr(second + 1)).relative_path())
      least = std::min(least, quota_in(group /= part));
  }
  return least < INT16_MAX ? std::optional(static_cast<int>(std::ceil(least))) : std::nullopt;
}

int first_usable_core() {
  std::array<cpu_set_t, 8> cores{};
  if (sched_getaffinity(0, sizeof cores, cores.data()) != 0) return 0;
  int core = 0;
  while (!CPU_ISSET_S(core, sizeof cores, cores.data())) ++core;
  return core;
}

int usable_cores() {
  std::array<cpu_set_t, 8> cores{};  // Linux allows 8192, and one set has 1024.
  const int count = sched_getaffinity(0, sizeof cores, cores.data()) == 0
                        ? CPU_COUNT_S(sizeof cores, cores.data())
                        : 1;
  return std::min(count, cpu_quota("/").value_or(count));
}

}  // namespace weft
