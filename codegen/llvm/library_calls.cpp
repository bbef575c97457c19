#include "codegen/llvm/library_calls.h"

#include <llvm/IR/Module.h>

#include <cmath>

#include "ir/check.h"
#include "ir/scalar_semantics.h"

namespace weft {
namespace {

std::string function_name(Op op, ScalarType dtype) {
  return fmt::format("weft_{}_{}", op, ir_name(dtype));
}

template <typename T>
void add_float_functions(std::vector<LibraryFunction>& functions) {
  const auto add = [&](Op op, auto* function) {
    functions.push_back(
        {function_name(op, scalar_type_of<T>()), reinterpret_cast<void*>(function)});
  };
  add(Op::kSin, +[](T x) { return std::sin(x); });
  add(Op::kCos, +[](T x) { return std::cos(x); });
  add(Op::kTan, +[](T x) { return std::tan(x); });
  add(Op::kExpm1, +[](T x) { return std::expm1(x); });
  add(Op::kLog1p, +[](T x) { return std::log1p(x); });
  add(Op::kFmod, +[](T x, T y) { return std::fmod(x, y); });
  add(Op::kPow, +[](T x, T y) { return std::pow(x, y); });
}

}  // namespace

std::vector<LibraryFunction> library_functions() {
  std::vector<LibraryFunction> functions{
      {function_name(Op::kPow, kInt64), reinterpret_cast<void*>(&integer_power)}};
  add_float_functions<float>(functions);
  add_float_functions<double>(functions);
  return functions;
}

Lanes call_library(Op op, const std::vector<Lanes>& operands) {
  const Lanes& first = operands.front();
  FunctionWriter& writer = *first.writer;
  llvm::Type* element = first.element_type();
  ScalarType dtype = kInt64;
  if (first.is_float()) dtype = element->isFloatTy() ? kFloat32 : kFloat64;
  const llvm::FunctionCallee function = writer.module().getOrInsertFunction(
      function_name(op, dtype),
      llvm::FunctionType::get(element, std::vector(operands.size(), element), false));

  // A loop over the lanes, since unrolled calls with their spills are slow to compile.
  const auto call_on_lanes = [&](llvm::Value* x, llvm::Value* y) {
    llvm::AllocaInst* results = writer.variable(first.type());
    llvm::AllocaInst* seconds = writer.variable(first.type());
    writer.CreateStore(x, results);
    writer.CreateStore(y, seconds);
    const unsigned lanes = first.type()->getNumElements();
    writer.loop(writer.getInt64(0), writer.getInt64(lanes), 1, [&](llvm::Value* lane) {
      llvm::Value* slot = writer.CreateGEP(element, results, lane);
      std::vector<llvm::Value*> arguments{writer.CreateLoad(element, slot)};
      if (operands.size() == 2) {
        arguments.push_back(writer.CreateLoad(element, writer.CreateGEP(element, seconds, lane)));
      }
      writer.CreateStore(writer.CreateCall(function, arguments), slot);
    });
    return writer.get(results);
  };
  return each_part(call_on_lanes, first, operands.back());
}

}  // namespace weft
