#include "passes/share_reduction.h"

#include <algorithm>
#include <map>

namespace weft {
namespace {

bool is_reduction(const Instruction& instruction) {
  return kind_of(instruction.op) == OpKind::kReduce;
}

// Copies instructions of one step into a new one, renumbering their operands, loops and arguments.
class StepCopier {
 public:
  StepCopier(const Step& step, std::vector<Loop> loops, int loop_shift)
      : from_(step), loop_shift_(loop_shift) {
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
      return atom.kind == Atom::Kind::kLoop ? Index::loop(atom.id + loop_shift_, atom.size)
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

  Step finish(std::optional<int> shared_loop) && {
    kernel_.shared_loop = shared_loop;
    step_.work = std::move(kernel_);
    return std::move(step_);
  }

 private:
  const Step& from_;
  int loop_shift_;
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

Step reduce_pieces(const Step& step, const std::vector<int>& roots, const Partials& partials) {
  const auto& kernel = std::get<Kernel>(step.work);
  std::vector<Loop> loops = kernel.loops;
  loops.insert(loops.begin(), Loop{partials.pieces});
  const auto longest = std::ranges::max_element(
      loops, {}, [](const Loop& loop) { return loop.serial ? loop.extent.hint() : 0; });
  const int shared_loop = static_cast<int>(longest - loops.begin());

  StepCopier copier(step, std::move(loops), 1);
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
  return std::move(copier).finish(shared_loop);
}

Step combine_pieces(const Step& step, const std::vector<int>& roots, const Partials& partials) {
  const auto& kernel = std::get<Kernel>(step.work);
  std::vector<Loop> loops = kernel.loops;
  std::erase_if(loops, [](const Loop& loop) { return loop.serial; });
  const int piece_loop = static_cast<int>(loops.size());
  loops.push_back({partials.pieces, true});

  StepCopier copier(step, std::move(loops), 0);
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

bool can_share_reduction(const Kernel& kernel) {
  const std::vector<Placement> placements = place_instructions(kernel);
  for (int id = 0; id < kernel.size(); ++id) {
    const bool is_swept = (placements[id].loops & serial_loops(kernel)) != 0;
    if (placements[id].sweep > (is_swept ? 0 : 1)) return false;
  }
  return !kernel.is_ordered();
}

void append_shared_reduction(Program& program, const Step& step, int pieces) {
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
