// What the routines that run on microkernels share.
#pragma once
#include <absl/functional/function_ref.h>

#include <algorithm>

#include "ir/program/cpu_abi.h"
#include "runtime/device/routine.h"

namespace weft::cpu {

/// About 10 microseconds of multiply-adds, below which a second thread gains nothing.
inline constexpr int64_t kMinWorkPerThread = int64_t{1} << 18;

inline int threads_for(double multiply_adds, int threads) {
  return static_cast<int>(std::clamp<double>(multiply_adds / kMinWorkPerThread, 1, threads));
}

/// Null if the step does without that one.
template <typename Entry>
Entry entry_for(const RoutineSetup& setup, MicrokernelJob job) {
  const Function* function = setup.function(static_cast<size_t>(job));
  return function != nullptr ? function->entry<Entry>() : nullptr;
}

/// Work on each finished rectangle of a result, whose columns are its last dim, and the
/// instructions for each element.
struct Epilogue {
  absl::FunctionRef<void(Interval rows, Interval columns)> run;
  int cost = 0;
};
/// An epilogue takes about this much at once: enough to hide the call, and all still in L1.
inline constexpr int64_t kEpilogueBytes = int64_t{12} << 10;

/// A routine with the flag `kTakesEpilogue`.
class TiledRoutine : public Routine {
 public:
  virtual void run_with(const Epilogue& epilogue, const Addresses& addresses,
                        const RunContext& context) const = 0;
  void run(const Addresses& addresses, const RunContext& context) const final {
    run_with({[](Interval, Interval) {}}, addresses, context);
  }
};

/// Hands out a thread's scratch memory in whole cache lines or, with none, only counts it.
class Scratch {
 public:
  explicit Scratch(char* memory = nullptr) : memory_(memory) {}

  template <typename T>
  T* take(int64_t count) {
    char* taken = memory_ != nullptr ? memory_ + bytes_ : nullptr;
    bytes_ += round_up(count * int64_t{sizeof(T)}, kCacheLine);
    return reinterpret_cast<T*>(taken);
  }
  int64_t bytes() const { return bytes_; }

 private:
  char* memory_;
  int64_t bytes_ = 0;
};

/// A `ConvDim` with its sizes bound.
struct Sliding {
  Sliding(const ConvDim& dim, std::span<const int64_t> symbols)
      : size(dim.size.evaluate(symbols)),
        taps(dim.taps.evaluate(symbols)),
        count(dim.count.evaluate(symbols)),
        stride(dim.stride.evaluate(symbols)),
        dilation(dim.dilation.evaluate(symbols)),
        padding(dim.padding.evaluate(symbols)) {}

  int64_t position(int64_t window, int64_t tap) const {
    return window * stride + tap * dilation - padding;
  }
  bool is_inside(int64_t position) const { return position >= 0 && position < size; }
  /// A window's taps that are inside the image.
  Interval taps_inside(int64_t window) const {
    return steps_inside(position(window, 0), dilation, taps);
  }
  /// The windows that are wholly inside it.
  Interval whole_windows() const {
    const int64_t first = steps_inside(-padding, stride, count).begin;
    return {first, std::max(first, steps_inside(position(0, taps - 1), stride, count).end)};
  }

  int64_t size, taps, count, stride, dilation, padding;

 private:
  Interval steps_inside(int64_t start, int64_t step, int64_t most) const {
    const auto before = [&](int64_t limit) {
      return start >= limit ? 0 : std::min(divide_up(limit - start, step), most);
    };
    return {before(0), before(size)};
  }
};

}  // namespace weft::cpu
