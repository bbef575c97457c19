#include "codegen/cuda/sort_source.h"

#include "codegen/cuda/expressions.h"
#include "support/check.h"

namespace weft::cuda {
namespace {

// As on the CPU, all NaNs are one largest key, and both zeros are one key.
constexpr const char* kEntries = R"(
struct alignas(16) Entry {
  u64 key;
  i64 position;
  DEVICE bool operator<(Entry other) const {
    return key < other.key || (key == other.key && position < other.position);
  }
};

constexpr u64 kTop = 1ULL << 63;
template <class T> DEVICE u64 key_of(T x) { return u64(i64(x)) ^ kTop; }
DEVICE u64 key_of(f64 x) {
  const u64 bits = bits_of(x == 0 ? 0.0 : x);
  return x != x ? ~0ULL : (bits & kTop) != 0 ? ~bits : bits | kTop;
}
DEVICE u64 key_of(f32 x) { return key_of(f64(x)); }
)";

constexpr const char* kPass =
    R"((void* source, void* target, i64 total, i64 length, i64 run, i64 count, i64 largest) {
  const i64 place = i64(blockIdx.x) * kThreads + threadIdx.x;
  if (place >= total) return;
  const i64 row = place / length, own = place % length, merged = run == 0 ? kFirstRun : 2 * run;
  const auto entry = [&](i64 k) {
    if (run != 0) return ((Entry*)source)[row * length + k];
    return Entry{key_of(Element(((Stored*)source)[row * length + k])) ^ -u64(largest), k};
  };
  const Entry mine = entry(own);
  const i64 start = own / merged * merged;
  i64 rank = start;
  if (run == 0) {
    for (i64 k = start; k < at_most(start + merged, length); ++k) rank += entry(k) < mine;
  } else {
    const i64 other = at_most(own < start + run ? start + run : start, length);
    i64 low = other, high = at_most(other + run, length);
    while (low < high) {
      const i64 middle = (low + high) / 2;
      if (entry(middle) < mine) low = middle + 1; else high = middle;
    }
    rank += own % run + low - other;
  }
  if (merged < length) {
    ((Entry*)target)[row * length + rank] = mine;
  } else if (rank < count) {
    ((i64*)target)[row * count + rank] = mine.position;
  }
}
)";

}  // namespace

std::string sort_source(ScalarType dtype, std::string_view name) {
  return fmt::format(
      "// sort\nusing Element = {};\nusing Stored = {};\nconstexpr i64 kFirstRun = {};\n"
      "constexpr int kThreads = {};\n{}\nextern \"C\" __global__ void __launch_bounds__(kThreads) "
      "{}{}",
      ir_name(dtype), memory_type(dtype), kFirstRun, kSortThreads, kEntries, name, kPass);
}

}  // namespace weft::cuda
