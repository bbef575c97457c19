// The microkernel of `block_matmul`. A block's sums are integers in registers. They are then
// scaled, and added to floats on the stack.
#include "codegen/cpu/llvm/matrix_writer.h"
#include "ir/graph/dequantize.h"

namespace weft {
namespace {

using Place = MatrixWriter::Place;

class BlockEmitter {
 public:
  BlockEmitter(llvm::Module& module, const MatmulTile& tile) : w_(module, "p"), tile_(tile) {
    for (int k = 0; k < tile.rows * vectors(); ++k)
      sums_.push_back(w_.variable(w_.vector_type(kInt32, tile.lanes)));
    llvm::AllocaInst* totals =
        w_.variable(llvm::ArrayType::get(w_.vector_type(kFloat32, tile.lanes), sums_.size()));
    totals_ = {totals, kFloat32};
  }

  // Rows and bands past the last repeat it, so they read and write nothing else.
  void emit() {
    llvm::Value* columns = w_.number(offsetof(BlockStrip, columns));
    w_.loop(w_.getInt64(0), columns, tile_.columns, [&](llvm::Value* first) {
      columns_.clear();
      for (int column = 0; column < tile_.columns; column += tile_.lanes) {
        llvm::Value* own = w_.CreateNSWAdd(first, w_.getInt64(column));
        columns_.push_back(w_.CreateSelect(w_.CreateICmpSLT(own, columns), own,
                                           w_.CreateNSWSub(own, w_.getInt64(kBandRows))));
      }
      for_each_total([&](Place total, Place /*target*/) {
        w_.store(llvm::Constant::getNullValue(w_.vector_type(kFloat32, tile_.lanes)), total);
      });
      accumulate();
      // All loads come first, as a repeated row would otherwise be added to twice.
      w_.when(w_.CreateIsNotNull(w_.number(offsetof(BlockStrip, adds))), [&] {
        for_each_total([&](Place total, Place target) {
          llvm::Value* own = w_.load(total, tile_.lanes);
          w_.store(w_.CreateFAdd(own, w_.load(target, tile_.lanes)), total);
        });
      });
      for_each_total(
          [&](Place total, Place target) { w_.store(w_.load(total, tile_.lanes), target); });
    });
    w_.finish();
  }

 private:
  int vectors() const { return tile_.columns / tile_.lanes; }
  Place total(int k) { return w_.at(totals_, int64_t{k} * tile_.lanes); }

  Place row_of(int row, size_t matrix, ScalarType dtype, size_t stride) {
    llvm::Value* last = w_.CreateNSWSub(w_.number(offsetof(BlockStrip, rows)), w_.getInt64(1));
    return w_.at(w_.place(matrix, dtype), w_.min(w_.getInt64(row), last), w_.number(stride));
  }

  void for_each_total(llvm::function_ref<void(Place total, Place target)> visit) {
    for (int k = 0; k < std::ssize(sums_); ++k) {
      const Place row = row_of(k / vectors(), offsetof(BlockStrip, c), kFloat32,
                               offsetof(BlockStrip, c_row_stride));
      visit(total(k), w_.at(row, columns_[k % vectors()], 1));
    }
  }

  // Where the tile starts in each band that it covers.
  Streams in_bands(size_t matrix, ScalarType dtype, size_t stride) {
    llvm::Value* width = w_.getInt64(kBandRows);
    std::vector<Place> places;
    for (int v = 0; v < vectors(); v += vectors_per_band()) {
      llvm::Value* band = w_.CreateUDiv(columns_[v], width);
      llvm::Value* within =
          tile_.columns < kBandRows ? w_.CreateURem(columns_[v], width) : w_.getInt64(0);
      places.push_back(w_.at(w_.at(w_.place(matrix, dtype), band, w_.number(stride)), within, 1));
    }
    return {w_, places, width};
  }
  int vectors_per_band() const { return static_cast<int>(kBandRows) / tile_.lanes; }
  llvm::Value* vector_of(const Streams& bands, int v) {
    return w_.load(
        w_.at(bands[v / vectors_per_band()], int64_t{v % vectors_per_band()} * tile_.lanes),
        tile_.lanes);
  }

  void accumulate() {
    std::vector<Place> starts;
    starts.reserve(tile_.rows);
    for (int row = 0; row < tile_.rows; ++row)
      starts.push_back(
          row_of(row, offsetof(BlockStrip, a), kInt32, offsetof(BlockStrip, a_row_stride)));
    const Streams rows(w_, starts, w_.getInt64(1));
    const Streams codes =
        in_bands(offsetof(BlockStrip, b), kInt32, offsetof(BlockStrip, b_band_stride));
    const Streams scales =
        in_bands(offsetof(BlockStrip, scales), kFloat32, offsetof(BlockStrip, scales_band_stride));
    llvm::Value* pairs = w_.number(offsetof(BlockStrip, pairs_per_block));
    w_.repeat(w_.number(offsetof(BlockStrip, blocks)), [&](llvm::Value* /*block*/) {
      multiply(rows, codes, true);
      w_.loop(w_.getInt64(1), pairs, 1,
              [&](llvm::Value* /*pair*/) { multiply(rows, codes, false); });
      for (int k = 0; k < std::ssize(sums_); ++k) {
        llvm::Value* scale = vector_of(scales, k % vectors());
        llvm::Value* sum = w_.CreateSIToFP(w_.get(sums_[k]), scale->getType());
        w_.store(w_.multiply_add(sum, scale, w_.load(total(k), tile_.lanes)), total(k));
      }
      scales.advance();
    });
  }

  void multiply(const Streams& rows, const Streams& codes, bool is_first) {
    std::vector<llvm::Value*> line;
    line.reserve(vectors());
    for (int v = 0; v < vectors(); ++v) line.push_back(vector_of(codes, v));
    for (int row = 0; row < tile_.rows; ++row) {
      const Lanes a{&w_, {w_.broadcast(rows[row], tile_.lanes)}};
      for (int v = 0; v < vectors(); ++v) {
        llvm::AllocaInst* sum = sums_[row * vectors() + v];
        llvm::Value* terms =
            emit_elementwise(Op::kPairDot, kInt32, kInt32, {a, {&w_, {line[v]}}})[0];
        w_.CreateStore(is_first ? terms : w_.CreateAdd(w_.get(sum), terms), sum);
      }
    }
    rows.advance();
    codes.advance();
  }

  MatrixWriter w_;
  const MatmulTile& tile_;
  std::vector<llvm::AllocaInst*> sums_;
  Place totals_{};
  std::vector<llvm::Value*> columns_;  // The first of each of the tile's vectors.
};

}  // namespace

void emit_block_multiply(llvm::Module& module, const MatmulTile& tile) {
  BlockEmitter(module, tile).emit();
}

}  // namespace weft
