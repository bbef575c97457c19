#include "codegen/cpu/microkernels.h"

#include "support/check.h"

namespace weft {
namespace {

// Each row keeps a pointer in a general register.
constexpr int kMostRows = 8;
// The sums, one line of b and one broadcast element then fill the vector registers: 12 + 2 + 1 of
// 16, or 24 + 4 + 1 of 32.
constexpr int kRowsOfWideTile = 6;
constexpr int kRegistersPerVector = 8;
// Below this many tiles' height, a row left unused in the last is worth code of its own.
constexpr int64_t kFewStrips = 4;

int64_t tiles_over(int64_t length, int64_t side) { return (length + side - 1) / side; }

}  // namespace

MatmulTile choose_matmul_tile(const MatmulDef& matmul, const CpuTarget& target) {
  MatmulTile tile{.dtype = matmul.dtype};
  tile.lanes = target.vector_bytes / static_cast<int>(byte_width(widened(tile.dtype)));

  // A broadcast costs about half a multiply-add. A symbol's hint may be small by chance.
  const auto cost = [&](int vectors) {
    return tiles_over(matmul.n.hint(), int64_t{vectors} * tile.lanes) * (2 * vectors + 1);
  };
  const int widest = target.vector_registers / kRegistersPerVector;
  int best = widest;
  for (int vectors = widest - 1; vectors > 0 && matmul.n.is_constant(); --vectors) {
    if (cost(vectors) < cost(best)) best = vectors;
  }
  tile.columns = best * tile.lanes;
  tile.rows = best < widest ? kMostRows : kRowsOfWideTile;

  const int64_t strips = tiles_over(matmul.m.hint(), tile.rows);
  if (matmul.m.is_constant() && strips < kFewStrips)
    tile.rows = static_cast<int>(tiles_over(matmul.m.hint(), strips));
  return tile;
}

std::vector<Microkernel> microkernels_for(const MatmulDef& matmul, const MatmulTile& tile) {
  using Job = MicrokernelJob;
  const auto may_lie_by_columns = [](const Shape& strides) {
    const Size& down = strides[strides.size() - 2];
    return !strides.back().is(1) && (down.is(1) || !down.is_constant());
  };
  const MatmulTile of_b{.dtype = tile.dtype, .lanes = tile.lanes, .columns = tile.columns};
  std::vector<Microkernel> microkernels{
      {Job::kMultiply, {widened(tile.dtype), tile.lanes, tile.rows, tile.columns}},
      {Job::kPackB, of_b}};
  if (may_lie_by_columns(matmul.b_strides)) microkernels.push_back({Job::kPackBTransposed, of_b});
  if (may_lie_by_columns(matmul.a_strides))
    microkernels.push_back({Job::kPackA, {.dtype = tile.dtype, .rows = tile.rows}});
  return microkernels;
}

std::string to_string(const Microkernel& microkernel) {
  constexpr std::array kJobs{"multiply", "pack b", "pack transposed b", "pack a"};
  const MatmulTile& tile = microkernel.tile;
  return fmt::format("matmul: {}, {} in tiles of {} x {}",
                     kJobs.at(static_cast<size_t>(microkernel.job)), ir_name(tile.dtype), tile.rows,
                     tile.columns);
}

}  // namespace weft
