#include "frontend/io/gguf/blocks.h"

#include <algorithm>

#include "frontend/tensor/packed_weight.h"
#include "ir/graph/dequantize.h"
#include "runtime/device/thread_pool.h"

namespace weft::io::gguf {

/// What any block holds. The scale and the minimum are the bits of float16s.
struct Block {
  uint16_t scale, minimum;
  std::array<uint8_t, 16> sub_scales, sub_minimums;
  std::array<uint8_t, 256> codes;
};

namespace {

template <typename T>
T at(const uint8_t* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// `count` bytes have as many codes in their low halves, and the next ones in their high halves.
void split_bytes(const uint8_t* __restrict bytes, int count, uint8_t* __restrict codes) {
  for (int k = 0; k < count; ++k) {
    codes[k] = bytes[k] & 15;
    codes[count + k] = bytes[k] >> 4;
  }
}

void decode_q8_0(const uint8_t* bytes, Block& block) {
  block.scale = at<uint16_t>(bytes);
  std::memcpy(block.codes.data(), bytes + 2, 32);
}

void decode_q4_0(const uint8_t* bytes, Block& block) {
  block.scale = at<uint16_t>(bytes);
  split_bytes(bytes + 2, 16, block.codes.data());
  for (int k = 0; k < 32; ++k) block.codes[k] -= 8;
}

void decode_q5_0(const uint8_t* bytes, Block& block) {
  block.scale = at<uint16_t>(bytes);
  const auto fifth_bits = at<uint32_t>(bytes + 2);
  split_bytes(bytes + 6, 16, block.codes.data());
  for (int k = 0; k < 32; ++k) block.codes[k] += (fifth_bits >> k & 1) * 16 - 16;
}

// Twelve bytes hold eight scales and eight minimums of 6 bits. The last four of each have their top
// bits in the bytes of the first four.
void decode_runs(const uint8_t* bytes, const uint8_t* codes, Block& block) {
  block.scale = at<uint16_t>(bytes);
  block.minimum = at<uint16_t>(bytes + 2);
  for (int64_t k = 0; k < 4; ++k) {
    const uint8_t scale = bytes[4 + k];
    const uint8_t minimum = bytes[8 + k];
    const uint8_t both = bytes[12 + k];
    block.sub_scales[k] = scale & 63;
    block.sub_minimums[k] = minimum & 63;
    block.sub_scales[4 + k] = scale >> 6 << 4 | (both & 15);
    block.sub_minimums[4 + k] = minimum >> 6 << 4 | both >> 4;
    split_bytes(codes + 32 * k, 32, &block.codes[64 * k]);
  }
}

void decode_q4_k(const uint8_t* bytes, Block& block) { decode_runs(bytes, bytes + 16, block); }

void decode_q5_k(const uint8_t* bytes, Block& block) {
  decode_runs(bytes, bytes + 48, block);
  for (int run = 0; run < 8; ++run) {
    for (int k = 0; k < 32; ++k) block.codes[32 * run + k] += (bytes[16 + k] >> run & 1) * 16;
  }
}

void decode_q6_k(const uint8_t* bytes, Block& block) {
  for (int64_t half = 0; half < 2; ++half)
    split_bytes(bytes + 64 * half, 64, &block.codes[128 * half]);
  for (int64_t run = 0; run < 8; ++run) {
    const uint8_t* tops = bytes + 128 + run / 4 * 32;
    for (int k = 0; k < 32; ++k)
      block.codes[32 * run + k] += (tops[k] >> run % 4 * 2 & 3) * 16 - 32;
  }
  std::memcpy(block.sub_scales.data(), bytes + 192, 16);
  block.scale = at<uint16_t>(bytes + 208);
}

constexpr auto kTypes = std::to_array<BlockType>({{2, 32, 18, 4, 0, false, decode_q4_0},
                                                  {6, 32, 22, 5, 0, false, decode_q5_0},
                                                  {8, 32, 34, 8, 0, false, decode_q8_0},
                                                  {12, 256, 144, 4, 8, true, decode_q4_k},
                                                  {13, 256, 176, 5, 8, true, decode_q5_k},
                                                  {14, 256, 210, 6, 16, false, decode_q6_k}});

// A word with `bits` bits, from bit `first`, of each of some codes. Eight are taken at a time.
template <int bits, int first>
uint32_t word_of(const uint8_t* codes) {
  const auto every_other = [](uint64_t x) {
    x = x >> first & ((uint64_t{1} << bits) - 1) * 0x0001'0001'0001'0001;
    x = (x | x >> (16 - bits)) & 0x0000'FFFF'0000'FFFF;
    return static_cast<uint32_t>(x | x >> (32 - 2 * bits));
  };
  uint32_t word = 0;
  for (int shift = 0; shift < kHalfBits; shift += 4 * bits, codes += 8) {
    const auto eight = at<uint64_t>(codes);
    word |= (every_other(eight) | every_other(eight >> 8) << kHalfBits) << shift;
  }
  return word;
}

// Gives `put` each part's dtype, how many entries a block adds to it, and a function that makes
// them.
void for_each_part(const BlockType& type, const Block& block, const auto& put) {
  const uint8_t* codes = block.codes.data();
  const int64_t length = type.length;
  if (type.bits == 8) put(kInt8, length, [&](int64_t k) { return codes[k]; });
  if (type.bits < 8)
    put(kInt32, length / 8, [&](int64_t k) { return word_of<4, 0>(codes + 8 * k); });
  if (type.bits == 5)
    put(kInt32, length / 32, [&](int64_t k) { return word_of<1, 4>(codes + 32 * k); });
  if (type.bits == 6)
    put(kInt32, length / 16, [&](int64_t k) { return word_of<2, 4>(codes + 16 * k); });
  put(kFloat16, 1, [&](int64_t) { return block.scale; });
  if (type.sub_scales > 0)
    put(kInt8, type.sub_scales, [&](int64_t k) { return block.sub_scales[k]; });
  if (!type.has_minimums) return;
  put(kFloat16, 1, [&](int64_t) { return block.minimum; });
  put(kInt8, type.sub_scales, [&](int64_t k) { return block.sub_minimums[k]; });
}

}  // namespace

const BlockType* find_block_type(uint32_t number) {
  const auto* found = std::ranges::find(kTypes, number, &BlockType::number);
  return found == kTypes.end() ? nullptr : found;
}

// Blocks of zero bytes stand for the rows that the last band lacks. Their scales are 0.
Tensor read_blocks(InputFile& file, int64_t offset, const BlockType& type, int64_t rows,
                   int64_t columns) {
  const int64_t bands = divide_up(rows, kBandRows);
  const int64_t blocks = columns / type.length;
  const int64_t row_bytes = blocks * type.bytes;
  file.claim(bands * kBandRows * row_bytes);
  PackedWeight weight{rows, columns};
  std::vector<void*> memory;
  for_each_part(type, {}, [&](ScalarType dtype, int64_t count, const auto& /*entry*/) {
    weight.parts.push_back(filled_tensor(dtype, {bands, blocks * count, kBandRows}, false,
                                         [&](void* data, int64_t) { memory.push_back(data); }));
  });
  parallel_for(static_cast<int>(bands), [&](int band) {
    std::vector<uint8_t> bytes(kBandRows * row_bytes);
    file.read(offset + band * kBandRows * row_bytes, bytes.data(),
              std::min(kBandRows, rows - band * kBandRows) * row_bytes);
    Block block{};
    for (int64_t number = 0; number < blocks; ++number) {
      for (int64_t row = 0; row < kBandRows; ++row) {
        type.decode(&bytes[row * row_bytes + number * type.bytes], block);
        auto part = memory.begin();
        for_each_part(type, block, [&](ScalarType /*dtype*/, int64_t count, const auto& entry) {
          auto* entries = static_cast<decltype(entry(0))*>(*part++) +
                          (band * blocks + number) * count * kBandRows + row;
          for (int64_t k = 0; k < count; ++k) entries[k * kBandRows] = entry(k);
        });
      }
    }
  });
  return make_packed(std::move(weight), kFloat32);
}

}  // namespace weft::io::gguf
