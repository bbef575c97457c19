// MNIST's files: a few big-endian counts, and then bytes.

#include <zlib.h>
#include <array>
#include <cerrno>
#include <cstring>

#include "support/check.h"
#include "weft/data/datasets.h"
#include "weft/eval.h"
#include "weft/serialize.h"

namespace weft::data::datasets {
namespace {

// Twenty times MNIST.
constexpr double kMaxBytes = 1 << 30;

Tensor read_bytes(std::filesystem::path path, int rank) {
  if (!std::filesystem::exists(path) && std::filesystem::exists(path.string() + ".gz"))
    path += ".gz";
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) {
    const std::error_code code(errno, std::generic_category());
    throw FileError(fmt::format("MNIST: cannot open {}: {}", path.string(), code.message()), code,
                    path);
  }
  const auto read = [&](void* to, int64_t count) {
    WEFT_CHECK(gzread(file.get(), to, count) == count, "MNIST: {} is cut short or damaged",
               path.string());
  };
  const auto next_number = [&] {
    std::array<uint8_t, 4> bytes{};
    read(bytes.data(), 4);
    return int64_t{bytes[0]} << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
  };
  WEFT_CHECK(next_number() == 0x800 + rank, "MNIST: {} is not an array of bytes with {} dims",
             path.string(), rank);
  std::vector<int64_t> sizes(rank);
  double count = 1;
  for (int64_t& size : sizes) count *= static_cast<double>(size = next_number());
  WEFT_CHECK(count <= kMaxBytes, "MNIST: {} claims {} bytes; the limit is {}", path.string(), count,
             kMaxBytes);
  std::vector<uint8_t> bytes(static_cast<size_t>(count));
  read(bytes.data(), std::ssize(bytes));
  // Reading past the end makes zlib test its checksum.
  int status = Z_OK;
  const bool has_ended = gzgetc(file.get()) == -1;
  gzerror(file.get(), &status);
  WEFT_CHECK(has_ended && status == Z_OK, "MNIST: {} is damaged, or longer than its header says",
             path.string());
  return from_blob(bytes.data(), sizes, kUInt8).clone();
}

}  // namespace

MNIST::MNIST(const std::filesystem::path& root, Mode mode) : mode_(mode) {
  const std::string part = is_train() ? "train" : "t10k";
  images_ = read_bytes(root / (part + "-images-idx3-ubyte"), 3).unsqueeze(1).to(kFloat32) / 255;
  targets_ = read_bytes(root / (part + "-labels-idx1-ubyte"), 1).to(kInt64);
  WEFT_CHECK(images_.size(0) == targets_.size(0), "MNIST: {} has {} images but {} labels",
             root.string(), images_.size(0), targets_.size(0));
  eval({images_, targets_});
}

}  // namespace weft::data::datasets
