// GGUF's quantised types. Each is a run of blocks with their own scales, which become the parts of
// a packed weight with no change to any value.
#pragma once
#include "frontend/io/elements.h"

namespace weft::io::gguf {

struct Block;

struct BlockType {
  uint32_t number;
  int64_t length, bytes;
  int bits;
  /// For each block; 0 if it has only its one scale.
  int64_t sub_scales;
  bool has_minimums;
  void (*decode)(const uint8_t* bytes, Block& block);
};

/// Null unless weft has that one.
const BlockType* find_block_type(uint32_t number);

/// The matrix at `offset`, whose rows are whole blocks.
Tensor read_blocks(InputFile& file, int64_t offset, const BlockType& type, int64_t rows,
                   int64_t columns);

}  // namespace weft::io::gguf
