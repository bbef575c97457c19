#include "passes/step_cost.h"

#include <algorithm>
#include <cmath>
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
    if (kernel.shared_loop && (loops & loop_bit(*kernel.shared_loop)) != 0) loops &= ~loop_bit(0);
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
  if (const auto* kernel = std::get_if<Kernel>(&step.work)) return reach_of(*kernel, symbols);
  const auto* matmul = std::get_if<MatmulDef>(&step.work);
  if (matmul == nullptr) return {0, {INFINITY, INFINITY}};
  const double batch = value_of(element_count(matmul->batch), symbols);
  const double m = value_of(matmul->m, symbols);
  const double n = value_of(matmul->n, symbols);
  const double k = value_of(matmul->k, symbols);
  return {2 * batch * m * n * k, {batch * m * k, batch * k * n, batch * m * n}};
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
        const int home = buffer.home.value_or(pointer.buffer);
        if (pointer.written != written || buffer.is_private ||
            (!written && moved.contains({home, true})))
          continue;
        double& bytes = moved[{home, written}];
        bytes = std::min(bytes + reach.elements[k] * static_cast<double>(byte_width(buffer.dtype)),
                         value_of(buffer.bytes(), symbols));
      }
    }
  }
  for (const auto& [memory, bytes] : moved) cost.bytes += bytes;
  return cost;
}

std::string step_name(const Step& step) {
  if (const auto* kernel = std::get_if<Kernel>(&step.work)) return kernel_name(*kernel);
  if (const auto* matmul = std::get_if<MatmulDef>(&step.work))
    return matmul->patches ? "conv" : "matmul";
  return "sort";
}

}  // namespace weft
