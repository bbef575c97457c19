#include "support/os/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include "support/check.h"
#include "weft/serialize.h"

namespace weft::io {
namespace {

namespace fs = std::filesystem;

// Deflate packs at most 1032 bytes into one. HDF5 stores nothing for data that was never written.
constexpr int64_t kMaxPacking = 1100;
constexpr int64_t kUnstoredBytes = int64_t{256} << 20;
// As many as Linux follows.
constexpr int kMaxLinks = 40;

template <typename Result>
Result checked(Result result) {
  if (result < 0) fail_with_errno(errno);
  return result;
}

// A link keeps pointing at the file, even one that does not exist yet.
fs::path through_links(fs::path path) {
  std::error_code error;
  for (int count = 0; fs::is_symlink(path, error); ++count) {
    WEFT_CHECK(count < kMaxLinks, "its links form a loop");
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return path;
}

// The errno of the first failure, or 0.
int synchronise(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return errno;
  const int failure = fsync(descriptor) == 0 ? 0 : errno;
  close(descriptor);
  return failure;
}

}  // namespace

void fail_with_errno(int number) {
  const std::error_code code(number, std::generic_category());
  throw FileError(code.message(), code);
}

// Opening a pipe must not wait for a writer.
InputFile::InputFile(fs::path path)
    : path_(std::move(path)),
      descriptor_(checked(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK))) {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    if (S_ISDIR(status.st_mode))
      throw FileError("it is a folder", std::make_error_code(std::errc::is_a_directory));
    WEFT_FAIL("it is not a regular file");
  }
  size_ = status.st_size;
}

InputFile::~InputFile() { close(descriptor_); }

void InputFile::check_has(int64_t offset, int64_t count) const {
  WEFT_CHECK(count >= 0 && offset <= size_ && count <= size_ - offset,
             "it is truncated, or its header is wrong: it should have {} bytes from byte {}, but "
             "has {} in all",
             count, offset, size_);
}

void InputFile::read(int64_t offset, void* to, int64_t count) const {
  check_has(offset, count);
  for (int64_t done = 0; done < count;) {
    const ssize_t got =
        pread(descriptor_, static_cast<char*>(to) + done, count - done, offset + done);
    if (got < 0 && errno == EINTR) continue;
    WEFT_CHECK(checked(got) > 0, "it was truncated while it was being read");
    done += got;
  }
}

std::string InputFile::text(int64_t offset, int64_t count) const {
  std::string bytes(std::clamp<int64_t>(size_ - offset, 0, count), '\0');
  if (!bytes.empty()) read(offset, bytes.data(), std::ssize(bytes));
  return bytes;
}

std::shared_ptr<char> InputFile::map() const {
  void* memory =
      mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor_, 0);
  if (memory == MAP_FAILED) fail_with_errno(errno);
  return {static_cast<char*>(memory), [size = size_](char* first) { munmap(first, size); }};
}

void InputFile::claim(int64_t bytes) {
  WEFT_CHECK(try_claim(bytes), "it claims an array of {} bytes, which a file of {} cannot hold",
             bytes, size_);
}

bool InputFile::try_claim(int64_t bytes) {
  if (bytes < 0 || bytes > kUnstoredBytes + kMaxPacking * size_ - claimed_) return false;
  claimed_ += bytes;
  return true;
}

OutputFile::OutputFile(const fs::path& target) : target_(through_links(target)) {
  std::error_code ignored;
  const fs::file_status old = fs::status(target_, ignored);
  WEFT_CHECK(target_.has_filename() && (!fs::exists(old) || fs::is_regular_file(old)),
             "it is not a regular file");
  if (fs::exists(old)) checked(access(target_.c_str(), W_OK));
  std::random_device entropy;
  draft_ = target_.parent_path() / fmt::format(".weft-{:08x}{:08x}.partial", entropy(), entropy());
  descriptor_ = checked(open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (fs::exists(old)) fs::permissions(draft_, old.permissions(), ignored);
}

OutputFile::~OutputFile() {
  close(descriptor_);
  if (!draft_.empty()) unlink(draft_.c_str());
}

void OutputFile::append(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written >= 0 || errno != EINTR) bytes.remove_prefix(checked(written));
  }
}

// Not every file system can synchronise a folder, and the file is whole either way.
void OutputFile::commit() {
  if (const int failure = synchronise(draft_); failure != 0) fail_with_errno(failure);
  checked(rename(draft_.c_str(), target_.c_str()));
  draft_.clear();
  synchronise(target_.has_parent_path() ? target_.parent_path() : ".");
}

std::string in_quotes(std::string_view name, size_t most) {
  return fmt::format("{:?}{}", name.substr(0, most), name.size() > most ? "..." : "");
}

}  // namespace weft::io
