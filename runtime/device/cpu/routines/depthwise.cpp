// Depthwise convolution, a row of responses at a time. Taps that fall in the padding are left out,
// so the responses at the ends of a row are each a run of their own.
#include "runtime/device/cpu/partition.h"
#include "runtime/device/cpu/routines/matmul_blocks.h"
#include "runtime/device/thread_pool.h"

namespace weft::cpu {
namespace {

// Each multiply-add needs a load of its own, and so takes about as long as this many in a matmul.
constexpr double kCostOfATap = 3;

struct Planes {
  Planes(const Call& call, std::span<const int64_t> symbols)
      : down(call.operands[0].conv_dims[0], symbols),
        across(call.operands[0].conv_dims[1], symbols),
        images(call.operands[0].sizes[0].evaluate(symbols)),
        channels(call.operands[0].sizes[3].evaluate(symbols)),
        pixel_bytes(channels * byte_width(call.operands[0].dtype)),
        has_own_filters(call.operands[1].sizes[0].evaluate(symbols) > 1) {}

  Sliding down, across;
  int64_t images, channels, pixel_bytes;
  bool has_own_filters;
};

class Depthwise final : public TiledRoutine {
 public:
  explicit Depthwise(const RoutineSetup& setup)
      : call_(setup.call()), entry_(entry_for<DepthwiseEntry>(setup, MicrokernelJob::kDepthwise)) {}

  int64_t scratch_bytes(const RunContext& /*context*/) const override { return 0; }

  void run_with(const Epilogue& epilogue, const Addresses& addresses,
                const RunContext& context) const override {
    const Planes p(call_, context.symbols);
    const int64_t rows = p.images * p.down.count;
    const double work =
        static_cast<double>(rows * p.across.count * p.channels) *
        (kCostOfATap * static_cast<double>(p.down.taps * p.across.taps) + epilogue.cost);
    const int64_t tasks = std::min<int64_t>(threads_for(work, context.threads), rows);
    // A huge filter, as for a gradient, is summed in bands of its rows. That is more accurate, and
    // all of an image's responses find a band in cache.
    const int64_t band = std::max<int64_t>(kMaxMatmulDepth / p.across.taps, 1);
    const int64_t together =
        band < p.down.taps
            ? p.down.count
            : std::max<int64_t>(kEpilogueBytes / (p.across.count * p.pixel_bytes), 1);
    parallel_for(static_cast<int>(tasks), [&](int task) {
      const auto [begin, end] = part_of(rows, 1, tasks, task);
      for (int64_t first = begin; first < end; first += together) {
        const int64_t last = std::min(first + together, end);
        for (int64_t tap = 0; tap < p.down.taps; tap += band) {
          for (int64_t row = first; row < last; ++row)
            run_row(p, addresses, row, {tap, tap + band});
        }
        epilogue.run({first * p.across.count, last * p.across.count}, {0, p.channels});
      }
    });
  }

 private:
  void run_row(const Planes& p, const Addresses& addresses, int64_t row, Interval band) const {
    const int64_t image = row / p.down.count;
    const Interval inside = p.down.taps_inside(row % p.down.count);
    const Interval tap_rows{std::max(inside.begin, band.begin), std::min(inside.end, band.end)};
    const int64_t x_row = image * p.down.size + p.down.position(row % p.down.count, tap_rows.begin);
    const int64_t w_row = (p.has_own_filters ? image * p.down.taps : 0) + tap_rows.begin;
    const auto pixel = [&](size_t operand, int64_t number) {
      return static_cast<char*>(addresses[operand]) + number * p.pixel_bytes;
    };
    const Interval whole = p.across.whole_windows();
    for (int64_t window = 0; window < p.across.count;) {
      const int64_t count = window == whole.begin ? std::max<int64_t>(whole.end - window, 1) : 1;
      const Interval taps = p.across.taps_inside(window);
      const bool reads = tap_rows.begin < tap_rows.end && taps.begin < taps.end;
      const DepthwiseRun run{
          .x = pixel(0, reads ? x_row * p.across.size + p.across.position(window, taps.begin) : 0),
          .x_pixel_stride = p.across.stride * p.channels,
          .x_tap_row_stride = p.down.dilation * p.across.size * p.channels,
          .x_tap_stride = p.across.dilation * p.channels,
          .w = pixel(1, reads ? w_row * p.across.taps + taps.begin : 0),
          .w_row_stride = p.across.taps * p.channels,
          .tap_rows = reads ? tap_rows.end - tap_rows.begin : 0,
          .taps_per_row = taps.end - taps.begin,
          .y = pixel(2, row * p.across.count + window),
          .pixels = count,
          .channels = p.channels,
          .adds = band.begin > 0 ? 1 : 0};
      entry_(&run);
      window += count;
    }
  }

  const Call& call_;
  DepthwiseEntry entry_;
};

}  // namespace

std::unique_ptr<Routine> make_depthwise(const RoutineSetup& setup) {
  return std::make_unique<Depthwise>(setup);
}

}  // namespace weft::cpu
