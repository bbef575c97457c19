#include "ir/routines/routine.h"

namespace weft {

const Derivative kNoDerivative;

double no_flops(const Call& /*call*/, std::span<const int64_t> /*symbols*/) { return 0; }

std::vector<Value> no_decomposition(const Node& node, const std::vector<Value>& /*operands*/) {
  WEFT_BUG("{} has no decomposition", node.op);
}

bool has_decomposition(Op op) {
  return is_routine(op) && routine_rules(op).decomposition != no_decomposition;
}

const RoutineRules& routine_rules(Op op) {
#define WEFT_RULES_ROW(identifier, name, arity, domain, attribute, shape, flags, types, flops, \
                       derivative, decomposition, ...)                                         \
  rules[static_cast<size_t>(Op::identifier)] = {types, flops, &derivative, decomposition};
  static constexpr auto kRules = [] {
    std::array<RoutineRules, kOpTable.size()> rules{};
    WEFT_ROUTINES(WEFT_RULES_ROW)
    return rules;
  }();
  WEFT_ASSERT(is_routine(op), "{} is not a routine", op);
  return kRules[static_cast<size_t>(op)];
}

Call dense_call(const Graph& graph, const Node& node) {
  Call call{.op = node.op,
            .options = node.options,
            .results = gives_tuple(node.op) ? node.type.parts : std::vector{node.type}};
  for (const NodeId operand : node.operands) {
    const Type& type = graph[operand].type;
    call.operands.push_back({type.dtype, type.shape, Window::dense(type.shape).strides});
  }
  call.operands[0].conv_dims = node.conv_dims;
  return call;
}

std::string to_string(const Call& call) {
  std::string text = fmt::format("call {}{}\n", call.op, call.options);
  for (const auto& [dtype, sizes, strides, conv_dims, is_transposed] : call.operands) {
    text += fmt::format("  reads {}{}, strides {}", ir_name(dtype), sizes, strides);
    if (!conv_dims.empty()) text += fmt::format(", as patches {}", conv_dims);
    text += is_transposed ? ", transposed\n" : "\n";
  }
  for (const Type& result : call.results) text += fmt::format("  writes {}\n", result);
  return text;
}

}  // namespace weft
