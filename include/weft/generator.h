#pragma once
#include <cstdint>
#include <memory>

namespace weft::detail {
struct GeneratorImpl;
}

#pragma GCC visibility push(default)
namespace weft {

/// A handle to a stream of random numbers; its copies are the same stream. Numbers are drawn at the
/// call, whenever they are computed, and are not those that PyTorch gives for the same seed.
class Generator {
 public:
  explicit Generator(uint64_t seed = 0);

  /// Restarts the stream.
  void set_current_seed(uint64_t seed) const;
  uint64_t current_seed() const;
  /// Restarts it from the system's entropy, and returns the new seed.
  uint64_t seed() const;

  /// How many draws have been taken. With the seed, that is the whole state.
  uint64_t get_offset() const;
  void set_offset(uint64_t offset) const;

 private:
  friend struct detail::GeneratorImpl;
  std::shared_ptr<detail::GeneratorImpl> impl_;
};

/// The generator that ops use unless they are given one.
const Generator& default_generator();
inline void manual_seed(uint64_t seed) { default_generator().set_current_seed(seed); }

}  // namespace weft
#pragma GCC visibility pop
