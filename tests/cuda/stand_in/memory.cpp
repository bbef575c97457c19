// Addresses are never reused, and a gap follows each allocation.
#include <sys/mman.h>

#include <array>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "tests/cuda/stand_in/device.h"

namespace stand_in {
namespace {

constexpr size_t kAddressSpace = size_t{256} << 30;
constexpr size_t kAlignment = 256;
constexpr size_t kPage = size_t{64} << 10;

struct Allocation {
  int device;
  size_t bytes;
};

struct Memory {
  char* base = static_cast<char*>(
      mmap(nullptr, kAddressSpace, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  size_t used = kAlignment;
  std::array<size_t, kDeviceCount> live_bytes{};
  std::map<const char*, Allocation, std::greater<>> allocations;
  std::vector<std::pair<char*, size_t>> fresh;
};

Memory& memory() {
  static Memory& only = *new Memory;
  return only;
}

size_t round_up(size_t count, size_t step) { return (count + step - 1) / step * step; }

}  // namespace

size_t live_bytes(int device) { return memory().live_bytes.at(device); }

// Fresh memory holds NaNs and -1s.
void* allocate(int device, size_t bytes) {
  Memory& all = memory();
  if (bytes > kDeviceBytes - all.live_bytes.at(device)) return nullptr;
  char* block = all.base + all.used;
  all.used += round_up(bytes, kAlignment) + kAlignment;
  all.live_bytes.at(device) += bytes;
  all.allocations[block] = {device, bytes};
  all.fresh.emplace_back(block, bytes);
  return block;
}

bool release(void* block) {
  Memory& all = memory();
  const auto found = all.allocations.find(static_cast<char*>(block));
  if (found == all.allocations.end()) return false;
  const auto [device, bytes] = found->second;
  const size_t offset = found->first - all.base;
  const size_t first = round_up(offset, kPage);
  const size_t end = (offset + bytes) / kPage * kPage;
  if (first < end) madvise(all.base + first, end - first, MADV_DONTNEED);
  all.live_bytes.at(device) -= bytes;
  all.allocations.erase(found);
  return true;
}

bool is_device_address(const void* address) {
  return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(memory().base) <
         kAddressSpace;
}

bool is_allocated(int device, const void* address, size_t bytes) {
  const auto* first = static_cast<const char*>(address);
  const auto found = memory().allocations.lower_bound(first);
  return found != memory().allocations.end() && (device == -1 || found->second.device == device) &&
         first + bytes <= found->first + found->second.bytes;
}

void set_accessible(bool accessible) {
  mprotect(memory().base, round_up(memory().used, kPage),
           accessible ? PROT_READ | PROT_WRITE : PROT_NONE);
  if (!accessible) return;
  for (const auto& [block, bytes] : std::exchange(memory().fresh, {}))
    std::memset(block, 0xFF, bytes);
}

}  // namespace stand_in
