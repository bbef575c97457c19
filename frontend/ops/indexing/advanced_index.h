#pragma once
#include <vector>

#include "frontend/tensor/variable.h"

namespace weft {

inline bool is_mask(const Tensor& index) {
  return index.defined() && (index.scalar_type() == kBool || index.scalar_type() == kUInt8);
}

/// NumPy's indexing by tensors, as one gather or scatter.
///
/// The indexed dims are brought together and merged into one, and the indices, broadcast against
/// one another, into positions along it. Their shape takes that dim's place in the result.
class AdvancedIndex {
 public:
  /// An index for each leading dim of `source`; an undefined one takes the whole dim. A mask stands
  /// for as many indices as it has dims.
  AdvancedIndex(const Tensor& source, TensorList indices);

  Tensor gather() const;
  /// The source's elements, with `values` put or added at the indices.
  Variable scatter(const Tensor& values, bool accumulate) const;

 private:
  Variable merged_source() const;
  Layout result_strides() const;

  Tensor source_;
  std::vector<Tensor> indices_;
  Dims order_;  // Of the source's dims, with the indexed ones together from `first_`.
  int64_t first_ = 0;
  Dims merged_sizes_;
  Dims result_sizes_;
  Variable positions_;
};

/// `source[indices] = values`, out of place.
Variable put_at(const Tensor& source, TensorList indices, const Tensor& values, bool accumulate);

}  // namespace weft
