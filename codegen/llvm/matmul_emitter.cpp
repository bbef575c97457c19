#include "codegen/llvm/matmul_emitter.h"

#include "codegen/llvm/lanes.h"

namespace weft {
namespace {

// Element and vector access for one function. Nothing is assumed of alignment.
class MatrixWriter : public FunctionWriter {
 public:
  MatrixWriter(llvm::Module& module, llvm::StringRef name, llvm::StringRef parameters,
               ScalarType dtype)
      : FunctionWriter(module, name, parameters),
        element_(memory_type(dtype)),
        align_(elementSize(dtype)) {}

  llvm::Type* vector_type(int lanes) const { return llvm::FixedVectorType::get(element_, lanes); }
  llvm::Value* at(llvm::Value* base, llvm::Value* steps, llvm::Value* stride) {
    return CreateGEP(element_, base, CreateNSWMul(steps, stride));
  }
  llvm::Value* at(llvm::Value* base, llvm::Value* steps, int64_t stride) {
    return at(base, steps, getInt64(stride));
  }
  llvm::Value* at(llvm::Value* base, int64_t offset) {
    return CreateConstGEP1_64(element_, base, offset);
  }
  llvm::Value* load(llvm::Value* address) { return CreateLoad(element_, address); }
  llvm::Value* load(llvm::Value* address, int lanes) {
    return CreateAlignedLoad(vector_type(lanes), address, align_);
  }
  void store(llvm::Value* value, llvm::Value* address) {
    CreateAlignedStore(value, address, align_);
  }
  void repeat(llvm::Value* count, llvm::function_ref<void(llvm::Value*)> body) {
    loop(getInt64(0), count, 1, body);
  }

 private:
  llvm::Type* element_;
  llvm::Align align_;
};

// The tile stays in registers; each step of depth adds the outer product of a column of a,
// broadcast an element at a time, and a line of b's panel.
void emit_multiply(llvm::Module& module, ScalarType dtype, const MatmulTile& tile) {
  MatrixWriter w(module, kMatmulFunctions[0], "piiipipii", dtype);
  enum : uint8_t { kA, kARowStride, kADepthStride, kRows, kB, kDepth, kC, kCRowStride, kAdds };
  const int vectors = tile.columns / tile.lanes;
  llvm::Type* vector = w.vector_type(tile.lanes);

  std::vector<llvm::Value*> a_rows;
  std::vector<llvm::Value*> c_places;
  std::vector<llvm::AllocaInst*> sums;
  llvm::Value* last_row = w.CreateNSWSub(w.parameter(kRows), w.getInt64(1));
  for (int row = 0; row < tile.rows; ++row) {
    a_rows.push_back(
        w.at(w.parameter(kA), w.min(w.getInt64(row), last_row), w.parameter(kARowStride)));
    for (int v = 0; v < vectors; ++v) {
      w.CreateStore(llvm::Constant::getNullValue(vector), sums.emplace_back(w.variable(vector)));
    }
  }
  w.repeat(w.parameter(kDepth), [&](llvm::Value* k) {
    llvm::Value* line = w.at(w.parameter(kB), k, tile.columns);
    std::vector<llvm::Value*> b(vectors);
    for (int v = 0; v < vectors; ++v)
      b[v] = w.load(w.at(line, int64_t{v} * tile.lanes), tile.lanes);
    for (int row = 0; row < tile.rows; ++row) {
      llvm::Value* a =
          w.CreateVectorSplat(tile.lanes, w.load(w.at(a_rows[row], k, w.parameter(kADepthStride))));
      for (int v = 0; v < vectors; ++v) {
        llvm::AllocaInst* sum = sums[row * vectors + v];
        w.CreateStore(w.CreateIntrinsic(vector, llvm::Intrinsic::fmuladd, {a, b[v], w.get(sum)}),
                      sum);
      }
    }
  });
  for (int row = 0; row < tile.rows; ++row) {
    llvm::Value* line = w.at(w.parameter(kC), w.getInt64(row), w.parameter(kCRowStride));
    for (int v = 0; v < vectors; ++v) c_places.push_back(w.at(line, int64_t{v} * tile.lanes));
  }
  w.when(w.CreateIsNotNull(w.parameter(kAdds)), [&] {
    for (size_t k = 0; k < sums.size(); ++k) {
      w.CreateStore(w.CreateFAdd(w.get(sums[k]), w.load(c_places[k], tile.lanes)), sums[k]);
    }
  });
  for (size_t k = 0; k < sums.size(); ++k) w.store(w.get(sums[k]), c_places[k]);
  w.finish();
}

// The parameters of `CompiledMatmul::Pack`.
enum PackParameter : uint8_t { kPanels, kSource, kStride, kLines, kPanelCount };

llvm::Value* panel_at(MatrixWriter& w, llvm::Value* panel, int width) {
  return w.at(w.parameter(kPanels), w.CreateNSWMul(panel, w.parameter(kLines)), width);
}

// Reads the source line by line, which is the order that it has in memory.
void emit_pack(llvm::Module& module, const char* name, ScalarType dtype, int width) {
  MatrixWriter w(module, name, "ppiii", dtype);
  w.repeat(w.parameter(kLines), [&](llvm::Value* k) {
    llvm::Value* line = w.at(w.parameter(kSource), k, w.parameter(kStride));
    w.repeat(w.parameter(kPanelCount), [&](llvm::Value* panel) {
      w.store(w.load(w.at(line, panel, width), width), w.at(panel_at(w, panel, width), k, width));
    });
  });
  w.finish();
}

void emit_pack_transposed(llvm::Module& module, ScalarType dtype, const MatmulTile& tile) {
  MatrixWriter w(module, kMatmulFunctions[3], "ppiii", dtype);
  llvm::Value* in_squares = w.round_down(w.parameter(kLines), tile.lanes);
  w.repeat(w.parameter(kPanelCount), [&](llvm::Value* panel) {
    w.loop(w.getInt64(0), w.getInt64(tile.columns), tile.lanes, [&](llvm::Value* first) {
      llvm::Value* target = w.at(panel_at(w, panel, tile.columns), first, 1);
      llvm::Value* column = w.CreateNSWAdd(w.CreateNSWMul(panel, w.getInt64(tile.columns)), first);
      const auto source = [&](int lane, llvm::Value* k) {
        llvm::Value* own = w.CreateNSWAdd(column, w.getInt64(lane));
        return w.at(w.at(w.parameter(kSource), own, w.parameter(kStride)), k, 1);
      };
      w.loop(w.getInt64(0), in_squares, tile.lanes, [&](llvm::Value* k) {
        Lanes square{&w, {}};
        for (int lane = 0; lane < tile.lanes; ++lane) {
          square.parts.push_back(w.load(source(lane, k), tile.lanes));
        }
        square = transpose(square);
        for (int line = 0; line < tile.lanes; ++line) {
          w.store(square[line], w.at(w.at(target, k, tile.columns), int64_t{line} * tile.columns));
        }
      });
      w.loop(in_squares, w.parameter(kLines), 1, [&](llvm::Value* k) {
        for (int lane = 0; lane < tile.lanes; ++lane) {
          w.store(w.load(source(lane, k)), w.at(w.at(target, k, tile.columns), lane));
        }
      });
    });
  });
  w.finish();
}

}  // namespace

// Six rows keep their pointers in general registers. The sums, one line of b and one broadcast
// element then fill the vector registers: 12 + 2 + 1 of 16, or 24 + 4 + 1 of 32.
MatmulTile matmul_tile(ScalarType dtype, const CpuTarget& target) {
  const int lanes = target.vector_bytes / static_cast<int>(elementSize(dtype));
  return {lanes, 6, lanes * target.vector_registers / 8};
}

void emit_matmul(llvm::Module& module, ScalarType dtype, const MatmulTile& tile) {
  emit_multiply(module, dtype, tile);
  emit_pack(module, kMatmulFunctions[1], dtype, tile.rows);
  emit_pack(module, kMatmulFunctions[2], dtype, tile.columns);
  emit_pack_transposed(module, dtype, tile);
}

}  // namespace weft
