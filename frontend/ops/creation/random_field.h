// Random numbers are a pure function of the seed, the draw's number and the element's position. So
// they fuse like any other op, and are the same whenever and however often they are computed.
#pragma once
#include "frontend/tensor/generator.h"
#include "frontend/tensor/variable.h"

namespace weft {

/// One draw from a generator, with a number for each element of a shape: a float that is uniform in
/// [0, 1), or 64 random bits.
class RandomField {
 public:
  RandomField(IntArrayRef sizes, const std::optional<Generator>& source);

  Variable whole(ScalarType dtype) const;
  /// The numbers of `whole(dtype).view(window)`, with no value that holds the others.
  Variable part(ScalarType dtype, const Layout& window) const;

 private:
  Variables operands_;
};

}  // namespace weft
