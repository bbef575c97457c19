#pragma once
#include "weft/error.h"

namespace weft {

/// Arithmetic on sizes, or on the coefficients of symbolic ones, does not fit in int64.
class SizeOverflow : public Error {
 public:
  using Error::Error;
};

}  // namespace weft
