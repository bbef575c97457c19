#include <algorithm>

#include "ir/kernel/kernel.h"
#include "ir/text/graph_text.h"
#include "ir/text/text_reader.h"
#include "support/check.h"

namespace weft {
namespace {

std::string arguments_text(const Instruction& instruction) {
  switch (instruction.op) {
    case Op::kConstant: return literal_text(instruction.literal, instruction.dtype);
    case Op::kScalar: return fmt::format("a{}", instruction.argument);
    case Op::kIota: return fmt::format("[{}]", instruction.index);
    case Op::kLoad: return fmt::format("b{}[{}]", instruction.argument, instruction.index);
    default: break;
  }
  std::string operands = names_text(instruction.operands);
  if (!instruction.writes()) return operands;
  if (instruction.op == Op::kAccumulate) operands += ", " + to_string(instruction.combiner);
  return fmt::format("b{}[{}], {}", instruction.argument, instruction.index, operands);
}

Instruction parse_instruction(TextReader& reader, const Shape& extents) {
  Instruction instruction{.op = reader.op(), .dtype = reader.dtype()};
  const bool is_access = kind_of(instruction.op) == OpKind::kMemory;
  if (instruction.op == Op::kConstant) instruction.literal = reader.literal(instruction.dtype);
  if (instruction.op == Op::kScalar) instruction.argument = reader.numbered('a');
  if (is_access) instruction.argument = reader.numbered('b');
  if (is_access || instruction.op == Op::kIota) {
    reader.expect("[");
    instruction.index = reader.index(extents);
    reader.expect("]");
  }
  for (int k = 0; k < op_def(instruction.op).arity; ++k) {
    if (k > 0 || is_access) reader.expect(",");
    instruction.operands.push_back(reader.numbered('%'));
  }
  if (instruction.op == Op::kAccumulate) {
    reader.expect(",");
    instruction.combiner = reader.op();
  }
  return instruction;
}

}  // namespace

std::string to_string(const Kernel& kernel) {
  int buffer = 0;
  std::string text = "kernel(" + comma_separated(kernel.buffers, [&](ScalarType dtype) {
                       return fmt::format("b{}: {}", buffer++, ir_name(dtype));
                     });
  text += ")\n";
  for (int id = 0; id < kernel.loop_count(); ++id) {
    const Loop& loop = kernel.loops[id];
    text += fmt::format("  {} i{} < {}{}\n", loop.serial ? "serial" : "parallel", id, loop.extent,
                        kernel.split_loop == id ? " split" : "");
  }
  for (int id = 0; id < kernel.size(); ++id) {
    const Instruction& instruction = kernel.body[id];
    text += fmt::format("    {}{} {} {}\n", instruction.writes() ? "" : fmt::format("%{} = ", id),
                        instruction.op, ir_name(instruction.dtype), arguments_text(instruction));
  }
  return text;
}

std::string kernel_name(const Kernel& kernel) {
  // Keeps a name short enough for a profiler's column.
  constexpr size_t kMostOps = 5;
  std::vector<Op> ops;
  for (const Instruction& instruction : kernel.body) {
    const bool is_work = kind_of(instruction.op) != OpKind::kSource &&
                         instruction.op != Op::kLoad && instruction.op != Op::kStore;
    if (is_work && std::ranges::count(ops, instruction.op) == 0) ops.push_back(instruction.op);
  }
  const auto weight = [](Op op) {
    return kind_of(op) == OpKind::kElementwise ? op_def(op).cost : INT32_MAX;
  };
  while (ops.size() > kMostOps) ops.erase(std::ranges::min_element(ops, {}, weight));
  std::string name = ops.empty() ? "weft_copy" : "weft";
  for (const Op op : ops) name += "_" + to_string(op);
  return fmt::format("{}_{:06x}", name, std::hash<std::string>()(to_string(kernel)) % (1 << 24));
}

Kernel parse_kernel(std::string_view text) {
  TextReader reader(text);
  reader.symbol_declarations();
  Kernel kernel;
  reader.expect("kernel");
  reader.list("(", ")", [&] {
    reader.expect(fmt::format("b{}", kernel.buffers.size()));
    reader.expect(":");
    kernel.buffers.push_back(reader.dtype());
  });
  Shape extents;
  while (reader.peek() == "parallel" || reader.peek() == "serial") {
    const bool serial = reader.next() == "serial";
    reader.expect(fmt::format("i{}", kernel.loop_count()));
    reader.expect("<");
    extents.push_back(reader.size());
    if (reader.accept("split")) kernel.split_loop = kernel.loop_count();
    kernel.loops.push_back({extents.back(), serial});
  }
  while (!reader.peek().empty()) {
    if (reader.peek().starts_with('%')) {
      reader.expect(fmt::format("%{}", kernel.size()));
      reader.expect("=");
    }
    kernel.body.push_back(parse_instruction(reader, extents));
  }
  return kernel;
}

}  // namespace weft
