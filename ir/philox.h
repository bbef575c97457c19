// Philox-4x32-10 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"), which defines the
// `random` op: the key is the seed, and the counter is the element's position and the draw's
// number.
#pragma once
#include <array>
#include <cstdint>

namespace weft::philox {

// The standard Philox-4x32-10.
inline constexpr int kRounds = 10;
inline constexpr std::array<uint32_t, 2> kMultipliers{0xD2511F53, 0xCD9E8D57};
inline constexpr std::array<uint32_t, 2> kKeySteps{0x9E3779B9, 0xBB67AE85};

/// The first two words of the block, with word 0 in the low half.
constexpr uint64_t bits(uint64_t seed, uint64_t draw, uint64_t position) {
  const auto low = [](uint64_t x) { return static_cast<uint32_t>(x); };
  const auto high = [](uint64_t x) { return static_cast<uint32_t>(x >> 32); };
  std::array counter{low(position), high(position), low(draw), high(draw)};
  std::array key{low(seed), high(seed)};
  for (int round = 0; round < kRounds; ++round) {
    const uint64_t first = uint64_t{kMultipliers[0]} * counter[0];
    const uint64_t second = uint64_t{kMultipliers[1]} * counter[2];
    counter = {high(second) ^ counter[1] ^ key[0], low(second), high(first) ^ counter[3] ^ key[1],
               low(first)};
    key = {key[0] + kKeySteps[0], key[1] + kKeySteps[1]};
  }
  return uint64_t{counter[1]} << 32 | counter[0];
}

}  // namespace weft::philox
