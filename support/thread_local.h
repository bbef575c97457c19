#pragma once

namespace weft {

/// A thread-local variable, at an address that the compiler must keep. In a shared library, finding
/// that is a call, which GCC would repeat after each branch.
template <typename T>
T& looked_up(T& variable) {
  T* address = &variable;
  asm("" : "+r"(address));
  return *address;
}

}  // namespace weft
