#include "frontend/io/zip.h"

#include <zip.h>

#include "frontend/io/limits.h"
#include "support/check.h"

namespace weft::io {
namespace {

std::unique_ptr<zip, void (*)(zip*)> open_archive(const std::filesystem::path& path, int flags) {
  int code = 0;
  zip* archive = zip_open(path.c_str(), flags, &code);
  if (archive != nullptr) return {archive, zip_discard};
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  WEFT_FAIL("the zip archive is truncated or damaged: {}", cause);
}

// The ID of the extra field that PyTorch pads with, "FB".
constexpr uint16_t kPaddingField = 0x4246;

// How long that field must be in the header of an entry that starts at `end`, which it moves on.
int64_t padding_before(const ZipEntry& entry, int alignment, int64_t& end) {
  constexpr int64_t kHeaderBytes = 30;
  constexpr int64_t kFieldHeaderBytes = 4;
  constexpr int64_t kZip64FieldBytes = 20;
  const int64_t size = std::ssize(entry.head) + std::ssize(entry.rest);
  const int64_t start = end + kHeaderBytes + std::ssize(entry.name) + kFieldHeaderBytes +
                        (size >= int64_t{UINT32_MAX} ? kZip64FieldBytes : 0);
  const int64_t padding = alignment - start % alignment;
  end = start + padding + size;
  return padding;
}

}  // namespace

void Stream::read(void* to, int64_t count) {
  left -= count;
  next(to, count);
}

std::string Stream::text(int64_t count) {
  WEFT_CHECK(count <= kMaxHeaderBytes, "its header has {} bytes; the limit is {}", count,
             kMaxHeaderBytes);
  WEFT_CHECK(count <= left, "it is truncated: it ends within its header");
  std::string bytes(count, '\0');
  read(bytes.data(), count);
  return bytes;
}

ZipReader::ZipReader(InputFile& file)
    : file_(file), archive_(open_archive(file.path(), ZIP_RDONLY)) {}

std::vector<std::string> ZipReader::names() const {
  std::vector<std::string> all;
  for (int64_t k = 0; k < zip_get_num_entries(archive_.get(), 0); ++k) {
    const char* name = zip_get_name(archive_.get(), k, 0);
    WEFT_CHECK(name != nullptr, "{}", zip_strerror(archive_.get()));
    if (!std::string_view(name).ends_with('/')) all.emplace_back(name);
  }
  return all;
}

bool ZipReader::contains(const std::string& name) const {
  return zip_name_locate(archive_.get(), name.c_str(), 0) >= 0;
}

Stream ZipReader::open(const std::string& name) const {
  zip_stat_t status;
  WEFT_CHECK(zip_stat(archive_.get(), name.c_str(), 0, &status) == 0, "the archive has no {}",
             in_quotes(name));
  const auto size = static_cast<int64_t>(status.size);
  if (status.comp_method == ZIP_CM_STORE) file_.check_has(0, size);
  file_.claim(size);
  zip_file_t* opened = zip_fopen_index(archive_.get(), status.index, 0);
  WEFT_CHECK(opened != nullptr, "{}", zip_strerror(archive_.get()));
  // libzip compares checksums on a read past the end. PyTorch can be told to write 0 for each.
  return {size, [entry = std::shared_ptr<zip_file_t>(opened, zip_fclose), left = size,
                 has_checksum = status.crc != 0](void* to, int64_t count) mutable {
            const int64_t got = zip_fread(entry.get(), to, count);
            left -= count;
            char extra = 0;
            const bool is_whole = got == count && (left > 0 || !has_checksum ||
                                                   zip_fread(entry.get(), &extra, 1) == 0);
            const bool has_cause = zip_error_code_zip(zip_file_get_error(entry.get())) != ZIP_ER_OK;
            WEFT_CHECK(is_whole, "the archive is damaged: {}",
                       has_cause ? zip_file_strerror(entry.get())
                                 : "an entry is not of the size that it claims");
          }};
}

void write_zip(const std::vector<ZipEntry>& entries, const OutputFile& file, ZipOptions options) {
  // libzip would remove an archive with no entries. It is just the record that ends any.
  if (entries.empty()) {
    file.append(std::string("PK\5\6").append(18, '\0'));
    return;
  }
  auto archive = open_archive(file.draft(), ZIP_CREATE | ZIP_TRUNCATE);
  const auto check = [&](bool succeeded) {
    const zip_error_t* error = zip_get_error(archive.get());
    if (!succeeded && zip_error_system_type(error) == ZIP_ET_SYS &&
        zip_error_code_system(error) != 0)
      fail_with_errno(zip_error_code_system(error));
    WEFT_CHECK(succeeded, "{}", zip_strerror(archive.get()));
  };
  int64_t end = 0;
  for (const ZipEntry& entry : entries) {
    // libzip 1.7 misplaces what follows an empty fragment.
    std::vector<zip_buffer_fragment_t> parts;
    for (const std::string_view bytes : {std::string_view(entry.head), entry.rest}) {
      if (!bytes.empty())
        parts.push_back(
            {reinterpret_cast<uint8_t*>(const_cast<char*>(bytes.data())), bytes.size()});
    }
    zip_source_t* source = zip_source_buffer_fragment(archive.get(), parts.data(), parts.size(), 0);
    check(source != nullptr);
    const int64_t index = zip_file_add(archive.get(), entry.name.c_str(), source, ZIP_FL_ENC_UTF_8);
    if (index < 0) zip_source_free(source);
    // The default of zlib.
    constexpr int kUsualLevel = 6;
    check(index >= 0 && zip_set_file_compression(archive.get(), index,
                                                 options.compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                                 options.compress ? kUsualLevel : 0) == 0);
    if (options.alignment == 0) continue;
    const std::vector<uint8_t> padding(padding_before(entry, options.alignment, end));
    check(zip_file_extra_field_set(archive.get(), index, kPaddingField, ZIP_EXTRA_FIELD_NEW,
                                   padding.data(), padding.size(), ZIP_FL_LOCAL) == 0);
  }
  check(zip_close(archive.get()) == 0);
  std::ignore = archive.release();
}

}  // namespace weft::io
