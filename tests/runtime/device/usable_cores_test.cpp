#include "support/os/usable_cores.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <map>

namespace weft {
namespace {

std::optional<int> quota_with(const std::string& groups,
                              const std::map<std::string, std::string>& files) {
  const std::filesystem::path root = testing::TempDir() + "weft-cores-" + std::to_string(getpid());
  const auto write = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  };
  write("proc/self/cgroup", groups);
  for (const auto& [name, text] : files) write("sys/fs/cgroup/" + name, text);
  const std::optional<int> quota = cpu_quota(root);
  std::filesystem::remove_all(root);
  return quota;
}

TEST(CpuQuota, IsTheLeastOfAGroupAndItsAncestors) {
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "150000 100000"}}), 2);
  EXPECT_EQ(quota_with("0::/a/b", {{"a/cpu.max", "300000 100000"}, {"a/b/cpu.max", "max 100000"}}),
            3);
  EXPECT_EQ(quota_with("0::/a/b", {{"a/cpu.max", "300000 100000"}, {"a/b/cpu.max", "1000 100000"}}),
            1);
  EXPECT_EQ(quota_with("0::/a", {{"b/cpu.max", "1 1"}}), std::nullopt);
}

TEST(CpuQuota, IsFoundInVersion1) {
  const std::string groups = "5:cpuset:/other\n3:cpu,cpuacct:/docker/1f";
  EXPECT_EQ(
      quota_with(groups, {{"cpu/cpu.cfs_quota_us", "400000"}, {"cpu/cpu.cfs_period_us", "100000"}}),
      4);
  EXPECT_EQ(
      quota_with(groups, {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}}),
      std::nullopt);
  EXPECT_EQ(quota_with("nonsense", {}), std::nullopt);
}

}  // namespace
}  // namespace weft
