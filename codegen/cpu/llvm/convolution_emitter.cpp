// The microkernels of depthwise convolution and of Winograd's. Their vectors run along the
// channels.
#include "codegen/cpu/llvm/matrix_writer.h"
#include "ir/routines/winograd.h"

namespace weft {
namespace {

using Place = MatrixWriter::Place;
using Values = std::vector<llvm::Value*>;
using Matrix = WinogradMatrices::Matrix;

// Eight sums keep the multiply-add units busy, and four pixels share each load of a weight. A pixel
// by itself is bound by its loads at four vectors.
constexpr int kPixelsTogether = 4, kVectorsTogether = 2, kVectorsAlone = 4;

class DepthwiseEmitter {
 public:
  DepthwiseEmitter(llvm::Module& module, const MatmulTile& tile)
      : w_(module, "p"),
        dtype_(tile.dtype),
        lanes_(tile.lanes),
        stride_(tile.rows),
        known_taps_(tile.columns) {}

  void emit() {
    llvm::Value* pixels = w_.number(offsetof(DepthwiseRun, pixels));
    llvm::Value* grouped = w_.round_down(pixels, kPixelsTogether);
    emit_pixels(w_.getInt64(0), grouped, kPixelsTogether, kVectorsTogether);
    emit_pixels(grouped, pixels, 1, kVectorsAlone);
    w_.finish();
  }

 private:
  void emit_pixels(llvm::Value* begin, llvm::Value* end, int pixels, int vectors) {
    llvm::Value* channels = w_.number(offsetof(DepthwiseRun, channels));
    const int64_t step = int64_t{vectors} * lanes_;
    llvm::Value* whole = w_.round_down(channels, step);
    w_.loop(begin, end, pixels, [&](llvm::Value* pixel) {
      w_.loop(w_.getInt64(0), whole, step,
              [&](llvm::Value* channel) { emit_tile(pixel, channel, pixels, vectors, nullptr); });
      w_.loop(whole, channels, lanes_, [&](llvm::Value* channel) {
        w_.whole_or_part(w_.CreateNSWSub(channels, channel), lanes_,
                         [&](llvm::Value* count) { emit_tile(pixel, channel, pixels, 1, count); });
      });
    });
  }

  void emit_tile(llvm::Value* pixel, llvm::Value* channel, int pixels, int vectors,
                 llvm::Value* count) {
    const auto start = [&](size_t field) { return w_.at(w_.place(field, dtype_), channel, 1); };
    llvm::Value* channels = w_.number(offsetof(DepthwiseRun, channels));
    llvm::Value* pixel_stride = w_.number(offsetof(DepthwiseRun, x_pixel_stride));
    llvm::Value* tap_stride = w_.number(offsetof(DepthwiseRun, x_tap_stride));
    llvm::Value* taps = w_.number(offsetof(DepthwiseRun, taps_per_row));
    const Place x = w_.at(start(offsetof(DepthwiseRun, x)), pixel, pixel_stride);
    const Place filter = start(offsetof(DepthwiseRun, w));
    const Place y = w_.at(start(offsetof(DepthwiseRun, y)), pixel, channels);
    const auto part = [&](Place first, int k, llvm::Value* stride) {
      return w_.at(w_.at(first, w_.getInt64(k / vectors), stride), int64_t{k % vectors} * lanes_);
    };
    std::vector<llvm::AllocaInst*> sums(static_cast<size_t>(pixels) * vectors);
    for (llvm::AllocaInst*& sum : sums) {
      sum = w_.variable(w_.vector_type(dtype_, lanes_));
      w_.CreateStore(llvm::Constant::getNullValue(sum->getAllocatedType()), sum);
    }
    w_.repeat(w_.number(offsetof(DepthwiseRun, tap_rows)), [&](llvm::Value* row) {
      const Place x_row = w_.at(x, row, w_.number(offsetof(DepthwiseRun, x_tap_row_stride)));
      const Place w_row = w_.at(filter, row, w_.number(offsetof(DepthwiseRun, w_row_stride)));
      if (pixels > 1 && known_taps_ > 1) {
        for (int v = 0; v < vectors; ++v) {
          const int64_t along = int64_t{v} * lanes_;
          add_unrolled_row(w_.at(x_row, along), w_.at(w_row, along), channels, count,
                           [&](int own) { return sums[own * vectors + v]; });
        }
        return;
      }
      w_.repeat(taps, [&](llvm::Value* tap) {
        Values weights;
        for (int k = 0; k < std::ssize(sums); ++k) {
          if (k < vectors)
            weights.push_back(
                w_.load(part(w_.at(w_row, tap, channels), k, channels), lanes_, count));
          llvm::Value* element =
              w_.load(part(w_.at(x_row, tap, tap_stride), k, pixel_stride), lanes_, count);
          w_.CreateStore(w_.multiply_add(element, weights[k % vectors], w_.get(sums[k])), sums[k]);
        }
      });
    });
    w_.when(w_.CreateIsNotNull(w_.number(offsetof(DepthwiseRun, adds))), [&] {
      for (int k = 0; k < std::ssize(sums); ++k)
        w_.CreateStore(w_.CreateFAdd(w_.get(sums[k]), w_.load(part(y, k, channels), lanes_, count)),
                       sums[k]);
    });
    for (int k = 0; k < std::ssize(sums); ++k)
      w_.store(w_.get(sums[k]), part(y, k, channels), count);
  }

  // Pixels that go together have all their taps. Each element is loaded once for all that read it.
  void add_unrolled_row(Place x, Place filter, llvm::Value* channels, llvm::Value* count,
                        llvm::function_ref<llvm::AllocaInst*(int)> sum_of) {
    Values weights;
    for (int tap = 0; tap < known_taps_; ++tap)
      weights.push_back(w_.load(w_.at(filter, w_.getInt64(tap), channels), lanes_, count));
    for (int place = 0; place < (kPixelsTogether - 1) * stride_ + known_taps_; ++place) {
      llvm::Value* element = w_.load(w_.at(x, w_.getInt64(place), channels), lanes_, count);
      for (int pixel = 0; pixel < kPixelsTogether; ++pixel) {
        const int tap = place - pixel * stride_;
        if (tap < 0 || tap >= known_taps_) continue;
        w_.CreateStore(w_.multiply_add(element, weights[tap], w_.get(sum_of(pixel))),
                       sum_of(pixel));
      }
    }
  }

  MatrixWriter w_;
  ScalarType dtype_;
  int lanes_, stride_, known_taps_;
};

// Whether the two differ at most in their signs.
bool are_mirrored(const std::vector<double>& a, const std::vector<double>& b) {
  return std::ranges::equal(a, b, [](double x, double y) { return std::abs(x) == std::abs(y); });
}

class TransformEmitter {
 public:
  TransformEmitter(llvm::Module& module, const Microkernel& microkernel)
      : w_(module, "p"),
        job_(microkernel.job),
        dtype_(microkernel.tile.dtype),
        lanes_(microkernel.tile.lanes) {
    const WinogradMatrices matrices(microkernel.tile.rows);
    if (job_ == Job::kImagesToPoints) matrix_ = matrices.images;
    if (job_ == Job::kResponsesToPoints) matrix_ = matrices.responses;
    if (job_ == Job::kPointsToResponses) matrix_ = WinogradMatrices::transposed(matrices.responses);
    if (job_ == Job::kPointsToFilters) matrix_ = WinogradMatrices::transposed(matrices.filters);
  }

  void emit() {
    llvm::Value* channels = w_.number(offsetof(TileTransform, channels));
    w_.loop(w_.getInt64(0), channels, lanes_, [&](llvm::Value* channel) {
      w_.whole_or_part(w_.CreateNSWSub(channels, channel), lanes_,
                       [&](llvm::Value* count) { transform(channel, count); });
    });
    w_.finish();
  }

 private:
  using Job = MicrokernelJob;

  // Down each column, and then along each row.
  void transform(llvm::Value* channel, llvm::Value* count) {
    const bool reads_pixels = job_ == Job::kImagesToPoints || job_ == Job::kResponsesToPoints;
    llvm::Value* table = w_.field(w_.getPtrTy(), offsetof(TileTransform, pixels));
    llvm::Value* point_stride = w_.number(offsetof(TileTransform, point_stride));
    const Place points = w_.in_panels(w_.place(offsetof(TileTransform, points), dtype_), channel,
                                      w_.number(offsetof(TileTransform, panel_stride)));
    const auto point = [&](size_t k) { return w_.at(points, w_.getInt64(k), point_stride); };
    const auto pixel = [&](size_t k) {
      return w_.at(
          {w_.CreateLoad(w_.getPtrTy(), w_.CreateConstGEP1_64(w_.getPtrTy(), table, k)), dtype_},
          channel, 1);
    };
    const size_t before = matrix_[0].size();
    std::vector<Values> rows(matrix_.size());
    for (size_t column = 0; column < before; ++column) {
      Values given;
      for (size_t k = column; k < before * before; k += before)
        given.push_back(reads_pixels ? w_.load(pixel(k), lanes_, count)
                                     : w_.load(point(k), lanes_));
      const Values made = times_matrix(given);
      for (size_t row = 0; row < rows.size(); ++row) rows[row].push_back(made[row]);
    }
    size_t next = 0;
    for (const Values& row : rows) {
      const Values made = times_matrix(row);
      for (llvm::Value* value : made) {
        w_.store(value, reads_pixels ? point(next) : pixel(next), reads_pixels ? nullptr : count);
        ++next;
      }
      if (job_ != Job::kPointsToResponses) continue;
      const Place tally = w_.place(offsetof(TileTransform, tally), dtype_);
      llvm::Value* sum = combine(std::vector<double>(made.size(), 1), made);
      w_.store(
          w_.multiply_add(sum, llvm::ConstantFP::get(sum->getType(), 0), w_.load(tally, lanes_)),
          tally, count);
    }
  }

  // The points come in pairs of opposite signs, and so do the matrix's rows or its columns. Their
  // sum and their difference then halve the work.
  Values times_matrix(Values x) {
    Matrix columns = WinogradMatrices::transposed(matrix_);
    for (size_t k = 0; k + 1 < x.size(); ++k) {
      if (!are_mirrored(columns[k], columns[k + 1])) continue;
      std::tie(columns[k], columns[k + 1]) = even_and_odd(columns[k], columns[k + 1]);
      std::tie(x[k], x[k + 1]) =
          std::pair(w_.CreateFAdd(x[k], x[k + 1]), w_.CreateFSub(x[k], x[k + 1]));
      ++k;
    }
    const Matrix rows = WinogradMatrices::transposed(columns);
    Values y;
    while (y.size() < rows.size()) {
      const size_t k = y.size();
      if (k + 1 == rows.size() || !are_mirrored(rows[k], rows[k + 1])) {
        y.push_back(combine(rows[k], x));
        continue;
      }
      const auto [even, odd] = even_and_odd(rows[k], rows[k + 1]);
      llvm::Value* common = combine(even, x);
      llvm::Value* opposed = combine(odd, x);
      y.insert(y.end(), {w_.CreateFAdd(common, opposed), w_.CreateFSub(common, opposed)});
    }
    return y;
  }

  static std::pair<std::vector<double>, std::vector<double>> even_and_odd(std::vector<double> a,
                                                                          std::vector<double> b) {
    for (size_t k = 0; k < a.size(); ++k)
      std::tie(a[k], b[k]) = std::pair((a[k] + b[k]) / 2, (a[k] - b[k]) / 2);
    return {a, b};
  }

  // It starts from a term that needs no multiply, if there is one.
  llvm::Value* combine(const std::vector<double>& factors, const Values& x) {
    const size_t plain = std::ranges::find(factors, 1) - factors.begin();
    llvm::Value* sum = plain < x.size() ? x[plain] : nullptr;
    for (size_t k = 0; k < x.size(); ++k) {
      if (k == plain || factors[k] == 0) continue;
      llvm::Value* factor = llvm::ConstantFP::get(x[k]->getType(), factors[k]);
      sum = sum == nullptr ? w_.CreateFMul(x[k], factor) : w_.multiply_add(x[k], factor, sum);
    }
    return sum;
  }

  MatrixWriter w_;
  Job job_;
  ScalarType dtype_;
  int lanes_;
  Matrix matrix_;
};

}  // namespace

void emit_depthwise(llvm::Module& module, const MatmulTile& tile) {
  DepthwiseEmitter(module, tile).emit();
}

void emit_tile_transform(llvm::Module& module, const Microkernel& microkernel) {
  TransformEmitter(module, microkernel).emit();
}

}  // namespace weft
