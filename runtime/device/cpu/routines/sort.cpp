// Each element becomes an unsigned key whose order is the one wanted. Short rows are then sorted by
// comparison, and long ones by radix, over just the bits in which their keys differ.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

#include "ir/dtype.h"
#include "ir/routines/sort.h"
#include "runtime/device/routine.h"
#include "runtime/device/thread_pool.h"

namespace weft::cpu {
namespace {

// Below this, clearing and summing a radix pass's counts costs more than comparing.
constexpr int64_t kMinRadixLength = 64;
// Up to this, comparing every pair takes less time than a sort's mispredicted branches.
constexpr int64_t kMaxRankedLength = 16;
// A pass writes to as many places at once as a digit has values, and they must stay in cache.
constexpr int kMostDigitBits = 11, kFewestDigitBits = 6;
// A heap of the best so far wins while it holds at most this fraction of the row.
constexpr int64_t kMinLengthPerHeapEntry = 16;
// Sorting these takes tens of microseconds, well over what handing them to a thread costs.
constexpr int64_t kMinElementsPerThread = 2048;

// A `SortDef` with its sizes and memory bound.
struct SortCall {
  ScalarType dtype;
  int64_t rows, length, count;
  bool largest;
  const void* elements;
  int64_t* positions;
};

// One word holds both where it can, which halves the memory that a pass moves.
struct NarrowEntry {
  NarrowEntry(uint64_t key, int64_t position) : word(key << 32 | position) {}
  uint64_t key() const { return word >> 32; }
  int64_t position() const { return static_cast<uint32_t>(word); }
  auto operator<=>(const NarrowEntry&) const = default;

  uint64_t word;
};

struct WideEntry {
  uint64_t key() const { return own_key; }
  int64_t position() const { return own_position; }
  auto operator<=>(const WideEntry&) const = default;

  uint64_t own_key;
  int64_t own_position;
};

// All NaNs are one largest key, and both zeros are one key.
template <typename T>
uint64_t key_of(T value) {
  constexpr uint64_t kTop = uint64_t{1} << (8 * sizeof(T) - 1);
  if constexpr (std::is_floating_point_v<T>) {
    constexpr uint64_t kAll = kTop | (kTop - 1);
    const uint64_t bits = Literal::of(value + 0).bits;
    return std::isnan(value) ? kAll : bits ^ (kTop | (kAll * (bits / kTop)));
  }
  return Literal::of(value).bits ^ (std::is_signed_v<T> ? kTop : 0);
}

// Returns whichever of the two holds the result. Each pass counts the digits for the next.
template <typename Entry>
std::span<Entry> radix_sort(std::span<Entry> entries, std::span<Entry> spare, int key_bits) {
  const int widest = std::clamp(static_cast<int>(std::bit_width(entries.size())) - 2,
                                kFewestDigitBits, kMostDigitBits);
  const auto bits =
      static_cast<int>(divide_up(key_bits, std::max<int64_t>(divide_up(key_bits, widest), 1)));
  const size_t mask = (size_t{1} << bits) - 1;
  std::array<size_t, size_t{1} << kMostDigitBits> counts;
  std::array<size_t, size_t{1} << kMostDigitBits> places;
  std::fill_n(counts.begin(), mask + 1, 0);
  for (const Entry entry : entries) ++counts[entry.key() & mask];
  for (int shift = 0; shift < key_bits; shift += bits) {
    std::exclusive_scan(counts.begin(), counts.begin() + mask + 1, places.begin(), size_t{0});
    std::fill_n(counts.begin(), mask + 1, 0);
    const bool is_last = shift + bits >= key_bits;
    for (const Entry entry : entries) {
      const uint64_t rest = entry.key() >> shift;
      spare[places[rest & mask]++] = entry;
      if (!is_last) ++counts[rest >> bits & mask];
    }
    std::swap(entries, spare);
  }
  return entries;
}

template <typename Entry>
void sort_keys(const SortCall& call, const auto& key_at, int key_bits, void* scratch,
               int64_t* positions) {
  std::span entries(static_cast<Entry*>(scratch), call.length);
  const std::span spare(entries.data() + call.length, call.length);
  for (int64_t k = 0; k < call.length; ++k) entries[k] = {key_at(k), k};
  if (call.length <= kMaxRankedLength) {
    for (const Entry entry : entries) {
      size_t rank = 0;
      for (const Entry other : entries) rank += other < entry ? 1 : 0;
      spare[rank] = entry;
    }
    entries = spare;
  } else if (call.count <= call.length / kMinLengthPerHeapEntry) {
    std::ranges::partial_sort(entries, entries.begin() + call.count);
  } else if (call.length < kMinRadixLength) {
    std::ranges::sort(entries);
  } else {
    entries = radix_sort(entries, spare, key_bits);
  }
  for (int64_t k = 0; k < call.count; ++k) positions[k] = entries[k].position();
}

// Integers often lie in a narrow range, so their keys count from the least.
template <typename T>
void sort_row(const SortCall& call, int64_t row, void* scratch) {
  using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;
  const Stored* elements = static_cast<const Stored*>(call.elements) + row * call.length;
  const auto key_in_row = [=](int64_t k) { return key_of(static_cast<T>(elements[k])); };
  uint64_t least = 0;
  uint64_t most = UINT64_MAX >> (64 - 8 * sizeof(T));
  if (std::is_integral_v<T>) {
    std::swap(least, most);
    for (int64_t k = 0; k < call.length; ++k) {
      least = std::min(least, key_in_row(k));
      most = std::max(most, key_in_row(k));
    }
  }
  const auto key_at = [=, largest = call.largest](int64_t k) {
    return largest ? most - key_in_row(k) : key_in_row(k) - least;
  };
  const auto bits = static_cast<int>(std::bit_width(most - least));
  int64_t* positions = call.positions + row * call.count;
  if (bits <= 32 && std::in_range<uint32_t>(call.length)) {
    sort_keys<NarrowEntry>(call, key_at, bits, scratch, positions);
  } else {
    sort_keys<WideEntry>(call, key_at, bits, scratch, positions);
  }
}

int task_count(int64_t rows, int64_t length, int threads) {
  return static_cast<int>(
      std::clamp<int64_t>(std::min(rows, rows * length / kMinElementsPerThread), 1, threads));
}

// It deals the rows to threads.
class SortRoutine final : public Routine {
 public:
  explicit SortRoutine(const Call& call) : def_(call) {}

  int64_t scratch_bytes(const RunContext& context) const override {
    const int64_t length = def_.length.evaluate(context.symbols);
    return task_count(def_.rows.evaluate(context.symbols), length, context.threads) * 2 * length *
           static_cast<int64_t>(sizeof(WideEntry));
  }

  void run(const Addresses& addresses, const RunContext& context) const override {
    const SortCall call{def_.dtype,
                        def_.rows.evaluate(context.symbols),
                        def_.length.evaluate(context.symbols),
                        def_.count.evaluate(context.symbols),
                        def_.largest,
                        addresses[0],
                        static_cast<int64_t*>(addresses[1])};
    const int tasks = task_count(call.rows, call.length, context.threads);
    parallel_for(tasks, [&](int task) {
      visit_dtype(call.dtype, [&]<typename T>(T) {
        for (int64_t row = call.rows * task / tasks; row < call.rows * (task + 1) / tasks; ++row)
          sort_row<T>(call, row, static_cast<WideEntry*>(context.scratch) + task * 2 * call.length);
      });
    });
  }

 private:
  SortDef def_;
};

}  // namespace

std::unique_ptr<Routine> make_sort(const RoutineSetup& setup) {
  return std::make_unique<SortRoutine>(setup.call());
}

}  // namespace weft::cpu
