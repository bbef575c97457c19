#include "examples/idx.h"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <cstring>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace examples {
namespace {

namespace fs = std::filesystem;
using weft::Tensor;

constexpr int64_t kMaxElements = int64_t{1} << 31;
constexpr int64_t kMaxClasses = 100'000;
constexpr size_t kChunkBytes = size_t{1} << 20;

template <typename... Values>
[[noreturn]] void fail(const fs::path& path, fmt::format_string<Values...> cause,
                       Values&&... values) {
  throw std::runtime_error(path.string() + ": " +
                           fmt::format(cause, std::forward<Values>(values)...));
}

// zlib passes a file that is not compressed through unchanged.
class InputFile {
 public:
  explicit InputFile(const fs::path& path)
      : path_(path), file_(gzopen(path.c_str(), "rb"), gzclose) {
    if (!file_) fail(path, "cannot open the file: {}", std::strerror(errno));
  }

  // Memory grows with what the file really holds, whatever its header claims.
  std::vector<uint8_t> read(size_t count, const char* what) {
    std::vector<uint8_t> bytes;
    while (bytes.size() < count) {
      const size_t had = bytes.size();
      bytes.resize(std::min(count, had + kChunkBytes));
      const size_t got = had + read_some(bytes.data() + had, bytes.size() - had);
      if (got < bytes.size()) {
        fail(path_, "the file is truncated: it holds {} of the {} bytes of {}", got, count, what);
      }
    }
    return bytes;
  }

  // Reading to the very end also makes zlib test its checksum.
  void expect_end() {
    uint8_t extra = 0;
    if (read_some(&extra, 1) != 0) fail(path_, "the file holds more data than its header says");
    if (status() == Z_BUF_ERROR) fail(path_, "the file is truncated: its gzip checksum is missing");
  }

 private:
  int status() {
    int code = Z_OK;
    gzerror(file_.get(), &code);
    return code;
  }

  size_t read_some(uint8_t* into, size_t count) {
    const int got = gzread(file_.get(), into, static_cast<unsigned>(count));
    if (got >= 0) return got;
    if (status() == Z_ERRNO) fail(path_, "cannot read the file: {}", std::strerror(errno));
    fail(path_, "the gzip data is corrupt");
  }

  fs::path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

template <typename T>
T big_endian(const uint8_t* bytes) {
  std::array<uint8_t, sizeof(T)> own{};
  std::copy_n(bytes, sizeof(T), own.begin());
  if constexpr (std::endian::native == std::endian::little) std::ranges::reverse(own);
  return std::bit_cast<T>(own);
}

template <typename T>
std::vector<float> read_elements(InputFile& file, size_t count) {
  const std::vector<uint8_t> bytes = file.read(count * sizeof(T), "its elements");
  std::vector<float> values(count);
  for (size_t k = 0; k < count; ++k)
    values[k] = static_cast<float>(big_endian<T>(&bytes[k * sizeof(T)]));
  return values;
}

std::string lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

bool has_role(const std::string& name, const std::string& split, const std::string& kind) {
  const auto has = [&](const std::string& word) { return name.find(word) != std::string::npos; };
  const bool is_data = name.ends_with("ubyte") || name.ends_with(".idx") ||
                       (has("idx") && name.find('.', name.rfind("idx")) == std::string::npos);
  return is_data && !name.starts_with('.') && has(kind) &&
         (has(split) || (split == "t10k" && has("test")));
}

fs::path find_file(const fs::path& folder, const std::string& split, const std::string& kind) {
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied,
                                         error);
  if (error) fail(folder, "cannot open the folder: {}", error.message());
  // A file beside its gzipped twin, or under both usual spellings, counts once.
  std::map<std::string, fs::path> found;
  for (; entry != fs::recursive_directory_iterator(); ++entry) {
    if (entry.depth() > 0) entry.disable_recursion_pending();
    std::string name = lower_case(entry->path().filename().string());
    if (name.ends_with(".gz")) name.resize(name.size() - 3);
    if (entry->is_directory() || !has_role(name, split, kind)) continue;
    std::ranges::replace(name, '.', '-');
    fs::path& chosen = found.try_emplace(name, entry->path()).first->second;
    chosen = std::min(chosen, entry->path());
  }
  if (found.empty()) {
    fail(folder / fmt::format("{}-{}-idx{}-ubyte", split, kind, kind == "images" ? 3 : 1),
         "the file is missing, with or without .gz");
  }
  const fs::path& first = found.begin()->second;
  const fs::path& last = found.rbegin()->second;
  if (found.size() > 1) {
    fail(folder, "both {} and {} could be the {} {}; keep one data set in a folder",
         first.filename().string(), last.filename().string(), split, kind);
  }
  return first;
}

LabelledImages load_split(const fs::path& folder, const std::string& split) {
  const fs::path images_path = find_file(folder, split, "images");
  const fs::path labels_path = find_file(folder, split, "labels");
  const Tensor images = read_idx(images_path);
  const Tensor labels = read_idx(labels_path);
  if (images.dim() < 2)
    fail(images_path, "images need 2 or more dims, but these have {}", images.dim());
  if (images.numel() == 0) fail(images_path, "the file holds no pixels");
  if (!images.isfinite().all().item<bool>()) fail(images_path, "a pixel is NaN or infinite");
  if (labels.numel() != images.size(0)) {
    fail(labels_path, "the file holds {} labels, but {} holds {} images", labels.numel(),
         images_path.filename().string(), images.size(0));
  }
  if (!((labels >= 0) & (labels < kMaxClasses) & (labels == labels.floor())).all().item<bool>()) {
    fail(labels_path, "labels must be whole numbers from 0 to {}", kMaxClasses - 1);
  }
  return {images.flatten(1), labels.flatten().to(weft::kInt64)};
}

}  // namespace

Tensor read_idx(const fs::path& path) {
  InputFile file(path);
  const std::vector<uint8_t> magic = file.read(4, "its header");
  const std::map<uint8_t, std::vector<float> (*)(InputFile&, size_t)> readers{
      {0x08, read_elements<uint8_t>}, {0x09, read_elements<int8_t>}, {0x0B, read_elements<int16_t>},
      {0x0C, read_elements<int32_t>}, {0x0D, read_elements<float>},  {0x0E, read_elements<double>}};
  if (magic[0] != 0 || magic[1] != 0 || !readers.contains(magic[2]) || magic[3] == 0 ||
      magic[3] > 8) {
    fail(path, "this is not an IDX file: it starts with the bytes {:02x}", fmt::join(magic, " "));
  }
  const std::vector<uint8_t> header = file.read(size_t{4} * magic[3], "its sizes");
  std::vector<int64_t> sizes;
  int64_t count = 1;
  for (size_t k = 0; k < header.size(); k += 4) {
    sizes.push_back(big_endian<uint32_t>(&header[k]));
    count *= sizes.back();
    if (count > kMaxElements) fail(path, "the header claims more than the limit of 2^31 elements");
  }
  std::vector<float> values = readers.at(magic[2])(file, count);
  file.expect_end();
  return weft::from_blob(values.data(), sizes).clone();
}

DataSet load_data_set(const fs::path& folder) {
  DataSet data{load_split(folder, "train"), load_split(folder, "t10k")};
  if (data.test.images.size(1) != data.train.images.size(1)) {
    fail(find_file(folder, "t10k", "images"),
         "its images have {} pixels, but the training images {}", data.test.images.size(1),
         data.train.images.size(1));
  }
  data.classes = weft::maximum(data.train.labels.max(), data.test.labels.max()).item<int64_t>() + 1;
  const auto brightest = data.train.images.abs().max().item<float>();
  if (brightest > 0) {
    data.train.images /= brightest;
    data.test.images /= brightest;
  }
  weft::eval({data.train.images, data.train.labels, data.test.images, data.test.labels});
  return data;
}

}  // namespace examples
