#include "tests/support/guard_pages.h"

#include <sys/mman.h>

#include <algorithm>

#include "runtime/device/cpu/memory.h"

namespace weft {
namespace {

class GuardPages final : public cpu::AllocationHooks {
 public:
  explicit GuardPages(bool at_end) : at_end_(at_end) {}

  std::optional<void*> allocate(int64_t bytes) override {
    auto* pages = static_cast<char*>(
        mmap(nullptr, room_for(bytes) + 2 * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    if (pages == MAP_FAILED ||
        mprotect(pages + kPage, room_for(bytes), PROT_READ | PROT_WRITE) != 0)
      return nullptr;
    std::fill_n(pages + kPage, room_for(bytes), kUntouched);
    return pages + kPage + lead_for(bytes);
  }

  bool deallocate(void* block, int64_t bytes) override {
    char* own = static_cast<char*>(block);
    char* first = own - lead_for(bytes);
    const auto is_untouched = [](char byte) { return byte == kUntouched; };
    if (!std::all_of(first, own, is_untouched) ||
        !std::all_of(own + bytes, first + room_for(bytes), is_untouched))
      std::abort();
    return munmap(first - kPage, room_for(bytes) + 2 * kPage) == 0;
  }

 private:
  static constexpr int64_t kPage = 4096;
  static constexpr char kUntouched = -1;  // As floats, NaN.
  // A result that is large enough to be streamed must be aligned, and so may stop short of the
  // page.
  static constexpr int64_t kMayBeStreamed = 1 << 20;

  static int64_t room_for(int64_t bytes) { return (bytes + kPage - 1) / kPage * kPage; }
  int64_t lead_for(int64_t bytes) const {
    const int64_t spare = at_end_ ? room_for(bytes) - bytes : 0;
    return bytes < kMayBeStreamed ? spare : spare / 64 * 64;
  }

  bool at_end_;
};

}  // namespace

void guard_buffers(std::string_view side) {
  cpu::set_allocation_hooks(new GuardPages(side == "end"));
}

}  // namespace weft
