// A matmul's microkernels.
#include "codegen/cpu/llvm/matrix_writer.h"

namespace weft {
namespace {

// How far ahead b is prefetched: along a panel while multiplying, and across lines while packing.
constexpr int64_t kPrefetchBytes = 512;
constexpr int64_t kLinesAhead = 4;

using Place = MatrixWriter::Place;

class MultiplyEmitter {
 public:
  MultiplyEmitter(llvm::Module& module, const MatmulTile& tile)
      : w_(module, "p"), tile_(tile), dtype_(tile.dtype) {
    for (int k = 0; k < tile.rows * vectors(); ++k)
      sums_.push_back(w_.variable(w_.vector_type(dtype_, tile.lanes)));
  }

  // Rows past the last repeat it, so they read and write nothing else.
  void emit() {
    llvm::Value* last_row = w_.CreateNSWSub(number(offsetof(MatmulStrip, rows)), w_.getInt64(1));
    const auto row_of = [&](int row, size_t matrix, size_t stride) {
      return w_.at(place(matrix), w_.min(w_.getInt64(row), last_row), number(stride));
    };
    for (int row = 0; row < tile_.rows; ++row) {
      a_rows_.push_back(row_of(row, offsetof(MatmulStrip, a), offsetof(MatmulStrip, a_row_stride)));
      c_rows_.push_back(row_of(row, offsetof(MatmulStrip, c), offsetof(MatmulStrip, c_row_stride)));
    }
    w_.for_panels(number(offsetof(MatmulStrip, columns)), tile_.columns,
                  [&](llvm::Value* tile, llvm::Value* columns_left) {
                    for_each_sum(tile, [&](llvm::AllocaInst* sum, Place target, int column) {
                      w_.CreateStore(llvm::Constant::getNullValue(sum->getAllocatedType()), sum);
                      if (starts_line(column)) w_.prefetch(target.address);
                    });
                    accumulate(w_.CreateNSWMul(tile, w_.getInt64(tile_.columns)));
                    w_.whole_or_part(columns_left, tile_.columns,
                                     [&](llvm::Value* count) { write(tile, count); });
                  });
    w_.finish();
  }

 private:
  int vectors() const { return tile_.columns / tile_.lanes; }
  bool starts_line(int column) const { return column * byte_width(dtype_) % kCacheLine == 0; }

  llvm::Value* number(size_t offset) { return w_.number(offset); }
  Place place(size_t offset) { return w_.place(offset, dtype_); }

  // Gives each sum with its place in c, and its first column in the tile.
  void for_each_sum(llvm::Value* tile,
                    llvm::function_ref<void(llvm::AllocaInst*, Place, int)> visit) {
    for (int k = 0; k < std::ssize(sums_); ++k) {
      const int column = k % vectors() * tile_.lanes;
      visit(sums_[k], w_.at(w_.at(c_rows_[k / vectors()], tile, tile_.columns), column), column);
    }
  }

  bool has_whole_panels() const { return tile_.columns % panel_width(dtype_) == 0; }

  // Where a tile's first line is in each of its panels, or else vectors. One past the last column
  // repeats the last.
  std::vector<Place> line_of(llvm::Value* first_column) {
    const int64_t step = has_whole_panels() ? panel_width(dtype_) : tile_.lanes;
    llvm::Value* last = w_.round_down(
        w_.CreateNSWSub(number(offsetof(MatmulStrip, columns)), w_.getInt64(1)), step);
    std::vector<Place> places;
    for (int64_t column = 0; column < tile_.columns; column += step) {
      places.push_back(
          w_.in_panels(place(offsetof(MatmulStrip, b)),
                       w_.min(w_.CreateNSWAdd(first_column, w_.getInt64(column)), last),
                       number(offsetof(MatmulStrip, b_panel_stride))));
    }
    return places;
  }

  // Each step of depth adds the outer product of a column of a, broadcast an element at a time, and
  // a line of b.
  void accumulate(llvm::Value* first_column) {
    llvm::Value* ahead_step = tile_.columns > panel_width(dtype_)
                                  ? w_.getInt64(kCacheLine)
                                  : number(offsetof(MatmulStrip, ahead_step));
    const Place ahead = w_.in_panels(place(offsetof(MatmulStrip, ahead)), first_column,
                                     number(offsetof(MatmulStrip, b_panel_stride)));
    const Streams rows(w_, a_rows_, number(offsetof(MatmulStrip, a_depth_stride)));
    const Streams panels(w_, line_of(first_column), number(offsetof(MatmulStrip, b_line_stride)));
    w_.repeat(number(offsetof(MatmulStrip, depth)), [&](llvm::Value* k) {
      std::vector<llvm::Value*> line;
      for (int column = 0; column < tile_.columns; column += tile_.lanes) {
        const Place part = has_whole_panels() ? w_.at(panels[column / panel_width(dtype_)],
                                                      column % panel_width(dtype_))
                                              : panels[column / tile_.lanes];
        line.push_back(w_.load(part, tile_.lanes));
        if (starts_line(column))
          w_.prefetch(w_.at(part, kPrefetchBytes / byte_width(dtype_)).address);
      }
      w_.prefetch(w_.at({ahead.address, kUInt8}, k, ahead_step).address, true);
      for (int row = 0; row < tile_.rows; ++row) {
        llvm::Value* a = w_.broadcast(rows[row], tile_.lanes);
        for (int v = 0; v < vectors(); ++v) {
          llvm::AllocaInst* sum = sums_[row * vectors() + v];
          w_.CreateStore(w_.multiply_add(a, line[v], w_.get(sum)), sum);
        }
      }
      rows.advance();
      panels.advance();
    });
  }

  // All loads come first, as a repeated row would otherwise be added to twice.
  void write(llvm::Value* tile, llvm::Value* columns) {
    const auto count_from = [&](int column) {
      return columns == nullptr ? nullptr : w_.CreateNSWSub(columns, w_.getInt64(column));
    };
    w_.when(w_.CreateIsNotNull(number(offsetof(MatmulStrip, adds))), [&] {
      for_each_sum(tile, [&](llvm::AllocaInst* sum, Place target, int column) {
        w_.CreateStore(w_.CreateFAdd(w_.get(sum), w_.load(target, tile_.lanes, count_from(column))),
                       sum);
      });
    });
    for_each_sum(tile, [&](llvm::AllocaInst* sum, Place target, int column) {
      w_.store(w_.get(sum), target, count_from(column));
    });
  }

  MatrixWriter w_;
  const MatmulTile& tile_;
  ScalarType dtype_;
  std::vector<llvm::AllocaInst*> sums_;
  std::vector<Place> a_rows_, c_rows_;
};

// The parameters of `PackEntry`.
enum PackParameter : uint8_t { kPanels, kSource, kStride, kLines, kColumns };

Place panel_at(MatrixWriter& w, ScalarType dtype, llvm::Value* panel, int width) {
  return w.at({w.parameter(kPanels), widened(dtype)}, w.CreateNSWMul(panel, w.parameter(kLines)),
              width);
}

// Reads the source line by line, which is the order that it has in memory. A panel starts every
// `step` columns, and takes `width` of them.
void emit_pack(llvm::Module& module, ScalarType dtype, int step, int width) {
  MatrixWriter w(module, "ppiii");
  w.repeat(w.parameter(kLines), [&](llvm::Value* k) {
    const Place line = w.at({w.parameter(kSource), dtype}, k, w.parameter(kStride));
    const Place later = w.at(line, w.getInt64(kLinesAhead), w.parameter(kStride));
    w.for_panels(w.parameter(kColumns), step, [&](llvm::Value* panel, llvm::Value* left) {
      for (int64_t column = 0; column < step; column += kCacheLine / byte_width(dtype))
        w.prefetch(w.at(w.at(later, panel, step), column).address);
      w.whole_or_part(left, width, [&](llvm::Value* count) {
        w.store(w.load(w.at(line, panel, step), width, count),
                w.at(panel_at(w, dtype, panel, width), k, width));
      });
    });
  });
  w.finish();
}

// Columns past the last repeat it.
void emit_pack_transposed(llvm::Module& module, const MatmulTile& tile) {
  MatrixWriter w(module, "ppiii");
  llvm::Value* in_squares = w.round_down(w.parameter(kLines), tile.lanes);
  llvm::Value* last_column = w.CreateNSWSub(w.parameter(kColumns), w.getInt64(1));
  w.for_panels(w.parameter(kColumns), tile.columns, [&](llvm::Value* panel, llvm::Value*) {
    w.loop(w.getInt64(0), w.getInt64(tile.columns), tile.lanes, [&](llvm::Value* first) {
      const Place target = w.at(panel_at(w, tile.dtype, panel, tile.columns), first, 1);
      llvm::Value* column = w.CreateNSWAdd(w.CreateNSWMul(panel, w.getInt64(tile.columns)), first);
      const auto source = [&](llvm::Value* lane, llvm::Value* k) {
        llvm::Value* own = w.min(w.CreateNSWAdd(column, lane), last_column);
        return w.at(w.at({w.parameter(kSource), tile.dtype}, own, w.parameter(kStride)), k, 1);
      };
      w.loop(w.getInt64(0), in_squares, tile.lanes, [&](llvm::Value* k) {
        Lanes square{&w, {}};
        for (int lane = 0; lane < tile.lanes; ++lane) {
          const Place part = source(w.getInt64(lane), k);
          square.parts.push_back(w.load(part, tile.lanes));
          w.prefetch(w.at(part, w.getInt64(tile.lanes), w.parameter(kStride)).address);
        }
        square = transpose(square, tile.lanes);
        for (int line = 0; line < tile.lanes; ++line) {
          w.store(square[line], w.at(w.at(target, k, tile.columns), int64_t{line} * tile.columns));
        }
      });
      w.loop(in_squares, w.parameter(kLines), 1, [&](llvm::Value* k) {
        w.repeat(w.getInt64(tile.lanes), [&](llvm::Value* lane) {
          w.store(w.load(source(lane, k), 1), w.at(w.at(target, k, tile.columns), lane, 1));
        });
      });
    });
  });
  w.finish();
}

}  // namespace

void emit_matmul_part(llvm::Module& module, const Microkernel& microkernel) {
  using Job = MicrokernelJob;
  const MatmulTile& tile = microkernel.tile;
  switch (microkernel.job) {
    case Job::kPackB: emit_pack(module, tile.dtype, tile.columns, tile.columns); break;
    case Job::kPackBTransposed: emit_pack_transposed(module, tile); break;
    case Job::kPackA: emit_pack(module, tile.dtype, tile.rows, kPackedRowsWidth); break;
    default: MultiplyEmitter(module, tile).emit();
  }
}

}  // namespace weft
