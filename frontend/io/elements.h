// Between tensors and the bytes that files hold.
#pragma once
#include <absl/functional/function_ref.h>

#include <bit>
#include <cstring>

#include "frontend/tensor/tensor_impl.h"
#include "support/os/file.h"
#include "weft/serialize.h"

namespace weft::io {

static_assert(std::endian::native == std::endian::little);

template <typename T>
T number_in(std::string_view bytes) {
  T number{};
  bytes.copy(reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

template <typename T>
std::string bytes_of_number(T number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

/// Throws for a shape that no tensor can have.
int64_t byte_count(ScalarType dtype, IntArrayRef sizes);

/// A contiguous tensor whose elements are all of `memory`.
Tensor tensor_in(BufferRef memory, ScalarType dtype, IntArrayRef sizes);
/// Likewise in new memory, which `fill` gets with its length. Any byte but 0 is a true bool.
Tensor filled_tensor(ScalarType dtype, IntArrayRef sizes, bool is_big_endian,
                     absl::FunctionRef<void(void*, int64_t)> fill);

/// Likewise for elements in a file, which stay there if it has a `mapping`.
Tensor tensor_at(const InputFile& file, const std::shared_ptr<char>& mapping, int64_t offset,
                 ScalarType dtype, IntArrayRef sizes);

/// A tensor's elements in row-major order on the host.
class Bytes {
 public:
  explicit Bytes(const Tensor& tensor) : dense_(tensor.detach().cpu().contiguous()) {}
  std::string_view view() const {
    return {static_cast<const char*>(dense_.const_data_ptr()),
            static_cast<size_t>(dense_.numel() * dense_.element_size())};
  }

 private:
  Tensor dense_;
};

/// Puts a tensor's name in front of any error from `work`, but the operating system's.
template <typename Work>
auto naming(std::string_view name, Work work) {
  try {
    return work();
  } catch (const FileError&) {
    throw;
  } catch (const Error& error) {
    WEFT_FAIL("{}: {}", in_quotes(name), error.what());
  }
}

/// Likewise with a file's, and `op`.
template <typename Work>
auto naming_file(const char* op, const std::filesystem::path& file, Work work) {
  const auto message = [&](const Error& error) {
    return fmt::format("{}: {}: {}", op, in_quotes(file.native(), 4096), error.what());
  };
  try {
    WEFT_CHECK(file.native().find('\0') == std::string::npos, "a path cannot hold a NUL");
    return work();
  } catch (const FileError& error) {
    throw FileError(message(error), error.code(), file);
  } catch (const Error& error) {
    throw Error(message(error));
  }
}

}  // namespace weft::io
