#include "codegen/matmul_tile.h"

#include "ir/check.h"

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

MatmulTile choose_matmul_tile(const Program& program, const Step& step, const CpuTarget& target) {
  const auto& matmul = std::get<MatmulDef>(step.work);
  MatmulTile tile{.dtype = program.buffers[step.pointers[0].buffer].dtype};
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

std::string to_string(const MatmulTile& tile) {
  return fmt::format("matmul of {} in tiles of {} x {}", ir_name(tile.dtype), tile.rows,
                     tile.columns);
}

}  // namespace weft
