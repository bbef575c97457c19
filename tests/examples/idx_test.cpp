#include "examples/idx.h"

#include <gmock/gmock.h>
#include <unistd.h>
#include <zlib.h>

#include <fstream>

#include "tests/support/tensors.h"

namespace examples {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

const std::string kImages = "\0\0\x08\x02\0\0\0\x02\0\0\0\x02\x00\xff\xff\x00"s;
const std::string kLabels = "\0\0\x08\x01\0\0\0\x02\x01\x00"s;

class Idx : public testing::Test {
 protected:
  void SetUp() override {
    fs::create_directories(folder);
    for (const std::string split : {"train", "t10k"}) {
      write(split + "-images-idx3-ubyte", kImages);
      write(split + "-labels-idx1-ubyte", kLabels);
    }
  }
  void TearDown() override { fs::remove_all(folder); }

  void write(const std::string& name, const std::string& bytes) const {
    std::ofstream(folder / name, std::ios::binary) << bytes;
  }
  fs::path gzip_images() const {
    fs::remove(folder / "train-images-idx3-ubyte");
    fs::path path = folder / "train-images-idx3-ubyte.gz";
    gzFile file = gzopen(path.c_str(), "wb");
    gzwrite(file, kImages.data(), kImages.size());
    gzclose(file);
    return path;
  }
  void expect_refusal(const std::string& file, const std::string& cause) const {
    EXPECT_THAT([&] { load_data_set(folder); },
                testing::ThrowsMessage<std::runtime_error>(
                    testing::AllOf(testing::HasSubstr(file), testing::HasSubstr(cause))));
  }

  fs::path folder = fs::temp_directory_path() / ("weft idx " + std::to_string(getpid()));
};

TEST_F(Idx, ReadsPlainAndGzippedFilesAlike) {
  gzip_images();
  const DataSet data = load_data_set(folder);
  EXPECT_TRUE(data.train.images.equal(data.test.images));
  EXPECT_EQ(weft::values(data.train.images), (weft::Values{0, 1, 1, 0}));
  EXPECT_EQ(weft::values(data.test.labels), (weft::Values{1, 0}));
  EXPECT_EQ(data.classes, 2);
}

TEST_F(Idx, ReadsBigEndianElements) {
  write("shorts", "\0\0\x0b\x01\0\0\0\x02\x01\x00\xff\xfe"s);
  EXPECT_EQ(weft::values(read_idx(folder / "shorts")), (weft::Values{256, -2}));
}

TEST_F(Idx, NamesAMissingFile) {
  fs::remove(folder / "t10k-labels-idx1-ubyte");
  expect_refusal("t10k-labels-idx1-ubyte", "missing");
}

TEST_F(Idx, NamesAFileThatIsCutShortAnywhere) {
  for (size_t length = 0; length < kImages.size(); ++length) {
    write("train-images-idx3-ubyte", kImages.substr(0, length));
    expect_refusal("train-images-idx3-ubyte", "truncated");
  }
  const fs::path path = gzip_images();
  for (size_t length = fs::file_size(path) - 1; length > 2; --length) {
    fs::resize_file(path, length);
    expect_refusal("train-images-idx3-ubyte.gz", "truncated");
  }
}

TEST_F(Idx, RefusesAnotherFormatAndAHeaderThatLies) {
  write("train-images-idx3-ubyte", "<html>Not found</html>");
  expect_refusal("train-images-idx3-ubyte", "not an IDX file");
  write("train-images-idx3-ubyte", "\0\0\x08\x02\x7f\xff\xff\xff\x7f\xff\xff\xff"s);
  expect_refusal("train-images-idx3-ubyte", "limit");
}

}  // namespace
}  // namespace examples
