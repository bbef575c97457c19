#include "passes/program/find_bias.h"

#include <algorithm>

#include "passes/program/row_access.h"

namespace weft {
namespace {

std::optional<BiasStep> as_bias_step(const Program& program, const Step& product,
                                     const Step& next) {
  const std::optional<MatmulDef> matmul = product.matmul();
  const Kernel* kernel = next.kernel();
  if (!matmul || kernel == nullptr ||
      !std::ranges::equal(kernel->body, std::array{Op::kLoad, Op::kLoad, Op::kAdd, Op::kStore}, {},
                          &Instruction::op) ||
      !reads_in_place(next, product.pointers[2].buffer, element_count(matmul->batch) * matmul->m,
                      matmul->n)) {
    return std::nullopt;
  }
  const auto pointer = [&](const Instruction& access) { return next.pointers[access.argument]; };
  const bool is_first = pointer(kernel->body[0]).buffer == product.pointers[2].buffer;
  const Instruction& sums = kernel->body[is_first ? 0 : 1];
  const Instruction& bias = kernel->body[is_first ? 1 : 0];
  const Instruction& store = kernel->body[3];
  const auto shares_result = [&](const Pointer& read) {
    return program.buffers[read.buffer].allocation ==
           program.buffers[pointer(store).buffer].allocation;
  };
  const bool fits = pointer(sums).buffer == product.pointers[2].buffer &&
                    sums.index == store.index &&
                    bias.index == Index::loop(kernel->loop_count() - 1, matmul->n) &&
                    pointer(bias).offset.is(0) && pointer(store).offset.is(0) &&
                    !shares_result(product.pointers[0]) && !shares_result(product.pointers[1]) &&
                    !shares_result(pointer(bias));
  return fits ? std::optional(BiasStep{bias.argument, store.argument}) : std::nullopt;
}

}  // namespace

std::vector<std::optional<BiasStep>> find_bias_steps(const Program& program) {
  const std::vector<int> uses = count_uses(program);
  std::vector<std::optional<BiasStep>> found(program.steps.size());
  for (size_t k = 1; k < found.size(); ++k) {
    const Step& product = program.steps[k - 1];
    if (uses[product.pointers.back().buffer] == 2)
      found[k] = as_bias_step(program, product, program.steps[k]);
  }
  return found;
}

}  // namespace weft
