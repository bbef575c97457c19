// The routine that ir/routines/fft.cpp describes, on cuFFT.
#include "runtime/device/cuda/cufft.h"
#include "runtime/device/cuda/streams.h"
#include "runtime/device/routine.h"
#include "support/lru_cache.h"
#include "support/os/cuda_libraries.h"

namespace weft::cuda {
namespace {

// Each holds tables in the device's memory.
constexpr size_t kMaxPlans = 64;

struct Cufft {
  WEFT_CUFFT_FUNCTIONS(WEFT_DECLARE_FUNCTION)
};

const Cufft& api() {
  static const Cufft functions = [] {
    const SharedLibrary library({"libcufft.so.12", "libcufft.so.11"}, kInstallCuda,
                                cuda_library_folders());
    Cufft api;
    WEFT_CUFFT_FUNCTIONS(WEFT_BIND_FUNCTION)
    return api;
  }();
  return functions;
}

void check_cufft(int status) { WEFT_CHECK(status == 0, "cuFFT failed with the status {}", status); }

struct Plan {
  explicit Plan(int index) : index(index) { check_cufft(api().create(&handle)); }
  ~Plan() {
    release_when_idle(
        index, [](Handle own) { return api().destroy(*static_cast<int*>(own)); }, &handle);
  }
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  int index, handle = 0;
  size_t workspace_bytes = 0;
};

class Fft final : public Routine {
 public:
  explicit Fft(const RoutineSetup& setup)
      : call_(setup.call()),
        index_(setup.device.index()),
        is_double_(call_.operands[0].dtype == kFloat64) {}

  // A graph might outlive the plan.
  bool can_be_replayed() const override { return false; }

  int64_t scratch_bytes(const RunContext& context) const override {
    const Turn turn(index_);
    const Plan* plan = plan_for(context);
    return plan != nullptr ? static_cast<int64_t>(plan->workspace_bytes) : 0;
  }

  void run(const Addresses& addresses, const RunContext& context) const override {
    const Plan* plan = plan_for(context);
    if (plan == nullptr) return;
    if (plan->workspace_bytes > 0) check_cufft(api().set_workspace(plan->handle, context.scratch));
    check_cufft(api().set_stream(plan->handle, context.stream));
    check_cufft((is_double_ ? api().run_doubles : api().run_floats)(plan->handle, addresses[0],
                                                                    addresses[1], kFftForward));
  }

 private:
  // Null if there is nothing to do. The device's `Turn` guards its plans.
  const Plan* plan_for(const RunContext& context) const {
    using Plans = LruCache<std::string, std::unique_ptr<Plan>>;
    static auto& all = *new std::array<std::optional<Plans>, kMaxDevices>;
    const Dims sizes = bound(call_.operands[0].sizes, context.symbols);
    if (product(sizes) == 0) return nullptr;
    int64_t length = sizes[sizes.size() - 2];
    const int64_t rows = product(sizes) / (2 * length);
    std::optional<Plans>& plans = all.at(index_);
    std::unique_ptr<Plan>& plan =
        (plans ? *plans
               : plans.emplace(kMaxPlans))[fmt::format("{} {} {}", is_double_, length, rows)];
    if (plan) return plan.get();
    auto made = std::make_unique<Plan>(index_);
    check_cufft(api().set_allocates(made->handle, 0));
    check_cufft(api().make_plan(made->handle, 1, &length, nullptr, 1, length, nullptr, 1, length,
                                is_double_ ? kFftOfDoubles : kFftOfFloats, rows,
                                &made->workspace_bytes));
    plan = std::move(made);
    return plan.get();
  }

  const Call& call_;
  int index_;
  bool is_double_;
};

}  // namespace

std::unique_ptr<Routine> make_fft(const RoutineSetup& setup) {
  return std::make_unique<Fft>(setup);
}

}  // namespace weft::cuda
