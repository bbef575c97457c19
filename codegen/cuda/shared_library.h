#pragma once
#include <initializer_list>
#include <string>

namespace weft::cuda {

/// One of CUDA's libraries, opened at run time so that weft needs none to build or to start. It is
/// never closed.
class SharedLibrary {
 public:
  /// Opens the first of `files` that the loader finds, or else that is in the toolkit's folder.
  /// Throws `Error` with `remedy` if there is none.
  SharedLibrary(std::initializer_list<const char*> files, const char* remedy);

  template <typename Function>
  void bind(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(find(name));
  }

 private:
  void* find(const char* name) const;

  void* handle_ = nullptr;
  std::string file_;
};

// A library's functions are listed as X(member, symbol, result, parameters...). These make the
// members, and fill those of an `api` from a `library`.
#define WEFT_DECLARE_FUNCTION(member, symbol, result, ...) result (*member)(__VA_ARGS__) = nullptr;
#define WEFT_BIND_FUNCTION(member, symbol, ...) library.bind(api.member, #symbol);

}  // namespace weft::cuda
