// The merge sort that ir/routines/sort.h describes. Its one function is a pass.
#include "ir/routines/sort.h"

#include <array>
#include <utility>

#include "runtime/device/cuda/module.h"
#include "runtime/device/routine.h"

namespace weft::cuda {
namespace {

class SortRoutine final : public Routine {
 public:
  explicit SortRoutine(const RoutineSetup& setup) : def_(setup.call()), pass_(*setup.function(0)) {}

  int64_t scratch_bytes(const RunContext& context) const override {
    return 2 * element_count(context) * kSortEntryBytes;
  }

  // The passes take turns between the two halves of the scratch memory.
  void run(const Addresses& addresses, const RunContext& context) const override {
    const int64_t total = element_count(context);
    const int64_t length = def_.length.evaluate(context.symbols);
    std::array halves{word(context.scratch), word(context.scratch) + total * kSortEntryBytes};
    uint64_t source = word(addresses[0]);
    for (int64_t run = 0, merged = kFirstRun; run < length;
         run = std::exchange(merged, 2 * merged)) {
      Arguments arguments{source, merged < length ? halves[0] : word(addresses[1])};
      for (const int64_t number :
           {total, length, run, def_.count.evaluate(context.symbols), int64_t{def_.largest}})
        arguments.push_back(number);
      launch(pass_, divide_up(total, kSortThreads), kSortThreads, arguments, context.stream);
      source = halves[0];
      std::swap(halves[0], halves[1]);
    }
  }

 private:
  int64_t element_count(const RunContext& context) const {
    return def_.rows.evaluate(context.symbols) * def_.length.evaluate(context.symbols);
  }

  SortDef def_;
  const Function& pass_;
};

}  // namespace

std::unique_ptr<Routine> make_sort(const RoutineSetup& setup) {
  return std::make_unique<SortRoutine>(setup);
}

}  // namespace weft::cuda
