// libtorch's archives. They hold what weft/serialize.h would write to a file.
#pragma once
#include <iosfwd>

#include "weft/serialize.h"

#pragma GCC visibility push(default)
namespace weft::serialize {

class OutputArchive {
 public:
  void write(const std::string& key, const Tensor& tensor, bool /*is_buffer*/ = false) {
    tensors_.insert(key, tensor);
  }
  void write(const std::string& key, const OutputArchive& nested) {
    for (const auto& item : nested.tensors_) write(key + "." + item.key(), item.value());
  }
  void save_to(const std::filesystem::path& path) const { save(tensors_, path); }
  void save_to(std::ostream& stream) const;

 private:
  TensorMap tensors_;
};

class InputArchive {
 public:
  /// A tensor that is defined keeps its identity, and gets the values.
  bool try_read(const std::string& key, Tensor& tensor, bool is_buffer = false) const;
  bool try_read(const std::string& key, InputArchive& nested) const;
  void read(const std::string& key, auto& target, auto... is_buffer) const {
    if (!try_read(key, target, is_buffer...)) throw Error("read: the archive has no " + key);
  }
  void load_from(const std::filesystem::path& path, std::optional<Device> device = {});
  void load_from(std::istream& stream, std::optional<Device> device = {});
  const TensorMap& tensors() const { return tensors_; }

 private:
  TensorMap tensors_;
};

}  // namespace weft::serialize
#pragma GCC visibility pop
