#pragma once
#include <string>
#include <vector>

namespace weft {

/// A library that is opened at run time, so that weft needs it neither to build nor to start. It is
/// never closed.
class SharedLibrary {
 public:
  /// Opens the first of `files` that the loader finds, or else that is in one of `folders`. Throws
  /// `Error` with `remedy` if there is none.
  SharedLibrary(const std::vector<std::string>& files, const char* remedy,
                const std::vector<std::string>& folders = {});

  /// Opens a file of the same folder, if there is one, which the library may ask the loader for.
  void open_neighbour(const std::string& file) const;

  /// Has later libraries see its symbols, and `bind` find a variable where the program does. A
  /// program that is linked to the library may have its own copy of one.
  void make_global();

  /// Throws `Error` if it has no such function or variable.
  template <typename Symbol>
  void bind(Symbol*& symbol, const char* name) const {
    symbol = reinterpret_cast<Symbol*>(find(name));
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
// Its constants are listed as X(weft's name, the library's name, value).
#define WEFT_DEFINE_CONSTANT(name, original, value) inline constexpr int name = value;

}  // namespace weft
