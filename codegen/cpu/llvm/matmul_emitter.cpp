#include "codegen/cpu/llvm/matmul_emitter.h"

#include <llvm/IR/Module.h>

#include "codegen/cpu/llvm/elementwise.h"

namespace weft {
namespace {

// How far ahead b is prefetched: along a panel while multiplying, and across lines while packing.
constexpr int64_t kPrefetchBytes = 512;
constexpr int64_t kLinesAhead = 4;

// Element and vector access for one function. Nothing is assumed of alignment.
class MatrixWriter : public FunctionWriter {
 public:
  MatrixWriter(llvm::Module& module, llvm::StringRef parameters)
      : FunctionWriter(module, "microkernel", parameters) {}

  // An address, with the dtype of the elements there.
  struct Place {
    llvm::Value* address;
    ScalarType dtype;
  };

  Place at(Place base, llvm::Value* steps, llvm::Value* stride) {
    return {CreateGEP(memory_type(base.dtype), base.address, CreateNSWMul(steps, stride)),
            base.dtype};
  }
  Place at(Place base, llvm::Value* steps, int64_t stride) {
    return at(base, steps, getInt64(stride));
  }
  Place at(Place base, int64_t offset) { return at(base, getInt64(offset), 1); }
  // With a `count`, only that many lanes touch memory. Halves come widened.
  llvm::Value* load(Place place, int lanes, llvm::Value* count = nullptr) {
    llvm::Type* type = llvm::FixedVectorType::get(memory_type(place.dtype), lanes);
    const llvm::Align align(elementSize(place.dtype));
    llvm::Value* stored = nullptr;
    if (count == nullptr) {
      stored = CreateAlignedLoad(type, place.address, align);
    } else {
      stored = CreateMaskedLoad(type, place.address, align, first_lanes(count, lanes),
                                llvm::Constant::getNullValue(type));
    }
    return emit_elementwise(Op::kCast, widened(place.dtype), place.dtype,
                            {Lanes{this, {stored}}})[0];
  }
  void store(llvm::Value* value, Place place, llvm::Value* count = nullptr) {
    const llvm::Align align(elementSize(place.dtype));
    if (count == nullptr) {
      CreateAlignedStore(value, place.address, align);
    } else {
      CreateMaskedStore(value, place.address, align,
                        first_lanes(count, Lanes{this, {value}}.count()));
    }
  }
  void repeat(llvm::Value* count, llvm::function_ref<void(llvm::Value*)> body) {
    loop(getInt64(0), count, 1, body);
  }
  // Calls `body` with no count if `count` reaches `whole`, and with it otherwise.
  void whole_or_part(llvm::Value* count, int whole, llvm::function_ref<void(llvm::Value*)> body) {
    when(CreateICmpSGE(count, getInt64(whole)), [&] { body(nullptr); });
    when(CreateICmpSLT(count, getInt64(whole)), [&] { body(count); });
  }
  // Calls `body` with the number of each panel, and the columns from its first to the last of all.
  void for_panels(llvm::Value* columns, int width,
                  llvm::function_ref<void(llvm::Value*, llvm::Value*)> body) {
    repeat(CreateUDiv(CreateNSWAdd(columns, getInt64(width - 1)), getInt64(width)),
           [&](llvm::Value* panel) {
             body(panel, CreateNSWSub(columns, CreateNSWMul(panel, getInt64(width))));
           });
  }
};
using Place = MatrixWriter::Place;

class MultiplyEmitter {
 public:
  MultiplyEmitter(llvm::Module& module, const MatmulTile& tile)
      : w_(module, "p"), tile_(tile), dtype_(tile.dtype) {
    for (int k = 0; k < tile.rows * vectors(); ++k)
      sums_.push_back(w_.variable(llvm::FixedVectorType::get(w_.memory_type(dtype_), tile.lanes)));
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
                  [&](llvm::Value* panel, llvm::Value* columns_left) {
                    for_each_sum(panel, [&](llvm::AllocaInst* sum, Place target, int column) {
                      w_.CreateStore(llvm::Constant::getNullValue(sum->getAllocatedType()), sum);
                      if (starts_line(column)) w_.prefetch(target.address);
                    });
                    accumulate(w_.at(place(offsetof(MatmulStrip, b)), panel,
                                     number(offsetof(MatmulStrip, b_panel_stride))));
                    w_.whole_or_part(columns_left, tile_.columns,
                                     [&](llvm::Value* count) { write(panel, count); });
                  });
    w_.finish();
  }

 private:
  int vectors() const { return tile_.columns / tile_.lanes; }
  bool starts_line(int column) const { return column * byte_width(dtype_) % kCacheLine == 0; }

  llvm::Value* field(llvm::Type* type, size_t offset) {
    return w_.CreateLoad(type, w_.CreateConstGEP1_64(w_.getInt8Ty(), w_.parameter(0), offset));
  }
  llvm::Value* number(size_t offset) { return field(w_.getInt64Ty(), offset); }
  Place place(size_t offset) { return {field(w_.getPtrTy(), offset), dtype_}; }

  // Gives each sum with its place in c, and its first column in the tile.
  void for_each_sum(llvm::Value* panel,
                    llvm::function_ref<void(llvm::AllocaInst*, Place, int)> visit) {
    for (int k = 0; k < std::ssize(sums_); ++k) {
      const int column = k % vectors() * tile_.lanes;
      visit(sums_[k], w_.at(w_.at(c_rows_[k / vectors()], panel, tile_.columns), column), column);
    }
  }

  // Each step of depth adds the outer product of a column of a, broadcast an element at a time, and
  // a line of b's panel.
  void accumulate(Place panel) {
    llvm::Value* a_stride = number(offsetof(MatmulStrip, a_depth_stride));
    llvm::Value* b_stride = number(offsetof(MatmulStrip, b_line_stride));
    w_.repeat(number(offsetof(MatmulStrip, depth)), [&](llvm::Value* k) {
      std::vector<llvm::Value*> line;
      for (int column = 0; column < tile_.columns; column += tile_.lanes) {
        const Place part = w_.at(w_.at(panel, k, b_stride), column);
        line.push_back(w_.load(part, tile_.lanes));
        if (starts_line(column))
          w_.prefetch(w_.at(part, kPrefetchBytes / byte_width(dtype_)).address);
      }
      for (int row = 0; row < tile_.rows; ++row) {
        llvm::Value* a = w_.CreateVectorSplat(
            tile_.lanes,
            w_.CreateLoad(w_.memory_type(dtype_), w_.at(a_rows_[row], k, a_stride).address));
        for (int v = 0; v < vectors(); ++v) {
          llvm::AllocaInst* sum = sums_[row * vectors() + v];
          w_.CreateStore(
              w_.CreateIntrinsic(a->getType(), llvm::Intrinsic::fmuladd, {a, line[v], w_.get(sum)}),
              sum);
        }
      }
    });
  }

  // All loads come first, as a repeated row would otherwise be added to twice.
  void write(llvm::Value* panel, llvm::Value* columns) {
    const auto count_from = [&](int column) {
      return columns == nullptr ? nullptr : w_.CreateNSWSub(columns, w_.getInt64(column));
    };
    w_.when(w_.CreateIsNotNull(number(offsetof(MatmulStrip, adds))), [&] {
      for_each_sum(panel, [&](llvm::AllocaInst* sum, Place target, int column) {
        w_.CreateStore(w_.CreateFAdd(w_.get(sum), w_.load(target, tile_.lanes, count_from(column))),
                       sum);
      });
    });
    for_each_sum(panel, [&](llvm::AllocaInst* sum, Place target, int column) {
      w_.store(w_.get(sum), target, count_from(column));
    });
  }

  MatrixWriter w_;
  const MatmulTile& tile_;
  ScalarType dtype_;
  std::vector<llvm::AllocaInst*> sums_;
  std::vector<Place> a_rows_, c_rows_;
};

// The parameters of `CompiledMatmul::Pack`.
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

void emit_microkernel(llvm::Module& module, const Microkernel& microkernel) {
  using Job = MicrokernelJob;
  const MatmulTile& tile = microkernel.tile;
  switch (microkernel.job) {
    case Job::kMultiply: MultiplyEmitter(module, tile).emit(); break;
    case Job::kPackB: emit_pack(module, tile.dtype, tile.columns, tile.columns); break;
    case Job::kPackBTransposed: emit_pack_transposed(module, tile); break;
    case Job::kPackA: emit_pack(module, tile.dtype, tile.rows, kPackedRowsWidth); break;
  }
  constexpr std::array kJobs{"multiply", "pack_b", "pack_transposed_b", "pack_a"};
  module.getFunction("microkernel")
      ->setName(fmt::format("weft_matmul_{}_{}_{}x{}",
                            kJobs.at(static_cast<size_t>(microkernel.job)), ir_name(tile.dtype),
                            tile.rows, tile.columns));
}

}  // namespace weft
