// The routine that ir/routines/fft.cpp describes, on KISS FFT. That library's code is scalar and
// rounds its twiddle factors to the type of the data, so it always works in float64 here.
#include <cassert>
#include <kissfft.hh>

#include "runtime/device/routine.h"
#include "runtime/device/thread_pool.h"

namespace weft::cpu {
namespace {

using Number = std::complex<double>;

// About ten microseconds of work, which is worth a worker's while.
constexpr int64_t kNumbersPerTask = 2048;

// A plan has memory that it writes to, so threads cannot share one.
const kissfft<double>& plan_for(int64_t length) {
  static thread_local std::optional<kissfft<double>> plan;
  static thread_local int64_t planned = 0;
  if (!plan || planned != length) plan.emplace(planned = length, false);
  return *plan;
}

struct Rows {
  Rows(const Call& call, const RunContext& context) {
    const Dims sizes = bound(call.operands[0].sizes, context.symbols);
    length = sizes[sizes.size() - 2];
    count = length == 0 ? 0 : product(sizes) / (2 * length);
    tasks = std::min({int64_t{context.threads}, count, divide_up(count * length, kNumbersPerTask)});
  }

  int64_t length, count, tasks;
};

class Fft final : public Routine {
 public:
  explicit Fft(const RoutineSetup& setup) : call_(setup.call()) {}

  int64_t scratch_bytes(const RunContext& context) const override {
    const Rows rows(call_, context);
    return rows.tasks * 2 * rows.length * static_cast<int64_t>(sizeof(Number));
  }

  void run(const Addresses& addresses, const RunContext& context) const override {
    const Rows rows(call_, context);
    parallel_for(static_cast<int>(rows.tasks), [&](int task) {
      Number* room = static_cast<Number*>(context.scratch) + 2 * rows.length * task;
      const int64_t end = rows.count * (task + 1) / rows.tasks;
      for (int64_t row = rows.count * task / rows.tasks; row < end; ++row) {
        call_.operands[0].dtype == kFloat64 ? transform<double>(addresses, row, rows.length, room)
                                            : transform<float>(addresses, row, rows.length, room);
      }
    });
  }

 private:
  template <typename T>
  static void transform(const Addresses& addresses, int64_t row, int64_t length, Number* room) {
    const auto at = [&](size_t k) {
      return static_cast<std::complex<T>*>(addresses[k]) + row * length;
    };
    std::copy_n(at(0), length, room);
    plan_for(length).transform(room, room + length);
    std::transform(room + length, room + 2 * length, at(1),
                   [](Number z) { return std::complex<T>(z); });
  }

  const Call& call_;
};

}  // namespace

std::unique_ptr<Routine> make_fft(const RoutineSetup& setup) {
  return std::make_unique<Fft>(setup);
}

}  // namespace weft::cpu
