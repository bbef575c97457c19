#include "weft/archive.h"

#include <absl/cleanup/cleanup.h>

#include <cstdlib>
#include <fstream>

#include "support/check.h"
#include "support/os/file.h"
#include "weft/streams.h"

namespace weft {
namespace {

// The libraries of several formats take only a path.
void with_scratch_file(const detail::UsePath& use) {
  std::string folder = std::filesystem::temp_directory_path() / "weft-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) io::fail_with_errno(errno);
  const absl::Cleanup remove = [&] {
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  };
  use(std::filesystem::path(folder) / "stream");
}

}  // namespace

void detail::save_through_file(std::ostream& stream, const UsePath& save) {
  with_scratch_file([&](const std::filesystem::path& file) {
    save(file);
    stream << std::ifstream(file, std::ios::binary).rdbuf() << std::flush;
    WEFT_CHECK(stream.good(), "save: the stream cannot be written");
  });
}

void detail::load_through_file(std::istream& stream, const UsePath& load) {
  with_scratch_file([&](const std::filesystem::path& file) {
    std::ofstream(file, std::ios::binary) << stream.rdbuf();
    load(file);
  });
}

namespace serialize {

void OutputArchive::save_to(std::ostream& stream) const { save(tensors_, stream); }

bool InputArchive::try_read(const std::string& key, Tensor& tensor, bool /*is_buffer*/) const {
  const Tensor* found = tensors_.find(key);
  if (found == nullptr) return false;
  if (tensor.defined()) {
    tensor.set_data(found->detach().to(tensor.device(), std::nullopt, false, true));
  } else {
    tensor = *found;
  }
  return true;
}

bool InputArchive::try_read(const std::string& key, InputArchive& nested) const {
  TensorMap below;
  for (const auto& [name, tensor] : tensors_) {
    if (name.starts_with(key + ".")) below.insert(name.substr(key.size() + 1), tensor);
  }
  if (below.is_empty()) return false;
  nested.tensors_ = std::move(below);
  return true;
}

void InputArchive::load_from(const std::filesystem::path& path, std::optional<Device> device) {
  tensors_ = load(path).tensors;
  for (auto& item : tensors_) *item = item->to(device);
}

void InputArchive::load_from(std::istream& stream, std::optional<Device> device) {
  detail::load_through_file(stream,
                            [&](const std::filesystem::path& file) { load_from(file, device); });
}

}  // namespace serialize
}  // namespace weft
