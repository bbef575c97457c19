#pragma once
#include <atomic>
#include <optional>

#include "weft/generator.h"

namespace weft {

/// The key of one op's random numbers; see ir/philox.h.
struct Draw {
  uint64_t seed;
  uint64_t number;
};

struct detail::GeneratorImpl {
  /// Takes the next draw of the generator, or of the default one.
  static Draw next(const std::optional<Generator>& generator);

  std::atomic<uint64_t> seed{0};
  std::atomic<uint64_t> draws_taken{0};
};

}  // namespace weft
