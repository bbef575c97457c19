// Zip archives, through libzip.
#pragma once
#include <functional>
#include <vector>

#include "support/os/file.h"

struct zip;

namespace weft::io {

/// Bytes that are read in order.
struct Stream {
  int64_t left;
  std::function<void(void*, int64_t)> next;

  void read(void* to, int64_t count);
  std::string text(int64_t count);
};

class ZipReader {
 public:
  explicit ZipReader(InputFile& file);

  std::vector<std::string> names() const;
  bool contains(const std::string& name) const;
  /// Reading its last byte also checks its checksum, if it has one.
  Stream open(const std::string& name) const;

 private:
  InputFile& file_;
  std::unique_ptr<zip, void (*)(zip*)> archive_;
};

struct ZipEntry {
  std::string name;
  std::string head;
  std::string_view rest;
};
struct ZipOptions {
  bool compress = false;
  /// If not 0, uncompressed entries start at multiples of it.
  int alignment = 0;
};
void write_zip(const std::vector<ZipEntry>& entries, const OutputFile& file, ZipOptions options);

}  // namespace weft::io
