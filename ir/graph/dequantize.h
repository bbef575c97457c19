// Weights that are quantised in blocks. One op stands for all such formats, so that a layer costs
// one node to record. Passes replace it by shifts, masks and products, which fuse into its reader.
//
// The matrix has a row for each output. Its rows are in *bands* of 32, and every part is
// [bands, entries, 32], so a vector holds the same entry of neighbouring rows. In order:
//
//     codes          int8, or int32 with the low 4 bits of eight codes
//     high bits      int32, with the top 1 or 2 bits of 32 or 16 codes        (optional)
//     scales         float16 or float32, each for an equal run of a row
//     sub-scales     int8 factors of those, for shorter runs                  (optional)
//     minimums       like scales, and subtracted. The codes are then unsigned (optional, with the
//     next) sub-minimums   like sub-scales
//
// A word has the even codes in its low half and the odd ones in its high half, each from the lowest
// bits up. One shift and one mask then give two neighbours as int16. Files hold this layout.
#pragma once
#include <span>

#include "ir/graph/builder.h"

namespace weft {

inline constexpr int64_t kBandRows = 32;
/// A row's length is a multiple of this, which is also the usual run for one scale.
inline constexpr int64_t kBlockLength = 32;
inline constexpr int kLowBits = 4, kWordBits = 32, kHalfBits = 16;
inline constexpr int64_t kCodesPerWord = kWordBits / kLowBits;

/// float32 [rows, length]. Throws `Error` unless the parts fit one another.
Type dequantized_type(std::span<const Type* const> parts);

/// How many bits each code has.
int code_bits(std::span<const Type* const> parts);

Value decompose_dequantize(const std::vector<Value>& operands);

/// The operands of a `dequantize` by their roles, for passes that have pinned their sizes.
struct QuantizedParts {
  explicit QuantizedParts(const std::vector<Value>& operands);

  bool is_signed() const { return factors.size() < 4; }
  int high_width() const;
  /// How many scales a row has, and how many minimums, once those have their factors.
  int64_t scale_count() const;
  int64_t minimum_count() const;
  /// Each is [bands, count, 32], with its entries repeated to fill that. The codes are integers.
  Value whole_codes() const;
  Value scales(int64_t count) const { return factor(0, count); }
  Value minimums(int64_t count) const { return factor(2, count); }

  Value codes, high_bits;
  std::vector<Value> factors;
  int64_t length;

 private:
  Value factor(size_t k, int64_t count) const;
};

/// A part with each of its entries repeated, so that there are `count`.
Value spread(Value part, int64_t count);
/// Each element's position within runs of `period` along dim 1 of a part's shape, in int32.
Value position_in_run(Builder& builder, const Shape& shape, int64_t period);
/// Or right, if `bits` is negative.
Value shifted_left(Value x, int bits);

}  // namespace weft
