#pragma once
#include <cstdint>

namespace weft {

/// For a scope, rounds to nearest, keeps subnormals and traps nothing, whatever the host has set.
/// Otherwise a result would depend on which thread computed it, and when.
class StandardFloatMode {
 public:
  StandardFloatMode() { set(kStandard); }
  ~StandardFloatMode() { set(hosts_); }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;

 private:
  // fesetenv would take ten times as long, for the x87 unit's sake.
#ifdef __x86_64__
  static constexpr uint64_t kStandard = 0x1F80;
  static uint64_t get() { return __builtin_ia32_stmxcsr(); }
  static void set(uint64_t mode) {
    constexpr uint64_t kRaisedFlags = 0x3F;
    if (((get() ^ mode) & ~kRaisedFlags) != 0) __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode));
  }
#else
  static constexpr uint64_t kStandard = 0;
  static uint64_t get() {
    uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void set(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#endif

  uint64_t hosts_ = get();
};

}  // namespace weft
