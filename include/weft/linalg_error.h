#pragma once
#include "weft/error.h"

#pragma GCC visibility push(default)
namespace weft {

/// A matrix's values do not allow what was asked: it is singular, not positive-definite or not
/// finite, or an iteration did not converge.
class LinAlgError : public Error {
 public:
  using Error::Error;
};

}  // namespace weft
#pragma GCC visibility pop
