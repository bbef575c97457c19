#pragma once
#include <absl/base/config.h>

#include <cstddef>
#include <new>
#include <utility>

#include "support/thread_local.h"

namespace weft {

/// Memory for objects of one type, from a list that each thread keeps. Recording an op makes and
/// frees three objects, and `malloc` would take as long as everything else together. Any thread may
/// give back what another took.
template <typename T>
class BlockCache {
 public:
  static void* take() {
    List& own = looked_up(list);
    if (own.first == nullptr) return ::operator new(sizeof(T));
    ++own.room;
    return pop(own);
  }

  static void give(void* block) noexcept {
    List& own = looked_up(list);
    if (own.room == 0) [[unlikely]] {
      ::operator delete(block);
      if (!std::exchange(own.is_open, true)) open();
      return;
    }
    --own.room;
    *static_cast<void**>(block) = std::exchange(own.first, block);
  }

 private:
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  static constexpr int kCapacity = 0;  // Reuse would hide a use after free.
#else
  static constexpr int kCapacity = 4096;  // More than a training step has nodes.
#endif

  struct List {
    void* first;
    int room;
    bool is_open;
  };

  static void* pop(List& own) { return std::exchange(own.first, *static_cast<void**>(own.first)); }

  // The list has no destructor, so objects that outlive the thread's clean-up find it merely full.
  [[gnu::noinline]] static void open() noexcept {
    struct Closer {
      ~Closer() {
        while (list.first != nullptr) ::operator delete(pop(list));
        list.room = 0;
      }
    };
    static thread_local const Closer closer;
    list.room = kCapacity;
  }

  // Being hidden lets a function find all such variables with one look-up.
  [[gnu::visibility("hidden")]] static constinit inline thread_local List list{};
};

/// For `std::allocate_shared`.
template <typename T>
struct BlockAllocator {
  using value_type = T;

  BlockAllocator() = default;
  template <typename Other>
  BlockAllocator(const BlockAllocator<Other>& /*other*/) {}
  T* allocate(size_t /*one*/) { return static_cast<T*>(BlockCache<T>::take()); }
  void deallocate(T* block, size_t /*one*/) { BlockCache<T>::give(block); }
  bool operator==(const BlockAllocator&) const = default;
};

}  // namespace weft
