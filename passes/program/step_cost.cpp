#include "passes/program/step_cost.h"
#include "ir/routines/sort.h"

#include <algorithm>
#include <map>

namespace weft {
namespace {

// The work of one step, and the most elements that it may touch through each pointer.
struct Reach {
  double flops = 0;
  std::vector<double> elements;
};

double value_of(const Size& size, std::span<const int64_t> symbols) {
  return static_cast<double>(size.evaluate(symbols));
}

Reach reach_of(const Kernel& kernel, std::span<const int64_t> symbols) {
  const auto runs = [&](LoopSet loops) {
    if (kernel.split_loop && (loops & loop_bit(*kernel.split_loop)) != 0) loops &= ~loop_bit(0);
    double count = 1;
    for (int loop = 0; loop < kernel.loop_count(); ++loop)
      count *= (loops & loop_bit(loop)) != 0 ? value_of(kernel.loops[loop].extent, symbols) : 1;
    return count;
  };
  Reach reach{.elements = std::vector<double>(kernel.buffers.size())};
  const std::vector<Placement> placements = place_instructions(kernel);
  for (int id = 0; id < kernel.size(); ++id) {
    const Instruction& instruction = kernel.body[id];
    const OpKind kind = kind_of(instruction.op);
    if (kind == OpKind::kMemory) {
      reach.elements[instruction.argument] += runs(placements[id].loops);
    } else if (isFloatingType(instruction.dtype) && does_arithmetic(instruction.op)) {
      reach.flops +=
          runs(placements[id].loops | (kind == OpKind::kReduce ? serial_loops(kernel) : 0));
    }
  }
  return reach;
}

Reach reach_of(const Step& step, std::span<const int64_t> symbols) {
  if (const Kernel* kernel = step.kernel()) return reach_of(*kernel, symbols);
  const Call& call = *step.call();
  Reach reach{.flops = routine_rules(call.op).flops(call, symbols)};
  for (const Call::Argument& operand : call.operands)
    reach.elements.push_back(value_of(element_count(operand.sizes), symbols));
  for (const Type& result : call.results)
    reach.elements.push_back(value_of(element_count(result.shape), symbols));
  return reach;
}

}  // namespace

Cost cost_of(const Program& program, std::span<const Step* const> steps,
             std::span<const int64_t> symbols) {
  Cost cost;
  std::map<std::pair<int, bool>, double> moved;  // By memory and direction.
  for (const Step* step : steps) {
    const Reach reach = reach_of(*step, symbols);
    cost.flops += reach.flops;
    for (const bool written : {false, true}) {
      for (size_t k = 0; k < step->pointers.size(); ++k) {
        const Pointer& pointer = step->pointers[k];
        const BufferDef& buffer = program.buffers[pointer.buffer];
        const int allocation = buffer.allocation.value_or(pointer.buffer);
        if (pointer.written != written || buffer.is_private ||
            (!written && moved.contains({allocation, true})))
          continue;
        double& bytes = moved[{allocation, written}];
        bytes = std::min(bytes + reach.elements[k] * static_cast<double>(byte_width(buffer.dtype)),
                         value_of(buffer.bytes(), symbols));
      }
    }
  }
  for (const auto& [memory, bytes] : moved) cost.bytes += bytes;
  return cost;
}

std::string step_name(const Step& step) {
  if (const Kernel* kernel = step.kernel()) return kernel_name(*kernel);
  const Op op = step.call()->op;
  if (is_sort(op)) return "sort";
  const std::optional<MatmulDef> matmul = step.matmul();
  return matmul && matmul->patches ? "conv" : to_string(op);
}

}  // namespace weft
