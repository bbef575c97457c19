// Each element becomes an unsigned key whose order is the one wanted. Short rows are then sorted by
// comparison, and long ones by radix, a byte at a time.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>

#include "ir/dtype.h"
#include "ir/routines/sort.h"
#include "runtime/device/routine.h"
#include "runtime/device/thread_pool.h"

namespace weft::cpu {
namespace {

// Below this, clearing and summing a radix pass's counts costs more than comparing.
constexpr int64_t kMinRadixLength = 128;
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

struct Entry {
  uint64_t key;
  int64_t position;
  auto operator<=>(const Entry&) const = default;
};

// All NaNs are one largest key, and both zeros are one key.
template <typename T>
uint64_t key_of(T value) {
  constexpr uint64_t kTop = uint64_t{1} << (8 * sizeof(T) - 1);
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return UINT64_MAX;
    const uint64_t bits = Literal::of(value + 0).bits;
    return (bits & kTop) != 0 ? ~bits & (kTop - 1) : bits | kTop;
  }
  return Literal::of(value).bits ^ (std::is_signed_v<T> ? kTop : 0);
}

// Returns whichever of the two holds the result.
std::span<Entry> radix_sort(std::span<Entry> entries, std::span<Entry> spare, int key_bytes) {
  for (int shift = 0; shift < 8 * key_bytes; shift += 8) {
    const auto digit = [&](const Entry& entry) { return entry.key >> shift & 0xFF; };
    std::array<size_t, 256> places{};
    for (const Entry& entry : entries) ++places[digit(entry)];
    if (places[digit(entries[0])] == entries.size()) continue;
    std::exclusive_scan(places.begin(), places.end(), places.begin(), size_t{0});
    for (const Entry& entry : entries) spare[places[digit(entry)]++] = entry;
    std::swap(entries, spare);
  }
  return entries;
}

void sort_row(const SortCall& call, int64_t row, Entry* scratch) {
  std::span entries(scratch, call.length);
  visit_dtype(call.dtype, [&]<typename T>(T) {
    using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;
    const Stored* elements = static_cast<const Stored*>(call.elements) + row * call.length;
    const uint64_t reversal = call.largest ? UINT64_MAX : 0;
    for (int64_t k = 0; k < call.length; ++k)
      entries[k] = {key_of(static_cast<T>(elements[k])) ^ reversal, k};
  });
  if (call.count <= call.length / kMinLengthPerHeapEntry) {
    std::ranges::partial_sort(entries, entries.begin() + call.count);
  } else if (call.length < kMinRadixLength) {
    std::ranges::sort(entries);
  } else {
    entries = radix_sort(entries, {scratch + call.length, entries.size()},
                         static_cast<int>(byte_width(call.dtype)));
  }
  for (int64_t k = 0; k < call.count; ++k)
    call.positions[row * call.count + k] = entries[k].position;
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
           static_cast<int64_t>(sizeof(Entry));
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
      for (int64_t row = call.rows * task / tasks; row < call.rows * (task + 1) / tasks; ++row) {
        sort_row(call, row, static_cast<Entry*>(context.scratch) + task * 2 * call.length);
      }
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
