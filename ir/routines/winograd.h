// Winograd's minimal filtering, which convolves a *tile* of an image with a 3 x 3 filter in fewer
// multiplies. With d the tile and g the filter,
//
//     y = A^T [ (G g G^T) * (B^T d B) ] A
//
// where * is element-wise. A 6 x 6 tile gives 4 x 4 responses for 36 multiplies in place of 144.
// Each of the 36 *points* is summed over the channels before A is applied, so each is a matmul.
#pragma once
#include <vector>

#include "ir/routines/routine.h"

namespace weft {

inline constexpr int kWinogradTaps = 3;
/// The responses along a side of a tile. A larger tile would lose too many digits.
inline constexpr int kSmallTile = 2, kLargeTile = 4;

constexpr int tile_side(int responses) { return responses + kWinogradTaps - 1; }
constexpr int tile_points(int responses) { return tile_side(responses) * tile_side(responses); }

/// Each transform multiplies a square by a matrix on the left, and by its transpose on the right.
/// The filters' gradient uses the transposes of the other two: G^T [ (A dy A^T) * (B^T d B) ] G.
struct WinogradMatrices {
  using Matrix = std::vector<std::vector<double>>;
  explicit WinogradMatrices(int responses);
  static Matrix transposed(const Matrix& matrix);

  Matrix images, filters, responses;  ///< B^T, G and A.
};

/// Of a call of `winograd` or `winograd_weight`.
int responses_per_tile(const Call& call);

}  // namespace weft
