#include "runtime/plan/disk_cache.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

namespace weft {
namespace {

namespace fs = std::filesystem;
constexpr uintmax_t kBound = 1 << 16;

class Disk : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(root); }
  fs::path only_entry() const { return fs::directory_iterator(folder)->path(); }

  fs::path root = fs::temp_directory_path() / ("weft cache " + std::to_string(getpid()));
  fs::path folder = root / "kernels";
  DiskCache cache{folder, "build", kBound};
};

TEST_F(Disk, AnEntryIsFoundOnlyUnderItsKeyAndIdentity) {
  const std::string value("a\0b", 3);
  cache.store("key", value);
  EXPECT_EQ(DiskCache(folder, "build", kBound).find("key"), value);
  EXPECT_FALSE(cache.find("other"));
  EXPECT_FALSE(DiskCache(folder, "another build", kBound).find("key"));
}

TEST_F(Disk, AnyDamageIsAMiss) {
  cache.store("key", "value");
  const auto size = static_cast<int>(fs::file_size(only_entry()));
  for (int place = 0; place < size; ++place) {
    cache.store("key", "value");
    std::fstream(only_entry()).seekp(place).put('!');
    EXPECT_FALSE(cache.find("key"));
    cache.store("key", "value");
    fs::resize_file(only_entry(), place);
    EXPECT_FALSE(cache.find("key"));
  }
}

TEST_F(Disk, AFolderThatOthersCanWriteIsNotUsed) {
  cache.store("key", "value");
  fs::permissions(folder, fs::perms::others_write, fs::perm_options::add);
  EXPECT_FALSE(DiskCache(folder, "build", kBound).find("key"));
}

TEST_F(Disk, AFolderThatVanishesIsNoError) {
  fs::remove_all(folder);
  cache.store("key", "value");
  EXPECT_FALSE(cache.find("key"));
}

TEST_F(Disk, StaysNearItsBoundAndLeavesOtherFilesAlone) {
  std::ofstream(folder / "weft-notes") << "mine";
  for (int k = 0; k < 300; ++k) cache.store(std::to_string(k), std::string(1000, 'x'));
  uintmax_t total = 0;
  for (const auto& entry : fs::directory_iterator(folder)) total += entry.file_size();
  EXPECT_GT(total, kBound / 2);
  EXPECT_LT(total, kBound + kBound / 8);
  EXPECT_TRUE(fs::exists(folder / "weft-notes"));
}

}  // namespace
}  // namespace weft
