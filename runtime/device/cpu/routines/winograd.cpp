// Winograd's convolution, and its filters' gradient; see ir/routines/winograd.h. A thread takes a
// block of tiles through the transforms and the products, so their points stay in cache.
#include "ir/routines/winograd.h"

#include <array>
#include <cmath>

#include "runtime/device/cpu/partition.h"
#include "runtime/device/cpu/routines/matmul_blocks.h"
#include "runtime/device/task_queue.h"
#include "runtime/device/thread_pool.h"

namespace weft::cpu {
namespace {

using Multiplier = BlockMultiplier<float, float>;
constexpr int64_t kWidth = Multiplier::kWidth;

// A matrix for each point.
struct Points {
  Points(Scratch& scratch, int64_t count, int64_t rows, int64_t columns)
      : row_stride(Multiplier::odd_lines(columns)),
        point_stride(Multiplier::odd_lines(rows * row_stride)),
        data(scratch.take<float>(count * point_stride)) {}

  template <typename T = float>
  Matrix<T> at(int64_t point) const {
    return {data + point * point_stride, row_stride, 1};
  }
  TileTransform transform(void* const* pixels, int64_t row, int64_t length) const {
    return {pixels, data + row * row_stride, point_stride, kWidth, length};
  }

  int64_t row_stride, point_stride;
  float* data;
};

// The tiles of a batch of images, counted in row-major order.
struct Tiling {
  Tiling(const Call& call, std::span<const int64_t> symbols)
      : down(call.operands[0].conv_dims[0], symbols),
        across(call.operands[0].conv_dims[1], symbols),
        responses(responses_per_tile(call)),
        points(tile_points(responses)),
        channels(call.operands[0].sizes.back().evaluate(symbols)),
        filters(call.results[0].shape.back().evaluate(symbols)),
        tiles_down(divide_up(down.count, responses)),
        tiles_across(divide_up(across.count, responses)),
        tiles(call.operands[0].sizes.end()[-4].evaluate(symbols) * tiles_down * tiles_across) {}

  struct Corner {
    int64_t image, row, column;  ///< Of the first response.
  };
  Corner corner(int64_t tile) const {
    return {tile / tiles_across / tiles_down, tile / tiles_across % tiles_down * responses,
            tile % tiles_across * responses};
  }

  // Those that are outside the image are all at `outside`.
  using Pixels = std::array<void*, tile_points(kLargeTile)>;
  Pixels image_pixels(float* x, int64_t tile, float* outside) const {
    const auto [image, row, column] = corner(tile);
    return square(x, {image, row - down.padding, column - across.padding}, tile_side(responses),
                  down.size, across.size, channels, outside);
  }
  Pixels response_pixels(float* y, int64_t tile, float* outside) const {
    return square(y, corner(tile), responses, down.count, across.count, filters, outside);
  }

  double multiply_adds() const {
    return static_cast<double>(tiles * points) * static_cast<double>(channels * filters);
  }

  Sliding down, across;
  int responses;
  int64_t points, channels, filters, tiles_down, tiles_across, tiles;

 private:
  static Pixels square(float* images, Corner first, int side, int64_t height, int64_t width,
                       int64_t depth, float* outside) {
    Pixels pixels;
    void** next = pixels.data();
    for (int64_t row = first.row; row < first.row + side; ++row) {
      for (int64_t column = first.column; column < first.column + side; ++column) {
        const bool is_inside = row >= 0 && row < height && column >= 0 && column < width;
        *next++ =
            is_inside ? images + ((first.image * height + row) * width + column) * depth : outside;
      }
    }
    return pixels;
  }
};

void transform(TransformEntry entry, const TileTransform& arguments) { entry(&arguments); }

class Winograd final : public TiledRoutine {
 public:
  explicit Winograd(const RoutineSetup& setup)
      : call_(setup.call()),
        code_(setup),
        from_images_(entry_for<TransformEntry>(setup, MicrokernelJob::kImagesToPoints)),
        to_responses_(entry_for<TransformEntry>(setup, MicrokernelJob::kPointsToResponses)) {}

  int64_t scratch_bytes(const RunContext& context) const override {
    Scratch scratch;
    std::ignore = Memory(scratch, Tiling(call_, context.symbols));
    return context.threads * scratch.bytes();
  }

  // Every block of tiles reads all the filters that it has. So threads share the filters if the
  // tiles are few, though each then transforms all the images.
  void run_with(const Epilogue& epilogue, const Addresses& addresses,
                const RunContext& context) const override {
    const Tiling t(call_, context.symbols);
    const int64_t threads = threads_for(t.multiply_adds(), context.threads);
    int64_t blocks = divide_up(t.tiles, kMostTiles);
    const int64_t shares =
        t.tiles >= threads * kFewestTiles
            ? 1
            : std::min(divide_up(threads, blocks), divide_up(t.filters, kEpilogueGrain));
    blocks = std::min(round_up(blocks, divide_up(threads, shares)), divide_up(t.tiles, 2));
    const int64_t bytes = scratch_bytes(context) / context.threads;
    TaskQueue tasks(blocks * shares);
    parallel_for(static_cast<int>(std::min(threads, blocks * shares)), [&](int thread) {
      Scratch scratch(static_cast<char*>(context.scratch) + thread * bytes);
      const Memory memory(scratch, t);
      std::fill_n(memory.zeros, t.channels, 0);
      while (const std::optional<int64_t> task = tasks.take(thread)) {
        const Interval tiles = part_of(t.tiles, 2, blocks, *task / shares);
        const Interval filters = part_of(t.filters, kEpilogueGrain, shares, *task % shares);
        run_block(t, memory, addresses, tiles, filters);
        finish(t, epilogue, tiles, filters);
      }
    });
  }

 private:
  enum Operand : uint8_t { kImages, kFilters, kPanels, kResponses };

  // With that many rows, each weight that is fetched is used enough. It is even. From 24 to 96, it
  // makes little difference to bench/training.py.
  static constexpr int64_t kMostTiles = 36;
  // With fewer for each thread, they would all wait for the same weights.
  static constexpr int64_t kFewestTiles = kMostTiles / 2;
  static constexpr int64_t kMostFilters = kEpilogueGrain;

  struct Memory {
    Memory(Scratch& scratch, const Tiling& t)
        : images(scratch, t.points, kMostTiles, t.channels),
          products(scratch, t.points, kMostTiles, kMostFilters),
          zeros(scratch.take<float>(t.channels)),
          unused(scratch.take<float>(kMostFilters)) {}
    Points images, products;
    float *zeros, *unused;
  };

  void run_block(const Tiling& t, const Memory& memory, const Addresses& addresses, Interval tiles,
                 Interval filters) const {
    const int64_t count = tiles.end - tiles.begin;
    for (int64_t k = 0; k < count; ++k) {
      const auto pixels =
          t.image_pixels(static_cast<float*>(addresses[kImages]), tiles.begin + k, memory.zeros);
      transform(from_images_, memory.images.transform(pixels.data(), k, t.channels));
    }
    for (int64_t first = filters.begin; first < filters.end; first += kMostFilters) {
      const Interval own{first, std::min(first + kMostFilters, filters.end)};
      multiply(t, memory, static_cast<const float*>(addresses[kPanels]), count, own,
               own.end < filters.end ? own.end : filters.begin);
      std::array<float, kWidth> tally{};
      for (int64_t k = 0; k < count; ++k) {
        const auto pixels = t.response_pixels(static_cast<float*>(addresses[kResponses]) + first,
                                              tiles.begin + k, memory.unused);
        TileTransform arguments = memory.products.transform(pixels.data(), k, own.end - first);
        arguments.tally = tally.data();
        transform(to_responses_, arguments);
      }
      if (std::ranges::count(tally, 0) != kWidth) mend(t, addresses, tiles, own);
    }
  }

  void multiply(const Tiling& t, const Memory& memory, const float* panels, int64_t count,
                Interval filters, int64_t next_filter) const {
    const Multiplier multiplier(code_, nullptr);
    const auto block = [&](int64_t point, int64_t channel, int64_t filter) {
      return Multiplier::packed_at(panels + point * round_up(t.filters, kWidth) * t.channels,
                                   t.channels)
          .from(channel, filter);
    };
    const int64_t depth = block_depth(t.channels);
    for (int64_t point = 0; point < t.points; ++point) {
      for (int64_t first = 0; first < t.channels; first += depth) {
        const int64_t end = std::min(first + depth, t.channels);
        Multiplier::Panels b = block(point, first, filters.begin);
        b.next = point + 1 < t.points ? block(point + 1, 0, filters.begin).data
                                      : block(0, 0, next_filter).data;
        if (end < t.channels) b.next = block(point, end, filters.begin).data;
        multiplier.multiply_in_place(
            memory.images.at<const float>(point).from(0, first), b, memory.products.at(point),
            {count, round_up(filters.end - filters.begin, kWidth), end - first}, first > 0);
      }
    }
  }

  // The transforms spread an infinity or a NaN over its whole tile. So each response that is not
  // finite is summed again, directly.
  static void mend(const Tiling& t, const Addresses& addresses, Interval tiles, Interval filters) {
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      const auto x = t.image_pixels(static_cast<float*>(addresses[kImages]), tile, nullptr);
      const auto y = t.response_pixels(static_cast<float*>(addresses[kResponses]), tile, nullptr);
      for (int k = 0; k < t.responses * t.responses; ++k) {
        for (int64_t filter = filters.begin; filter < filters.end && y[k] != nullptr; ++filter) {
          float& response = static_cast<float*>(y[k])[filter];
          if (std::isfinite(response)) continue;
          response = direct_sum(t, &x[k / t.responses * tile_side(t.responses) + k % t.responses],
                                static_cast<const float*>(addresses[kFilters]) +
                                    filter * t.channels * kWinogradTaps * kWinogradTaps);
        }
      }
    }
  }

  // It stops at a NaN, which keeps a network that has diverged from also being slow.
  static float direct_sum(const Tiling& t, void* const* window, const float* weights) {
    double sum = 0;
    for (int64_t channel = 0; channel < t.channels && !std::isnan(sum); ++channel) {
      for (int row = 0; row < kWinogradTaps; ++row) {
        for (int column = 0; column < kWinogradTaps; ++column, ++weights) {
          const auto* pixel =
              static_cast<const float*>(window[row * tile_side(t.responses) + column]);
          if (pixel != nullptr) sum += double{pixel[channel]} * *weights;
        }
      }
    }
    return static_cast<float>(sum);
  }

  // The block's part of each row of tiles is a run in each of a few rows of responses.
  static void finish(const Tiling& t, const Epilogue& epilogue, Interval tiles, Interval filters) {
    for (int64_t tile = tiles.begin; tile < tiles.end;) {
      const int64_t count = std::min(tiles.end - tile, t.tiles_across - tile % t.tiles_across);
      const auto [image, top, left] = t.corner(tile);
      const int64_t right = std::min(left + count * t.responses, t.across.count);
      for (int64_t row = top; row < std::min(top + t.responses, t.down.count); ++row) {
        const int64_t first = (image * t.down.count + row) * t.across.count;
        epilogue.run({first + left, first + right}, filters);
      }
      tile += count;
    }
  }

  const Call& call_;
  CompiledMatmul code_;
  TransformEntry from_images_, to_responses_;
};

class WinogradWeight final : public Routine {
 public:
  explicit WinogradWeight(const RoutineSetup& setup)
      : call_(setup.call()),
        code_(setup),
        from_images_(entry_for<TransformEntry>(setup, MicrokernelJob::kImagesToPoints)),
        from_responses_(entry_for<TransformEntry>(setup, MicrokernelJob::kResponsesToPoints)),
        to_filters_(entry_for<TransformEntry>(setup, MicrokernelJob::kPointsToFilters)) {}

  int64_t scratch_bytes(const RunContext& context) const override {
    const Tiling t(call_, context.symbols);
    Scratch scratch;
    std::ignore = Memory(scratch, t, shares_of(t, context));
    return context.threads * scratch.bytes();
  }

  void run(const Addresses& addresses, const RunContext& context) const override {
    const Tiling t(call_, context.symbols);
    const int64_t shares = shares_of(t, context);
    const int64_t count = parts(context) * shares;
    const int64_t bytes = scratch_bytes(context) / context.threads;
    TaskQueue tasks(count);
    parallel_for(static_cast<int>(std::min<int64_t>(context.threads, count)), [&](int thread) {
      Scratch scratch(static_cast<char*>(context.scratch) + thread * bytes);
      const Memory memory(scratch, t, shares);
      std::fill_n(memory.zeros, std::max(t.channels, t.filters), 0);
      while (const std::optional<int64_t> task = tasks.take(thread))
        run_share(t, memory, addresses, *task / shares,
                  part_of(t.filters, kWidth, shares, *task % shares));
    });
  }

 private:
  // Enough terms for the sums' trip through the cache to be small beside them.
  static constexpr int64_t kMostTiles = 64;
  // It bounds the memory of the sums, and transforming the images again is small beside as many.
  static constexpr int64_t kMostFilters = 128;

  struct Memory {
    Memory(Scratch& scratch, const Tiling& t, int64_t shares)
        : width(round_up(part_of(t.filters, kWidth, shares, 0).end, kWidth)),
          images(scratch, t.points, kMostTiles, t.channels),
          responses(scratch, t.points, kMostTiles, width),
          sums(scratch, t.points, t.channels, width),
          zeros(scratch.take<float>(std::max(t.channels, t.filters))) {}
    int64_t width;
    Points images, responses, sums;
    float* zeros;
  };

  int64_t parts(const RunContext& context) const {
    return call_.results[0].shape[0].evaluate(context.symbols);
  }
  int64_t shares_of(const Tiling& t, const RunContext& context) const {
    return std::min(
        round_up(divide_up(t.filters, kMostFilters), divide_up(context.threads, parts(context))),
        divide_up(t.filters, kWidth));
  }

  void run_share(const Tiling& t, const Memory& memory, const Addresses& addresses, int64_t part,
                 Interval filters) const {
    const Multiplier multiplier(code_, nullptr);
    const int64_t width = filters.end - filters.begin;
    for (int64_t block = 0, blocks = divide_up(t.tiles, kMostTiles); block < blocks; ++block) {
      const auto [begin, end] = part_of(t.tiles, 1, blocks, block);
      for (int64_t k = 0; k < end - begin; ++k) {
        const int64_t tile = part * t.tiles + begin + k;
        const auto x = t.image_pixels(static_cast<float*>(addresses[0]), tile, memory.zeros);
        const auto y = t.response_pixels(static_cast<float*>(addresses[1]) + filters.begin, tile,
                                         memory.zeros);
        transform(from_images_, memory.images.transform(x.data(), k, t.channels));
        transform(from_responses_, in_panels(memory.responses, y.data(), k, width));
      }
      for (int64_t point = 0; point < t.points; ++point) {
        Multiplier::Panels b = Multiplier::packed_at(memory.responses.at(point).data, kMostTiles);
        b.next = memory.responses.at((point + 1) % t.points).data;
        const Multiplier::Block size{t.channels, round_up(width, code_.tile.lanes), end - begin};
        multiplier.multiply_in_place(memory.images.at<const float>(point).transposed(), b,
                                     memory.sums.at(point), size, block > 0);
      }
    }
    constexpr int64_t kTaps = int64_t{kWinogradTaps} * kWinogradTaps;
    for (int64_t channel = 0; channel < t.channels; ++channel) {
      std::array<void*, kTaps> taps{};
      for (int64_t tap = 0; tap < kTaps; ++tap)
        taps[tap] = static_cast<float*>(addresses[2]) +
                    ((part * kTaps + tap) * t.channels + channel) * t.filters + filters.begin;
      transform(to_filters_, memory.sums.transform(taps.data(), channel, width));
    }
  }

  // The same memory holds each point's matrix as panels.
  static TileTransform in_panels(const Points& points, void* const* pixels, int64_t line,
                                 int64_t channels) {
    return {pixels, points.data + line * kWidth, points.point_stride, kMostTiles * kWidth,
            channels};
  }

  const Call& call_;
  CompiledMatmul code_;
  TransformEntry from_images_, from_responses_, to_filters_;
};

}  // namespace

std::unique_ptr<Routine> make_winograd(const RoutineSetup& setup) {
  return std::make_unique<Winograd>(setup);
}

std::unique_ptr<Routine> make_winograd_weight(const RoutineSetup& setup) {
  return std::make_unique<WinogradWeight>(setup);
}

}  // namespace weft::cpu
