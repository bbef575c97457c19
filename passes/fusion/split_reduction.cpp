#include "passes/fusion/split_reduction.h"

#include <algorithm>
#include <map>

namespace weft {
namespace {

// A few long rows are cut so that every core has work. Below this length one core is done in about
// the time that waking another takes.
constexpr int64_t kLongRow = int64_t{1} << 15;
constexpr int64_t kFewRows = 16;

// Reducing down columns strides through memory. Once the columns together outgrow the L2 cache they
// are cut into bands of a few lines, which the prefetchers can follow side by side.
constexpr int64_t kLargeColumnBlock = int64_t{1} << 18;
constexpr int64_t kBandHeight = 16;
constexpr int64_t kMaxPanelWidth = 64;
// Enough pieces to keep several threads busy, and few enough that folding them costs little.
constexpr int64_t kMinPieces = 8;
constexpr int64_t kMaxPieces = 256;

int longest_serial_loop(const Kernel& kernel) {
  const auto longest = std::ranges::max_element(
      kernel.loops, {}, [](const Loop& loop) { return loop.serial ? loop.extent.hint() : 0; });
  return static_cast<int>(longest - kernel.loops.begin());
}

// Whether some load goes down the columns of a large block, one line for each serial iteration.
bool reads_down_columns(const Kernel& kernel) {
  return std::ranges::any_of(kernel.body, [&](const Instruction& load) {
    if (load.op != Op::kLoad) return false;
    Size height = 1;
    Size narrowest = 0;
    for (int loop = 0; loop < kernel.loop_count(); ++loop) {
      const Size stride = load.index.stride_of(loop);
      if (!kernel.loops[loop].serial || stride.is(0)) continue;
      height = height * kernel.loops[loop].extent;
      if (narrowest.is(0) || stride.hint() < narrowest.hint()) narrowest = stride;
    }
    Size width = 1;
    for (int loop = 0; loop < kernel.loop_count(); ++loop) {
      const int64_t stride = load.index.stride_of(loop).hint();
      if (stride > 0 && stride < narrowest.hint()) width = width * kernel.loops[loop].extent;
    }
    // Many narrow blocks, such as panels, are each one run of memory and enough work for threads.
    if (width.hint() <= kMaxPanelWidth &&
        kernel.iteration_count().hint() >= kFewRows * (height * width).hint())
      return false;
    return !width.is(1) && height * width >= kLargeColumnBlock &&
           height >= kBandHeight * kMinPieces;
  });
}

bool is_reduction(const Instruction& instruction) {
  return kind_of(instruction.op) == OpKind::kReduce;
}

// Copies instructions of one step into a new one, renumbering their operands, loops and arguments.
class StepCopier {
 public:
  // `counters` gives each of the step's loops in terms of the new ones.
  StepCopier(const Step& step, std::vector<Loop> loops, std::vector<Index> counters)
      : from_(step), counters_(std::move(counters)) {
    kernel_.loops = std::move(loops);
  }

  void copy(int id) {
    Instruction instruction = std::get<Kernel>(from_.work).body[id];
    for (int& operand : instruction.operands) operand = moved_to_.at(operand);
    instruction.index = translate(instruction.index);
    if (instruction.op == Op::kScalar) {
      step_.scalars.push_back(from_.scalars[instruction.argument]);
      instruction.argument = static_cast<int>(step_.scalars.size()) - 1;
    } else if (kind_of(instruction.op) == OpKind::kMemory) {
      instruction.argument = add_pointer(from_.pointers[instruction.argument], instruction.dtype);
    }
    add_as(id, std::move(instruction));
  }

  Index translate(const Index& index) const {
    return index.substitute([&](const Atom& atom) {
      return atom.kind == Atom::Kind::kLoop ? counters_[atom.id]
                                            : Index::value(moved_to_.at(atom.id), atom.size);
    });
  }

  int add_pointer(const Pointer& pointer, ScalarType dtype) {
    step_.pointers.push_back(pointer);
    kernel_.buffers.push_back(dtype);
    return static_cast<int>(kernel_.buffers.size()) - 1;
  }

  // Adds an instruction that from now on stands for the original's `id`.
  void add_as(int id, Instruction instruction) {
    moved_to_[id] = kernel_.size();
    kernel_.body.push_back(std::move(instruction));
  }
  int last() const { return kernel_.size() - 1; }

  Step finish(std::optional<int> split_loop) && {
    kernel_.split_loop = split_loop;
    step_.work = std::move(kernel_);
    return std::move(step_);
  }

 private:
  const Step& from_;
  std::vector<Index> counters_;
  Kernel kernel_;
  Step step_;
  std::map<int, int> moved_to_;
};

// The buffer of partial results for each reduction. It holds one line of all rows for each piece.
struct Partials {
  std::map<int, int> buffers;
  Index row;
  Size row_count = 1;
  int pieces;

  Index place(const Index& row_place, int piece_loop) const {
    return Index::loop(piece_loop, pieces) * row_count + row_place;
  }
};

std::vector<Index> counters_of(const std::vector<Loop>& loops, int first_number) {
  std::vector<Index> counters;
  counters.reserve(loops.size());
  for (const Loop& loop : loops) counters.push_back(Index::loop(first_number++, loop.extent));
  return counters;
}

Step reduce_pieces(const Step& step, const std::vector<int>& roots, const Partials& partials) {
  const auto& kernel = std::get<Kernel>(step.work);
  std::vector<Loop> loops = kernel.loops;
  const int cut = longest_serial_loop(kernel);
  const std::optional<Size> even = divide_exactly(loops[cut].extent, partials.pieces);
  if (even) loops[cut].extent = *even;
  std::vector<Index> counters = counters_of(loops, 1);
  if (even) counters[cut] = Index::loop(0, partials.pieces) * *even + counters[cut];
  loops.insert(loops.begin(), Loop{partials.pieces});

  StepCopier copier(step, std::move(loops), std::move(counters));
  const std::vector<bool> needed = needed_for(kernel, roots, [](int) { return false; });
  for (int id = 0; id < kernel.size(); ++id) {
    if (!needed[id]) continue;
    copier.copy(id);
    if (!is_reduction(kernel.body[id])) continue;
    const ScalarType dtype = kernel.body[id].dtype;
    copier.add_as(id, {.op = Op::kStore,
                       .dtype = dtype,
                       .operands = {copier.last()},
                       .index = partials.place(copier.translate(partials.row), 0),
                       .argument = copier.add_pointer({partials.buffers.at(id), 0, true}, dtype)});
  }
  return std::move(copier).finish(even ? std::nullopt : std::optional(cut + 1));
}

Step combine_pieces(const Step& step, const std::vector<int>& roots, const Partials& partials) {
  const auto& kernel = std::get<Kernel>(step.work);
  std::vector<Loop> loops = kernel.loops;
  std::erase_if(loops, [](const Loop& loop) { return loop.serial; });
  const int piece_loop = static_cast<int>(loops.size());
  loops.push_back({partials.pieces, true});

  StepCopier copier(step, std::move(loops), counters_of(kernel.loops, 0));
  const std::vector<bool> needed =
      needed_for(kernel, roots, [&](int id) { return is_reduction(kernel.body[id]); });
  for (int id = 0; id < kernel.size(); ++id) {
    if (!needed[id]) continue;
    const Instruction& instruction = kernel.body[id];
    if (!is_reduction(instruction)) {
      copier.copy(id);
      continue;
    }
    const ScalarType dtype = instruction.dtype;
    copier.add_as(id, {.op = Op::kLoad,
                       .dtype = dtype,
                       .index = partials.place(partials.row, piece_loop),
                       .argument = copier.add_pointer({partials.buffers.at(id), 0, false}, dtype)});
    copier.add_as(id, {.op = instruction.op, .dtype = dtype, .operands = {copier.last()}});
  }
  return std::move(copier).finish(std::nullopt);
}

}  // namespace

bool can_split_reduction(const Kernel& kernel) {
  const std::vector<Placement> placements = place_instructions(kernel);
  for (int id = 0; id < kernel.size(); ++id) {
    const bool is_swept = (placements[id].loops & serial_loops(kernel)) != 0;
    if (placements[id].sweep > (is_swept ? 0 : 1)) return false;
  }
  return !kernel.is_ordered();
}

int choose_pieces(const Kernel& kernel) {
  if (!kernel.has_serial_loop()) return 1;
  Size rows = 1;
  Size length = 1;
  for (const Loop& loop : kernel.loops) {
    Size& count = loop.serial ? length : rows;
    count = count * loop.extent;
  }
  const bool in_bands = reads_down_columns(kernel);
  if (!in_bands && (length < kLongRow || rows >= kFewRows)) return 1;
  const int64_t wanted = std::clamp(
      length.hint() / (in_bands ? kBandHeight : kLongRow / kMinPieces), kMinPieces, kMaxPieces);
  // Equal pieces are plain loops, which can join a chain.
  const Size& cut = kernel.loops[longest_serial_loop(kernel)].extent;
  for (int64_t pieces = wanted; cut.is_constant() && 2 * pieces > wanted; --pieces) {
    if (cut.hint() % pieces == 0) return static_cast<int>(pieces);
  }
  return static_cast<int>(wanted);
}

void append_split_reduction(Program& program, const Step& step, int pieces) {
  const auto& kernel = std::get<Kernel>(step.work);
  Partials partials{.pieces = pieces};
  for (int loop = 0; loop < kernel.loop_count() && !kernel.loops[loop].serial; ++loop) {
    const Size& extent = kernel.loops[loop].extent;
    partials.row = partials.row * extent + Index::loop(loop, extent);
    partials.row_count = partials.row_count * extent;
  }

  const std::vector<Placement> placements = place_instructions(kernel);
  std::vector<int> during;
  std::vector<int> after;
  for (int id = 0; id < kernel.size(); ++id) {
    const Instruction& instruction = kernel.body[id];
    if (is_reduction(instruction)) {
      partials.buffers[id] = program.add_buffer({instruction.dtype, partials.row_count * pieces});
      during.push_back(id);
    } else if (instruction.writes()) {
      ((placements[id].loops & serial_loops(kernel)) != 0 ? during : after).push_back(id);
    }
  }
  program.steps.push_back(reduce_pieces(step, during, partials));
  program.steps.push_back(combine_pieces(step, after, partials));
}

}  // namespace weft
