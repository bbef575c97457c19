// With the channels last, a window is a few runs of memory: one for each row of the filter.
#include <array>
#include <cstring>

#include "runtime/device/cpu/routines/patches.h"

namespace weft::cpu {
namespace {

using Coordinates = std::array<int64_t, kMaxConvDims>;

// A call of memcpy would take longer than copying the few channels of a photograph.
void copy_bytes(void* to, const void* from, size_t bytes) {
  constexpr size_t kWord = 16;
  constexpr size_t kMostInline = 8 * kWord;
  const auto copy_word = [&](size_t offset) {
    std::memcpy(static_cast<char*>(to) + offset, static_cast<const char*>(from) + offset, kWord);
  };
  if (bytes < kWord || bytes > kMostInline) {
    std::memcpy(to, from, bytes);
    return;
  }
#pragma GCC unroll 8
  for (size_t offset = 0; offset < kMostInline - kWord; offset += kWord) {
    if (offset + kWord >= bytes) break;
    copy_word(offset);
  }
  copy_word(bytes - kWord);
}

template <typename T>
class RowCopier {
 public:
  RowCopier(const Patches& patches, Interval columns)
      : axes_(patches.axes.data(), patches.axes.size() - 1) {
    const int64_t channels = patches.axes.back().taps;
    for (int64_t column = columns.begin; column < columns.end;) {
      Tap& tap = taps_[tap_count_++];
      tap.run = {column % channels, column - columns.begin,
                 std::min(channels - column % channels, columns.end - column)};
      tap.place = split(column / channels, &Sliding::taps);
      for (size_t k = 0; k < axes_.size(); ++k)
        tap.run.from += tap.place[k] * axes_[k].dilation * axes_[k].step;
      if (run_count_ > 0 &&
          runs_[run_count_ - 1].from + runs_[run_count_ - 1].length == tap.run.from) {
        runs_[run_count_ - 1].length += tap.run.length;
      } else {
        runs_[run_count_++] = tap.run;
      }
      column += tap.run.length;
    }
    for (size_t k = 0; k < axes_.size(); ++k) whole_[k] = axes_[k].whole_windows();
  }

  void copy(const T* images, Interval windows, T* line, int64_t line_stride) const {
    const size_t last = axes_.size() - 1;
    for (int64_t next = windows.begin; next < windows.end;) {
      Coordinates window = split(next, &Sliding::count);
      int64_t origin = 0;
      bool is_whole_row = true;
      for (size_t k = 0; k <= last; ++k) {
        origin += axes_[k].position(window[k], 0) * axes_[k].step;
        is_whole_row &= k == last || is_whole(k, window);
      }
      for (; window[last] < axes_[last].count && next < windows.end;
           ++window[last], ++next, line += line_stride) {
        if (is_whole_row && is_whole(last, window)) {
          for (const Run& run : std::span(runs_.data(), run_count_))
            copy_bytes(line + run.to, images + (origin + run.from), run.length * sizeof(T));
        } else {
          copy_at_edge(images, origin, window, line);
        }
        origin += axes_[last].stride * axes_[last].step;
      }
    }
  }

 private:
  struct Run {
    int64_t from, to, length;
  };
  struct Tap {
    Run run;
    Coordinates place;
  };

  Coordinates split(int64_t position, int64_t Sliding::* extent) const {
    Coordinates coordinates{};
    for (size_t k = axes_.size(); k-- > 0; position /= axes_[k].*extent)
      coordinates[k] = position % (axes_[k].*extent);
    return coordinates;
  }

  bool is_whole(size_t k, const Coordinates& window) const {
    return window[k] >= whole_[k].begin && window[k] < whole_[k].end;
  }

  void copy_at_edge(const T* images, int64_t origin, const Coordinates& window, T* line) const {
    for (const auto& [run, place] : std::span(taps_.data(), tap_count_)) {
      bool is_inside = true;
      for (size_t k = 0; k < axes_.size(); ++k)
        is_inside &= axes_[k].is_inside(axes_[k].position(window[k], place[k]));
      if (is_inside) {
        copy_bytes(line + run.to, images + (origin + run.from), run.length * sizeof(T));
      } else {
        std::fill_n(line + run.to, run.length, T{});
      }
    }
  }

  std::span<const Patches::Axis> axes_;  // All but the channels.
  std::array<Interval, kMaxConvDims> whole_{};
  std::array<Tap, kMaxPatchRowLength> taps_;
  std::array<Run, kMaxPatchRowLength> runs_;  // The taps', with neighbours joined.
  size_t tap_count_ = 0, run_count_ = 0;
};

}  // namespace

template <typename T>
void copy_patch_rows(const Patches& patches, const T* images, Interval windows, Interval columns,
                     T* lines, int64_t line_stride) {
  RowCopier<T>(patches, columns).copy(images, windows, lines, line_stride);
}

template void copy_patch_rows(const Patches&, const float*, Interval, Interval, float*, int64_t);
template void copy_patch_rows(const Patches&, const double*, Interval, Interval, double*, int64_t);

}  // namespace weft::cpu
