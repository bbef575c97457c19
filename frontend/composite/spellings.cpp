#include "weft/spellings.h"

#include "ir/dtype.h"
#include "ir/layout.h"
#include "runtime/device/thread_pool.h"
#include "support/check.h"
#include "weft/runtime.h"

namespace weft {

void parallel_for(int64_t begin, int64_t end, int64_t grain_size,
                  const std::function<void(int64_t, int64_t)>& work) {
  if (begin >= end) return;
  const int64_t each = std::max(grain_size, divide_up(end - begin, get_num_threads()));
  parallel_for(static_cast<int>(divide_up(end - begin, each)), [&](int task) {
    const int64_t first = begin + task * each;
    work(first, first + std::min(each, end - first));
  });
}

Tensor& detail::write_out(const char* op, const Tensor& out, const Tensor& result) {
  WEFT_CHECK(!result.requires_grad(), "{}: out= cannot be used where a gradient is needed", op);
  WEFT_CHECK(can_cast(result.scalar_type(), out.scalar_type()),
             "{}: a result of {} does not fit in an out of {}", op, result.scalar_type(),
             out.scalar_type());
  return out.resize_as_(result).copy_(result);
}

}  // namespace weft
