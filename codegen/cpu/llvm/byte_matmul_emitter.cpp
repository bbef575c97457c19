// The microkernel of `byte_matmul`. Each lane of a sum takes four products at a time.
#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsX86.h>

#include "codegen/cpu/llvm/matrix_writer.h"
#include "ir/routines/byte_matmul.h"

namespace weft {
namespace {

using Place = MatrixWriter::Place;

enum class Method : uint8_t {
  // NEON's sdot multiplies signed bytes.
  kSignedDot,
  // VNNI's vpdpbusd takes one side unsigned. So 128 is added to b, and its share is taken off
  // again.
  kMixedDot,
  // Elsewhere bytes are widened to int16, so each column takes two lanes. AVX2's own product of
  // bytes would saturate.
  kPairs,
};

Method method_for(const CpuTarget& target) {
  const auto has = [&](llvm::StringRef feature) {
    return llvm::is_contained(llvm::split(target.features, ','), feature);
  };
  if (target.vector_bytes == 16) return has("+dotprod") ? Method::kSignedDot : Method::kPairs;
  return has(target.vector_bytes == 64 ? "+avx512vnni" : "+avxvnni") ? Method::kMixedDot
                                                                     : Method::kPairs;
}

class ByteEmitter {
 public:
  ByteEmitter(llvm::Module& module, const MatmulTile& tile, Method method)
      : w_(module, "p"),
        tile_(tile),
        method_(method),
        words_(w_.vector_type(kInt32, tile.lanes)),
        scratch_(
            w_.place(offsetof(ByteStrip, scratch), method == Method::kPairs ? kInt64 : kInt32)) {
    for (int k = 0; k < tile.rows * vectors(); ++k) sums_.push_back(w_.variable(words_));
    for (int row = 0; row < tile.rows; ++row) excesses_.push_back(w_.variable(words_));
  }

  // Rows and vectors past the last repeat it, so they read and write nothing else.
  void emit() {
    prepare_rows();
    std::vector<llvm::Value*> starts;
    starts.reserve(excesses_.size());
    for (llvm::AllocaInst* excess : excesses_)
      starts.push_back(w_.CreateNeg(w_.CreateAddReduce(w_.get(excess))));
    llvm::Value* columns =
        w_.CreateNSWMul(w_.number(offsetof(ByteStrip, panels)), w_.getInt64(kBytePanelWidth));
    w_.loop(w_.getInt64(0), columns, int64_t{vectors()} * width(), [&](llvm::Value* first) {
      std::vector<llvm::Value*> own;
      own.reserve(vectors());
      for (int64_t v = 0; v < vectors(); ++v) {
        own.push_back(w_.min(w_.CreateNSWAdd(first, w_.getInt64(v * width())),
                             w_.CreateNSWSub(columns, w_.getInt64(width()))));
      }
      for (int k = 0; k < std::ssize(sums_); ++k)
        w_.CreateStore(w_.CreateVectorSplat(tile_.lanes, starts[k / vectors()]), sums_[k]);
      accumulate(own);
      for (int k = 0; k < std::ssize(sums_); ++k) {
        const Place row = w_.at(w_.place(offsetof(ByteStrip, c), kInt32), row_number(k / vectors()),
                                w_.number(offsetof(ByteStrip, c_row_stride)));
        w_.store(by_column(w_.get(sums_[k])), w_.at(row, own[k % vectors()], 1));
      }
    });
    w_.finish();
  }

 private:
  int vectors() const { return tile_.columns / tile_.lanes; }
  int lanes_per_column() const { return method_ == Method::kPairs ? 2 : 1; }
  // The columns of one vector.
  int width() const { return tile_.lanes / lanes_per_column(); }
  llvm::Value* depth() { return w_.number(offsetof(ByteStrip, depth)); }
  llvm::Value* row_number(int row) {
    return w_.min(w_.getInt64(row),
                  w_.CreateNSWSub(w_.number(offsetof(ByteStrip, rows)), w_.getInt64(1)));
  }
  llvm::Value* top_bits() { return llvm::ConstantInt::get(words_, 0x80808080); }

  // Where a step's four factors of a row are. The scratch memory has a vector's worth of each row
  // in turn.
  Place prepared(llvm::Value* k, int row) {
    const Place group = w_.at(scratch_, w_.CreateAnd(k, -width()), tile_.rows - 1);
    return w_.at(w_.at(group, k, 1), int64_t{row} * width());
  }

  // A vector's worth of factors, from one column or row for each of `width()`.
  llvm::Value* widened(llvm::Value* words) {
    if (method_ != Method::kPairs) return words;
    llvm::Value* bytes = w_.CreateBitCast(words, w_.vector_type(kInt8, 2 * tile_.lanes));
    return w_.CreateBitCast(w_.CreateSExt(bytes, w_.vector_type(kInt16, 2 * tile_.lanes)), words_);
  }

  llvm::Value* by_column(llvm::Value* sum) {
    if (method_ != Method::kPairs) return sum;
    llvm::Value* even = w_.CreateShuffleVector(sum, llvm::createStrideMask(0, 2, width()));
    return w_.CreateAdd(even, w_.CreateShuffleVector(sum, llvm::createStrideMask(1, 2, width())));
  }

  llvm::Value* add_products(llvm::Value* sum, llvm::Value* b, llvm::Value* a) {
    if (method_ == Method::kPairs) {
      return w_.CreateAdd(
          sum, emit_elementwise(Op::kPairDot, kInt32, kInt32, {{&w_, {b}}, {&w_, {a}}})[0]);
    }
    llvm::Intrinsic::ID id = llvm::Intrinsic::aarch64_neon_sdot;
    llvm::Type* operands = w_.vector_type(kInt8, static_cast<int>(kBytesPerLane) * tile_.lanes);
    if (method_ == Method::kMixedDot) {
      id = tile_.lanes == 16 ? llvm::Intrinsic::x86_avx512_vpdpbusd_512
                             : llvm::Intrinsic::x86_avx512_vpdpbusd_256;
      // It depends on LLVM's version.
      operands = llvm::Intrinsic::getType(w_.getContext(), id)->getParamType(1);
    }
    return w_.CreateIntrinsic(words_, id,
                              {sum, w_.CreateBitCast(b, operands), w_.CreateBitCast(a, operands)});
  }

  void prepare_rows() {
    for (llvm::AllocaInst* excess : excesses_)
      w_.CreateStore(llvm::Constant::getNullValue(words_), excess);
    std::vector<Place> rows;
    rows.reserve(tile_.rows);
    for (int row = 0; row < tile_.rows; ++row)
      rows.push_back(w_.at(w_.place(offsetof(ByteStrip, a), kInt32), row_number(row), depth()));
    w_.loop(w_.getInt64(0), depth(), width(), [&](llvm::Value* k) {
      for (int row = 0; row < tile_.rows; ++row) {
        llvm::Value* words =
            widened(w_.load(w_.at(rows[row], k, 1), width(), w_.CreateNSWSub(depth(), k)));
        w_.store(words, prepared(k, row));
        if (method_ == Method::kMixedDot)
          w_.CreateStore(add_products(w_.get(excesses_[row]), top_bits(), words), excesses_[row]);
      }
    });
  }

  void accumulate(const std::vector<llvm::Value*>& columns) {
    llvm::Value* panel_stride = w_.CreateNSWMul(depth(), w_.getInt64(kBytePanelWidth));
    std::vector<Place> tops;
    tops.reserve(columns.size());
    for (llvm::Value* column : columns)
      tops.push_back(w_.in_panels(w_.place(offsetof(ByteStrip, b), kInt32), column, panel_stride));
    w_.repeat(depth(), [&](llvm::Value* k) {
      std::vector<llvm::Value*> line;
      line.reserve(tops.size());
      for (const Place& top : tops) {
        llvm::Value* words = widened(w_.load(w_.at(top, k, kBytePanelWidth), width()));
        line.push_back(method_ == Method::kMixedDot ? w_.CreateXor(words, top_bits()) : words);
      }
      for (int row = 0; row < tile_.rows; ++row) {
        llvm::Value* a = w_.CreateBitCast(w_.broadcast(prepared(k, row), width()), words_);
        for (int v = 0; v < vectors(); ++v) {
          llvm::AllocaInst* sum = sums_[row * vectors() + v];
          w_.CreateStore(add_products(w_.get(sum), line[v], a), sum);
        }
      }
    });
  }

  MatrixWriter w_;
  const MatmulTile& tile_;
  Method method_;
  llvm::FixedVectorType* words_;
  Place scratch_;
  std::vector<llvm::AllocaInst*> sums_;
  std::vector<llvm::AllocaInst*> excesses_;  // For each row, what the 128s add to each of its sums.
};

}  // namespace

void emit_byte_multiply(llvm::Module& module, const MatmulTile& tile, const CpuTarget& target) {
  ByteEmitter(module, tile, method_for(target)).emit();
}

}  // namespace weft
