// Neighbouring windows usually read neighbouring elements, or every second one. So the columns, or
// *lanes*, are copied in groups of 16 bytes, with a mask for the padding. A lane that is out of
// step with its group, as where a row of the image ends, is then copied by itself. All of that is
// worked out once for a tap, and serves every channel.
#include "runtime/device/cpu/routines/patches.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace weft::cpu {
namespace {

using LaneSet = uint64_t;
using Words [[gnu::vector_size(16)]] = uint32_t;

template <typename T>
constexpr int kGroup = sizeof(Words) / sizeof(T);

// For each set of a group's lanes, the mask that keeps those.
template <typename T>
constexpr auto kMasks = [] {
  std::array<std::array<uint32_t, 4>, 1 << kGroup<T>> masks{};
  for (size_t set = 0; set < masks.size(); ++set) {
    for (size_t word = 0; word < 4; ++word)
      masks[set][word] = (set >> (word * kGroup<T> / 4) & 1) != 0 ? ~0U : 0;
  }
  return masks;
}();

Words load_words(const void* address) {
  Words words;
  std::memcpy(&words, address, sizeof words);
  return words;
}

template <typename T, int kStep>
Words load_group(const T* first) {
  if constexpr (kStep == 1) {
    return load_words(first);
  } else if constexpr (sizeof(T) == 4) {
    return __builtin_shufflevector(load_words(first), load_words(first + 4), 0, 2, 4, 6);
  } else {
    return __builtin_shufflevector(load_words(first), load_words(first + 2), 0, 1, 4, 5);
  }
}

// One tap's lines, which are those of consecutive channels.
template <typename T>
struct Run {
  const T* from;
  int64_t from_step;
  T* to;
  int64_t to_step;
  int64_t count;
};

template <typename T, int kStep, int kGroups>
void copy_groups(Run<T> run, const int64_t* places, LaneSet kept) {
  std::array<int64_t, kGroups> starts{};
  std::array<Words, kGroups> masks{};
  for (int group = 0; group < kGroups; ++group, kept >>= kGroup<T>) {
    starts[group] = places[int64_t{group} * kGroup<T>];
    masks[group] = load_words(&kMasks<T>[kept % kMasks<T>.size()]);
  }
  for (; run.count > 0; --run.count, run.from += run.from_step, run.to += run.to_step) {
#pragma GCC unroll 4
    for (int group = 0; group < kGroups; ++group) {
      const Words words = load_group<T, kStep>(run.from + starts[group]) & masks[group];
      std::memcpy(run.to + int64_t{group} * kGroup<T>, &words, sizeof words);
    }
  }
}

template <typename T>
class PatchCopier {
 public:
  PatchCopier(const Patches& patches, Interval columns, int64_t width)
      : patches_(patches),
        width_(width),
        step_(patches.axes.back().stride * patches.axes.back().step == 2 ? 2 : 1) {
    locate_lanes(columns);
  }

  void copy(const T* images, Interval rows, T* lines, int64_t line_stride) const {
    const int64_t taps = patches_.taps;
    Coordinates tap = split(rows.begin % taps, &Patches::Axis::taps);
    int64_t channel = rows.begin / taps;
    const int64_t whole_rounds = (rows.end - rows.begin) / taps;
    const int64_t left_over = (rows.end - rows.begin) % taps;
    for (int64_t line = 0; line < std::min(taps, rows.end - rows.begin); ++line) {
      int64_t place = channel * patches_.channel_step;
      Coordinates shifts{};
      for (size_t k = 0; k < patches_.axes.size(); ++k) {
        shifts[k] = tap[k] * patches_.axes[k].dilation;
        place += shifts[k] * patches_.axes[k].step;
      }
      copy_tap({images + place, patches_.channel_step, lines + line * line_stride,
                taps * line_stride, whole_rounds + (line < left_over ? 1 : 0)},
               place, lanes_inside(shifts));
      if (advance(tap, &Patches::Axis::taps)) ++channel;
    }
  }

 private:
  using Coordinates = std::array<int64_t, kMaxConvDims>;
  using Extent = int64_t Sliding::*;

  // Lanes whose windows differ only along the last axis, and where the first of those starts.
  struct Row {
    Interval lanes;
    Coordinates starts;
  };

  Coordinates split(int64_t position, Extent extent) const {
    Coordinates coordinates{};
    for (size_t k = patches_.axes.size(); k-- > 0; position /= patches_.axes[k].*extent)
      coordinates[k] = position % (patches_.axes[k].*extent);
    return coordinates;
  }

  // Says whether it went round to the start.
  bool advance(Coordinates& coordinates, Extent extent) const {
    for (size_t k = patches_.axes.size(); k-- > 0; coordinates[k] = 0) {
      if (++coordinates[k] < patches_.axes[k].*extent) return false;
    }
    return true;
  }

  // Lanes past the last column repeat it.
  void locate_lanes(Interval columns) {
    const size_t last = patches_.axes.size() - 1;
    const Patches::Axis& across = patches_.axes[last];
    const int64_t count = columns.end - columns.begin;
    Coordinates window = split(columns.begin, &Patches::Axis::count);
    for (int64_t lane = 0; lane < count; advance(window, &Patches::Axis::count)) {
      Row& row = rows_[row_count_++];
      row.lanes = {lane, std::min(count, lane + across.count - window[last])};
      int64_t place = 0;
      for (size_t k = 0; k <= last; ++k) {
        row.starts[k] = window[k] * patches_.axes[k].stride - patches_.axes[k].padding;
        place += row.starts[k] * patches_.axes[k].step;
      }
      for (; lane < row.lanes.end; ++lane, place += across.stride * across.step)
        places_[lane] = place;
      window[last] = across.count - 1;
    }
    std::fill(places_.begin() + count, places_.begin() + width_, places_[count - 1]);
    for (int64_t first = 0; first < width_; first += kGroup<T>) {
      const int64_t place = places_[first];
      reach_ = {std::min(reach_.begin, place), std::max(reach_.end, place + step_ * kGroup<T>)};
#pragma GCC unroll 4
      for (int rank = 1; rank < kGroup<T>; ++rank)
        out_of_step_ |= LaneSet{places_[first + rank] != place + rank * step_} << (first + rank);
    }
  }

  // Only the few lanes at the ends of a row can be in the padding along it.
  LaneSet lanes_inside(const Coordinates& shifts) const {
    const size_t last = patches_.axes.size() - 1;
    const auto is_outside = [&](size_t axis, int64_t start) {
      return static_cast<uint64_t>(start + shifts[axis]) >=
             static_cast<uint64_t>(patches_.axes[axis].size);
    };
    const int64_t stride = patches_.axes[last].stride;
    LaneSet inside = 0;
    for (const Row& row : std::span(rows_.data(), row_count_)) {
      auto [first, end] = row.lanes;
      for (size_t k = 0; k < last; ++k) end = is_outside(k, row.starts[k]) ? first : end;
      const int64_t origin = row.starts[last] - first * stride;
      while (first < end && is_outside(last, origin + first * stride)) ++first;
      while (first < end && is_outside(last, origin + (end - 1) * stride)) --end;
      if (first < end) inside |= ~LaneSet{0} >> (kMaxPatchColumns - (end - first)) << first;
    }
    return inside;
  }

  // A group reads all its lanes, even masked ones, so near an end of the memory it cannot be used.
  void copy_tap(Run<T> run, int64_t place, LaneSet inside) const {
    const auto is_safe = [&](int64_t line) {
      const int64_t own = place + line * run.from_step;
      return own + reach_.begin >= patches_.memory.begin && own + reach_.end <= patches_.memory.end;
    };
    const auto part = [&](int64_t line, int64_t count) {
      return Run<T>{run.from + line * run.from_step, run.from_step, run.to + line * run.to_step,
                    run.to_step, count};
    };
    const auto copy_singly = [&](int64_t line) {
      std::fill_n(run.to + line * run.to_step, width_, T{});
      copy_lanes(part(line, 1), inside);
    };
    int64_t first = 0;
    int64_t end = run.count;
    while (first < end && !is_safe(first)) copy_singly(first++);
    while (first < end && !is_safe(end - 1)) copy_singly(--end);
    if (step_ == 1) {
      copy_all_groups<1>(part(first, end - first), inside);
    } else {
      copy_all_groups<2>(part(first, end - first), inside);
    }
    copy_lanes(part(first, end - first), inside & out_of_step_);
  }

  template <int kStep>
  void copy_all_groups(Run<T> run, LaneSet inside) const {
    for (int64_t lane = 0; lane < width_;) {
      const int64_t groups = width_ - lane >= 4 * kGroup<T> ? 4 : 1;
      (groups == 4 ? copy_groups<T, kStep, 4> : copy_groups<T, kStep, 1>)(run, &places_[lane],
                                                                          inside >> lane);
      lane += groups * kGroup<T>;
      run.to += groups * kGroup<T>;
    }
  }

  void copy_lanes(Run<T> run, LaneSet lanes) const {
    for (; lanes != 0; lanes &= lanes - 1) {
      const int lane = std::countr_zero(lanes);
      const T* from = run.from + places_[lane];
      for (int64_t line = 0; line < run.count; ++line)
        run.to[line * run.to_step + lane] = from[line * run.from_step];
    }
  }

  const Patches& patches_;
  int64_t width_;
  int64_t step_;  // From one lane of a group to the next, in memory.
  LaneSet out_of_step_ = 0;
  std::array<Row, kMaxPatchColumns> rows_;
  size_t row_count_ = 0;
  // Where each lane's first tap is in memory, and all that the groups read from there.
  std::array<int64_t, kMaxPatchColumns> places_;
  Interval reach_{INT64_MAX, INT64_MIN};
};

}  // namespace

Patches::Patches(const PatchesDef& def, std::span<const int64_t> symbols)
    : operand(def.operand),
      is_transposed(def.is_transposed),
      channel_step(def.strides[0].evaluate(symbols)) {
  const auto value = [&](const Size& size) { return size.evaluate(symbols); };
  const auto widen = [&](int64_t size, int64_t step) {
    (step < 0 ? memory.begin : memory.end) += (size - 1) * step;
  };
  widen(value(def.channels), channel_step);
  for (const ConvDim& conv_dim : def.conv_dims) {
    axes.push_back({{conv_dim, symbols}, value(def.strides[axes.size() + 1])});
    taps *= axes.back().taps;
    widen(axes.back().size, axes.back().step);
  }
}

template <typename T>
void copy_patches(const Patches& patches, const T* images, Interval rows, Interval columns,
                  int64_t width, T* lines, int64_t line_stride) {
  PatchCopier<T>(patches, columns, width).copy(images, rows, lines, line_stride);
}

template void copy_patches(const Patches&, const float*, Interval, Interval, int64_t, float*,
                           int64_t);
template void copy_patches(const Patches&, const double*, Interval, Interval, int64_t, double*,
                           int64_t);

}  // namespace weft::cpu
