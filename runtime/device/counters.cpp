#include "runtime/device/counters.h"

#include "weft/runtime.h"

namespace weft {

Counters& counters() {
  static constinit Counters all;
  return all;
}

Stats stats() {
  const Counters& all = counters();
  return {all.kernels_launched, all.kernels_compiled, all.kernels_optimized, all.plans_built,
          all.disk_cache_hits,  all.bytes_in_use,     all.peak_bytes,        all.kept_bytes};
}

void reset_stats() {
  Counters& all = counters();
  all.kernels_launched = 0;
  all.kernels_compiled = 0;
  all.kernels_optimized = 0;
  all.plans_built = 0;
  all.disk_cache_hits = 0;
  all.peak_bytes = all.bytes_in_use.load();
}

}  // namespace weft
