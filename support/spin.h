#pragma once

namespace weft {

/// Tells the processor that the thread is waiting in a loop.
inline void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace weft
