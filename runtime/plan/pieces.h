// Cutting a walk into pieces of one op each, as an eager engine would run it.
#pragma once
#include "runtime/plan/signature.h"

namespace weft {

/// An op with the views and constants that it reads. Each buffer has a *slot*, which is the number
/// of its visit in the walk.
struct Piece {
  Signature signature;
  absl::InlinedVector<int, 3> reads, writes;
};

struct Pieces {
  std::vector<Piece> in_order;
  /// The slots of the walk's inputs, and of the values that it stores.
  std::vector<int> inputs, outputs;
  /// For each slot, the piece after which its memory is free, or else `kKept`.
  std::vector<int> last_use;
  static constexpr int kKept = INT32_MAX;
};

/// Pieces are written in as few forms as can be, so that they share their plans. Call it under the
/// evaluation lock, with the walk's outputs chosen.
Pieces cut_into_pieces(const Walk& walk);

}  // namespace weft
