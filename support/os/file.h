// Reading and writing files. A failure says its cause, and the caller adds the path.
#pragma once
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace weft::io {

/// Throws a `FileError` for that value of `errno`.
[[noreturn]] void fail_with_errno(int number);

class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);
  ~InputFile();
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  const std::filesystem::path& path() const { return path_; }
  int descriptor() const { return descriptor_; }
  int64_t size() const { return size_; }

  /// Throws unless the file has these bytes.
  void check_has(int64_t offset, int64_t count) const;
  void read(int64_t offset, void* to, int64_t count) const;
  /// Fewer bytes if the file ends sooner.
  std::string text(int64_t offset, int64_t count) const;
  /// All of the file. A write to the memory stays in this process.
  std::shared_ptr<char> map() const;

  /// Call before allocating for compressed data. Throws if, with the earlier claims, that is more
  /// than a file of this size could unpack to.
  void claim(int64_t bytes);
  /// Likewise, but gives false.
  bool try_claim(int64_t bytes);

 private:
  std::filesystem::path path_;
  int descriptor_;
  int64_t size_ = 0;
  int64_t claimed_ = 0;
};

/// A new file beside the target, which takes its place once it is whole and on the disk.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& target);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void append(std::string_view bytes) const;
  /// For a library that writes the file itself.
  const std::filesystem::path& draft() const { return draft_; }
  void commit();

 private:
  std::filesystem::path target_, draft_;
  int descriptor_ = -1;
};

/// A name from a file, cut short and without control characters, for a message.
std::string in_quotes(std::string_view name, size_t most = 200);

}  // namespace weft::io
