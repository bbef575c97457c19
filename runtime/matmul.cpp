// A block of b is packed into panels that stay in the L2 cache. A tile's rows of a then stay in L1
// while they meet each panel in turn, so c is written along its rows. Rows of a that are contiguous
// are read where they lie; any other a is packed too.
#include "runtime/matmul.h"

#include <algorithm>
#include <atomic>

#include "runtime/thread_pool.h"

namespace weft {
namespace {

// The deepest block: a tile's rows of a then take a fraction of L1, and c is revisited seldom.
constexpr int64_t kMaxDepth = 384;
constexpr int64_t kTilesPerPackOfA = 16;
constexpr int64_t kMaxElementBytes = 8;
constexpr int64_t kMaxTileRows = 6;
constexpr int64_t kMaxTileBytes = kMaxTileRows * 256;
// About 10 microseconds of multiply-adds, below which a second thread gains nothing.
constexpr int64_t kMinWorkPerThread = int64_t{1} << 18;

int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

int64_t b_block_bytes() { return std::max(host_target().l2_bytes / 2, int64_t{128} * 1024); }
constexpr int64_t kABlockBytes = kTilesPerPackOfA * kMaxTileRows * kMaxDepth * kMaxElementBytes;
int64_t scratch_per_thread() { return b_block_bytes() + kABlockBytes + kMaxTileBytes; }

template <typename T>
struct Matrix {
  T* data;
  int64_t row_stride;
  int64_t column_stride;

  Matrix from(int64_t row, int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
  Matrix transposed() const { return {data, column_stride, row_stride}; }
};

// Multiplies blocks on one thread, in that thread's scratch memory.
template <typename T>
class BlockMultiplier {
 public:
  BlockMultiplier(const CompiledMatmul& code, T* scratch)
      : code_(code),
        tile_(code.tile),
        b_panels_(scratch),
        a_panels_(b_panels_ + b_block_bytes() / sizeof(T)),
        edge_(a_panels_ + kABlockBytes / sizeof(T)) {}

  // The columns must be few enough for a block of b, `depth` deep, to fit its scratch memory.
  void multiply(Matrix<const T> a, Matrix<const T> b, Matrix<T> c, int64_t rows, int64_t columns,
                int64_t k, int64_t depth) {
    const int64_t band = kTilesPerPackOfA * tile_.rows;
    for (int64_t first = 0; first < k; first += depth) {
      const int64_t lines = std::min(depth, k - first);
      pack(b.from(first, 0), lines, columns, tile_.columns, code_.pack_b, code_.pack_b_transposed,
           b_panels_);
      for (int64_t row = 0; row < rows; row += band) {
        multiply_band(a.from(row, first), c.from(row, 0), std::min(band, rows - row), columns,
                      lines, first > 0);
      }
    }
  }

 private:
  // Generated code packs the whole panels of a source with a unit stride; the rest is done here.
  static void pack(Matrix<const T> source, int64_t lines, int64_t columns, int64_t width,
                   CompiledMatmul::Pack by_lines, CompiledMatmul::Pack by_columns, T* panels) {
    int64_t packed = columns / width;
    if (source.column_stride == 1) {
      by_lines(panels, source.data, source.row_stride, lines, packed);
    } else if (source.row_stride == 1 && by_columns != nullptr) {
      by_columns(panels, source.data, source.column_stride, lines, packed);
    } else {
      packed = 0;
    }
    for (int64_t first = packed * width; first < columns; first += width) {
      T* panel = panels + first * lines;
      const int64_t count = std::min(width, columns - first);
      if (count < width) std::fill_n(panel, lines * width, T{});
      for (int64_t line = 0; line < lines; ++line) {
        for (int64_t j = 0; j < count; ++j) {
          panel[line * width + j] = *source.from(line, first + j).data;
        }
      }
    }
  }

  void multiply_band(Matrix<const T> a, Matrix<T> c, int64_t rows, int64_t columns, int64_t lines,
                     bool adds) {
    const bool packs = a.column_stride != 1;
    if (packs) pack(a.transposed(), lines, rows, tile_.rows, code_.pack_a, nullptr, a_panels_);
    for (int64_t row = 0; row < rows; row += tile_.rows) {
      const Matrix<const T> strip =
          packs ? Matrix<const T>{a_panels_ + row * lines, 1, tile_.rows} : a.from(row, 0);
      const int64_t height = std::min<int64_t>(tile_.rows, rows - row);
      for (int64_t column = 0; column < columns; column += tile_.columns) {
        multiply_tile(strip, b_panels_ + column * lines, c.from(row, column), height,
                      std::min<int64_t>(tile_.columns, columns - column), lines, adds);
      }
    }
  }

  void multiply_tile(Matrix<const T> a, const T* panel, Matrix<T> c, int64_t height, int64_t width,
                     int64_t lines, bool adds) {
    const bool is_whole = height == tile_.rows && width == tile_.columns;
    code_.multiply(a.data, a.row_stride, a.column_stride, height, panel, lines,
                   is_whole ? c.data : edge_, is_whole ? c.row_stride : tile_.columns,
                   is_whole && adds ? 1 : 0);
    for (int64_t row = 0; row < height && !is_whole; ++row) {
      const T* sums = edge_ + row * tile_.columns;
      T* target = c.from(row, 0).data;
      for (int64_t j = 0; j < width; ++j) target[j] = adds ? sums[j] + target[j] : sums[j];
    }
  }

  const CompiledMatmul& code_;
  MatmulTile tile_;
  T* b_panels_;
  T* a_panels_;
  T* edge_;
};

// How one product is cut into blocks of c.
struct Blocking {
  int64_t depth;
  int64_t row_blocks = 1;
  int64_t column_blocks;
};

// Each block packs its own operands, so threads never wait for one another. Cutting the columns
// repeats the reading of a, and cutting the rows that of b; the smaller operand is the one
// repeated.
Blocking choose_blocking(const MatmulCall& call, const MatmulTile& tile, int threads) {
  Blocking blocking{.depth = divide_up(call.k, divide_up(call.k, kMaxDepth))};
  const int64_t panels = divide_up(call.n, tile.columns);
  const int64_t panel_bytes = blocking.depth * tile.columns * byte_width(call.dtype);
  blocking.column_blocks = divide_up(panels, b_block_bytes() / panel_bytes);
  const int64_t wanted = divide_up(threads, product(call.batch));
  const int64_t even = divide_up(blocking.column_blocks, wanted) * wanted;
  if (call.n >= call.m && even <= panels) {
    blocking.column_blocks = even;
  } else if (blocking.column_blocks != even) {
    blocking.row_blocks = std::min(wanted, divide_up(call.m, tile.rows));
  }
  return blocking;
}

// Part `number` of `count` even parts of [0, length), cut at multiples of `step`.
std::pair<int64_t, int64_t> part_of(int64_t length, int64_t step, int64_t count, int64_t number) {
  const int64_t steps = divide_up(length, step);
  const int64_t begin = steps * number / count * step;
  return {begin, std::min(length, steps * (number + 1) / count * step) - begin};
}

template <typename T>
Matrix<const T> batch_entry(const void* data, const Dims& batch, const Dims& strides,
                            int64_t entry) {
  const T* first = static_cast<const T*>(data);
  for (size_t dim = batch.size(); dim-- > 0; entry /= batch[dim]) {
    first += entry % batch[dim] * strides[dim];
  }
  return {first, strides[batch.size()], strides[batch.size() + 1]};
}

template <typename T>
void run(const CompiledMatmul& code, const MatmulCall& call, void* scratch, int threads) {
  const Blocking blocking = choose_blocking(call, code.tile, threads);
  const int64_t per_entry = blocking.row_blocks * blocking.column_blocks;
  const int64_t blocks = product(call.batch) * per_entry;
  std::atomic<int64_t> next{0};
  parallel_for(static_cast<int>(std::min<int64_t>(threads, blocks)), [&](int thread) {
    BlockMultiplier<T> multiplier(
        code, static_cast<T*>(scratch) + thread * scratch_per_thread() / sizeof(T));
    for (int64_t block = next++; block < blocks; block = next++) {
      const int64_t entry = block / per_entry;
      const auto [row, rows] =
          part_of(call.m, code.tile.rows, blocking.row_blocks, block % blocking.row_blocks);
      const auto [column, columns] = part_of(call.n, code.tile.columns, blocking.column_blocks,
                                             block % per_entry / blocking.row_blocks);
      const Matrix<T> c{static_cast<T*>(call.c) + entry * call.m * call.n, call.n, 1};
      multiplier.multiply(batch_entry<T>(call.a, call.batch, call.a_strides, entry).from(row, 0),
                          batch_entry<T>(call.b, call.batch, call.b_strides, entry).from(0, column),
                          c.from(row, column), rows, columns, call.k, blocking.depth);
    }
  });
}

}  // namespace

int64_t matmul_scratch_bytes(int threads) { return threads * scratch_per_thread(); }

void run_matmul(const CompiledMatmul& code, const MatmulCall& call, void* scratch, int threads) {
  const double work = static_cast<double>(product(call.batch) * call.m) *
                      static_cast<double>(std::max<int64_t>(call.n, code.tile.columns)) *
                      static_cast<double>(call.k);
  threads = static_cast<int>(std::clamp<double>(work / kMinWorkPerThread, 1, threads));
  const auto typed_run = call.dtype == kFloat32 ? run<float> : run<double>;
  typed_run(code, call, scratch, threads);
}

}  // namespace weft
