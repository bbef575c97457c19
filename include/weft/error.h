#pragma once
#include <stdexcept>

#pragma GCC visibility push(default)
namespace weft {

/// Everything that weft refuses. The message names the op, the values and the way out.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The refusals that Python raises as its exceptions of these names, and not as `RuntimeError`.
class IndexError : public Error {
 public:
  using Error::Error;
};
class TypeError : public Error {
 public:
  using Error::Error;
};
class ValueError : public Error {
 public:
  using Error::Error;
};

/// A broken invariant: a fault in weft, not in the calling program.
class InternalError : public Error {
 public:
  using Error::Error;
};

}  // namespace weft
#pragma GCC visibility pop
