#pragma once
#include <map>
#include <vector>

#include "codegen/cpu/llvm/lanes.h"
#include "codegen/cpu/schedule.h"

namespace weft {

/// The iterations that one part of a `Lanes` value covers, relative to the loop counters.
struct Part {
  int along = 0;                 ///< Its first step of the vector loop.
  int across = 0;                ///< Its step of the tile loop.
  llvm::Value* count = nullptr;  ///< How many of its lanes are in range; null if all are.
};

/// The point in the loop nest where code is being emitted.
struct Cursor {
  std::vector<llvm::Value*> counters;  ///< Null for a loop not yet entered.
  std::vector<Part> parts{Part{}};
  std::vector<Lanes> values;  ///< Of the instructions computed so far.
};

/// Turns index expressions into loads and stores: whole vectors where the stride is 1, a broadcast
/// where it is 0, a transposed square in a tile, shuffles where it is short, and lane by lane
/// otherwise. Lanes that are out of range never touch memory.
class Addressing {
 public:
  Addressing(FunctionWriter& writer, const Kernel& kernel, const CpuSchedule& schedule,
             const std::vector<Placement>& placements, const Cursor& cursor);

  llvm::Value* size(const Size& size);
  /// The kernel's `ranges`, as a list of numbers.
  llvm::Value* range_bound(size_t position);
  /// The value of an index in each lane.
  Lanes positions(const Index& index);
  /// Which lanes of each part are in range.
  Lanes in_range();

  Lanes scalar(const Instruction& instruction);
  Lanes load(const Instruction& access);
  void store(const Instruction& access, const Lanes& value);
  /// Prefetches what a contiguous or transposed access will touch at the lookahead.
  void prefetch(const Instruction& access, const Lookahead& ahead);
  /// How many steps of the vector loop bring a contiguous access to the start of a cache line.
  llvm::Value* steps_to_line(const Instruction& access);

 private:
  // One access, for one part.
  struct Place {
    llvm::Type* element;
    llvm::Value* buffer;
    const Index* index;
    std::optional<Size> stride;  // Between lanes, if even.
    Part part;
    bool is_streamed;
  };

  std::vector<Part> parts_for(const Index& index) const;
  Place place(const Instruction& access, const Part& part) const;
  bool is_transposed(const Instruction& access) const;
  llvm::Value* square_line(const Instruction& access, int line);

  llvm::Value* evaluate(const Index& index, const Part& part, bool all_lanes);
  llvm::Value* evaluate(const Atom& atom, const Part& part, bool all_lanes);
  llvm::Value* lane_address(const Place& place, int lane);
  llvm::Value* lane_addresses(const Place& place);
  llvm::Value* mask(const Part& part);
  std::optional<int> known_count(const Part& part) const;
  llvm::Value* pick_lanes(const Place& place, int count);
  llvm::Value* load_part(const Place& place);
  void store_part(const Place& place, llvm::Value* value);

  FunctionWriter& writer_;
  const CpuSchedule& schedule_;
  const std::vector<Placement>& placements_;
  const Cursor& cursor_;
  std::vector<llvm::Value*> buffers_;
  std::map<Polynomial, llvm::Value*> sizes_;
};

}  // namespace weft
