// What is particular to C++. tests/python checks the formats against other libraries.
#include "weft/serialize.h"

#include <unistd.h>

#include <fstream>

#include "tests/support/errors.h"
#include "tests/support/tensors.h"
#include "weft/linalg_error.h"

namespace weft {
namespace {

class Serialize : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove(path); }
  const std::filesystem::path path = testing::TempDir() + "weft-" + std::to_string(getpid());
};

TEST_F(Serialize, LoadedTensorsOwnTheirValuesUnlessMapped) {
  save(arange(100000.0), path);
  const int64_t before = stats().bytes_in_use;
  {
    const TensorFile mapped = load(path, {.mmap = true});
    EXPECT_LE(stats().bytes_in_use, before);
    EXPECT_EQ(mapped.tensors["tensor"][99999].item<float>(), 99999);
  }
  Tensor owned;
  load(owned, path);
  std::ofstream(path).close();
  EXPECT_TRUE(agree(owned, arange(100000.0), 0));
}

TEST_F(Serialize, AMapKeepsItsTiesAndGradFlags) {
  const Tensor table = arange(6.0).view({2, 3}).detach().requires_grad_();
  for (const FileFormat format : {FileFormat::Safetensors, FileFormat::PyTorch}) {
    save(TensorMap{{"table", table}, {"column", table.detach().select(1, 1)}}, path, {format});
    const TensorFile file = load(path);
    EXPECT_EQ(file.structure, "");
    EXPECT_TRUE(file.metadata.empty());
    EXPECT_TRUE(file.tensors["table"].requires_grad());
    file.tensors["column"].neg_();
    EXPECT_EQ(values(file.tensors["table"]), (Values{0, -1, 2, 3, -4, 5}));
    const TensorMap some = load_some(path, [](const std::string& name) { return name != "table"; });
    EXPECT_EQ(some.size(), 1);
    EXPECT_EQ(values(some["column"]), (Values{1, 4}));
  }
}

TEST_F(Serialize, PythonsClassesAroundAMapOfTensorsAreDropped) {
  const std::string structure = R"({"version":2,"root":{"ordered_dict":["w",
      {"attributes":[{"parameter":"w"},{"dict":["mean",{"tensor":"w.mean"}]}]}]}})";
  for (const SaveOptions options : {SaveOptions{}, SaveOptions{FileFormat::PyTorch}}) {
    save_file({{{"w", ones(2)}, {"w.mean", zeros(2)}}, {}, structure}, path, options);
    const TensorFile file = load(path);
    EXPECT_EQ(file.tensors.keys(), std::vector<std::string>{"w"});
    EXPECT_EQ(file.structure, "");
  }
}

TEST_F(Serialize, AStructureCannotPutCodeIntoAPyTorchFile) {
  const auto save_root = [&](const std::string& root) {
    save_file({.structure = R"({"version":2,"root":)" + root + "}"}, path, {FileFormat::PyTorch});
  };
  EXPECT_ERROR(save_root(R"({"name":"os.mkdir"})"), "no constant of PyTorch's");
  EXPECT_ERROR(save_root(R"({"os.mkdir":["a"]})"), "unknown tag");
  EXPECT_ERROR(save_root(R"({"bytes":5})"), "its structure is damaged");
  EXPECT_FALSE(exists(path));
}

TEST_F(Serialize, AMissingFileIsAFileError) {
  const auto is_missing = [&](const FileError& error) {
    return error.code() == std::errc::no_such_file_or_directory && error.path() == path;
  };
  EXPECT_THAT([&] { load(path); }, testing::Throws<FileError>(testing::Truly(is_missing)));
}

TEST(LinAlg, ASingularMatrixIsALinAlgError) {
  EXPECT_THROW(linalg_inv(zeros({2, 2})), LinAlgError);
}

}  // namespace
}  // namespace weft
