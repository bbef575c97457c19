#include "codegen/cpu/llvm/library_calls.h"

#include <llvm/IR/Module.h>

#include "codegen/cpu/llvm/sleef.h"
#include "ir/library_functions.h"
#include "support/check.h"

namespace weft {
namespace {

std::string function_name(Op op, ScalarType dtype) {
  return fmt::format("weft_{}_{}", op, ir_name(dtype));
}

// Narrower vectors are padded, so that an element always meets the same function and gets the same
// bits.
Lanes call_on_vectors(const SleefFunction& sleef, const std::vector<Lanes>& operands) {
  FunctionWriter& writer = *operands[0].writer;
  const int count = operands[0].count();
  const auto lanes = static_cast<int>(sleef.vector_bytes / byte_width(sleef.dtype));
  llvm::Type* whole = llvm::FixedVectorType::get(operands[0].element_type(), lanes);
  const llvm::FunctionCallee function =
      writer.module().getOrInsertFunction(sleef.name, whole, whole, whole);
  return each_part(
      [&](llvm::Value* x, llvm::Value* y) {
        llvm::Value* result = writer.CreateCall(
            function, {resize(writer, x, count, lanes), resize(writer, y, count, lanes)});
        return resize(writer, result, count, count);
      },
      operands.front(), operands.back());
}

ScalarType dtype_of(const Lanes& x) {
  if (!x.is_float()) return kInt64;
  return x.element_type()->isFloatTy() ? kFloat32 : kFloat64;
}

Lanes call_on_each_lane(Op op, const std::vector<Lanes>& operands) {
  const Lanes& first = operands.front();
  FunctionWriter& writer = *first.writer;
  llvm::Type* element = first.element_type();
  const llvm::FunctionCallee function = writer.module().getOrInsertFunction(
      function_name(op, dtype_of(first)),
      llvm::FunctionType::get(element, {element, element}, false));

  // A loop over the lanes, since unrolled calls with their spills are slow to compile.
  const auto call_on_lanes = [&](llvm::Value* x, llvm::Value* y) {
    llvm::AllocaInst* results = writer.variable(first.type());
    llvm::AllocaInst* seconds = writer.variable(first.type());
    writer.CreateStore(x, results);
    writer.CreateStore(y, seconds);
    writer.loop(writer.getInt64(0), writer.getInt64(first.count()), 1, [&](llvm::Value* lane) {
      llvm::Value* slot = writer.CreateGEP(element, results, lane);
      llvm::Value* second = writer.CreateLoad(element, writer.CreateGEP(element, seconds, lane));
      writer.CreateStore(writer.CreateCall(function, {writer.CreateLoad(element, slot), second}),
                         slot);
    });
    return writer.get(results);
  };
  return each_part(call_on_lanes, first, operands.back());
}

}  // namespace

std::vector<HostSymbol> host_symbols() {
  std::vector<HostSymbol> symbols{
      {function_name(Op::kPow, kInt64), reinterpret_cast<void*>(&integer_power)}};
  for (const auto& [op, in_float32, in_float64] : library_functions()) {
    symbols.push_back({function_name(op, kFloat32), reinterpret_cast<void*>(in_float32)});
    symbols.push_back({function_name(op, kFloat64), reinterpret_cast<void*>(in_float64)});
  }
  for (const SleefFunction& function : sleef_functions())
    symbols.push_back({function.name, reinterpret_cast<void*>(function.address)});
  return symbols;
}

Lanes call_library(Op op, const std::vector<Lanes>& operands) {
  const Lanes& x = operands.front();
  const SleefFunction* sleef = find_sleef_function(op, dtype_of(x), x.writer->vector_bytes());
  if (sleef == nullptr) return call_on_each_lane(op, operands);
  const Lanes result = call_on_vectors(*sleef, operands);
  // SLEEF's power overflows a little too soon.
  if (op == Op::kPow)
    return mend_lanes(equal(magnitude(result), x.filled(double{INFINITY})), result, op, x,
                      operands.back());
  // It squares the argument of these, which may overflow.
  const bool squares = op == Op::kAsinh || op == Op::kAcosh;
  return squares ? mend_lanes(magnitude(x) > 0x1p60, result, op, x, x) : result;
}

Lanes mend_lanes(const Lanes& is_wrong, const Lanes& estimate, Op op, const Lanes& a,
                 const Lanes& b) {
  FunctionWriter& writer = *a.writer;
  const auto mend = [&](llvm::Value* wrong, llvm::Value* fast, llvm::Value* x, llvm::Value* y) {
    llvm::AllocaInst* result = writer.variable(a.type());
    writer.CreateStore(fast, result);
    writer.when(writer.CreateOrReduce(wrong), [&] {
      llvm::Value* exact = call_on_each_lane(op, {{&writer, {x}}, {&writer, {y}}})[0];
      writer.CreateStore(writer.CreateSelect(wrong, exact, fast), result);
    });
    return writer.get(result);
  };
  return each_part(mend, is_wrong, estimate, a, b);
}

}  // namespace weft
