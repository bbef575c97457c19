#include "frontend/autograd/rule_cache.h"

#include <map>

#include "passes/transforms/differentiate.h"
#include "support/check.h"
#include "support/lru_cache.h"

namespace weft {
namespace {

// A model has a few hundred cases. Each takes about a kilobyte.
constexpr size_t kMaxRecipes = 2048;

struct Step {
  enum class Kind : uint8_t { kOp, kGrad, kTotal, kResultGrad, kOperand, kResult };
  Kind kind;
  int number = 0;  // Which operand or result.
  Operation operation;
  absl::InlinedVector<int, 3> operands;  // Earlier steps.
};

struct Recipe {
  std::vector<Step> steps;
  std::optional<int> sum;
};

// A `cat` may have thousands of operands, and its rule looks at just the one.
std::span<const History::Edge> edges_seen(const RuleCase& asked) {
  const std::span edges(asked.history.edges.data(), asked.history.edges.size());
  return asked.history.operation.op == Op::kCat ? edges.subspan(asked.position, 1) : edges;
}

class RecipeWriter final : private Builder, private Primals {
 public:
  explicit RecipeWriter(const RuleCase& asked) : asked_(asked) {
    const Operation& operation = asked.history.operation;
    const std::span<const History::Edge> edges = edges_seen(asked);
    Node node = to_node(operation, operation.op == Op::kUpdate ? edges[1].sizes : operation.sizes);
    for (const History::Edge& edge : edges) {
      node.operands.push_back(static_cast<NodeId>(forward_.size()));
      forward_.push_back({.type = {edge.dtype, to_shape(edge.sizes)}});
    }
    if (gives_tuple(node.op)) {
      std::vector<const Type*> types;
      types.reserve(forward_.size());
      for (const Node& operand : forward_) types.push_back(&operand.type);
      node.type = infer_type(node, types);
    }
    forward_.push_back(std::move(node));
  }

  Recipe write(const Variable& total) && {
    std::vector<Value> result_grads;
    for (const Variable& grad : asked_.result_grads)
      result_grads.push_back(given(Step::Kind::kResultGrad, grad, std::ssize(result_grads)));
    const Backward b{forward_,
                     static_cast<NodeId>(forward_.size()) - 1,
                     this,
                     given(Step::Kind::kGrad, asked_.grad),
                     forward_.back().op == Op::kCat ? 0 : asked_.position,
                     result_grads,
                     asked_.start};
    if (const Value sum = add_gradient(b, given(Step::Kind::kTotal, total))) recipe_.sum = sum.id;
    return std::move(recipe_);
  }

 private:
  Value add_step(Step step, Type type) {
    recipe_.steps.push_back(std::move(step));
    types_.push_back(std::move(type));
    return {this, static_cast<NodeId>(types_.size()) - 1};
  }

  Value given(Step::Kind kind, const Variable& x, int64_t number = 0) {
    if (!x.value) return {};
    return add_step({kind, static_cast<int>(number)}, {x.dtype(), to_shape(x.sizes())});
  }

  const Type& type_of(NodeId id) const override { return types_[id]; }

  NodeId append(Node node) override {
    Step step{Step::Kind::kOp, 0, to_operation(node), {node.operands.begin(), node.operands.end()}};
    return add_step(std::move(step), std::move(node.type)).id;
  }

  Value operand(NodeId /*node*/, int position) override {
    return add_step({Step::Kind::kOperand, position}, forward_[position].type);
  }

  Value result(NodeId node, int number) override {
    const Type& type = forward_[node].type;
    return add_step({Step::Kind::kResult, number}, type.parts.empty() ? type : type.parts[number]);
  }

  const RuleCase& asked_;
  std::vector<Node> forward_;
  std::vector<Type> types_;
  Recipe recipe_;
};

// All that a rule can see, as numbers.
class CaseKey {
 public:
  CaseKey(const RuleCase& asked, const Variable& total) {
    const Operation& operation = asked.history.operation;
    words_.push_back(static_cast<int64_t>(operation.op));
    words_.push_back(operation.op == Op::kCat ? asked.start : asked.position);
    add(operation.dtype, operation.sizes);
    std::visit([&](const auto& attribute) { add_attribute(attribute); }, operation.attribute);
    for (const History::Edge& edge : edges_seen(asked)) add(edge.dtype, edge.sizes);
    add(asked.grad);
    add(total);
    for (const Variable& grad : asked.result_grads) add(grad);
  }

  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(words_.data()), words_.size() * sizeof(int64_t)};
  }

 private:
  void add(ScalarType dtype, const Dims& sizes) {
    words_.push_back(std::ssize(sizes) << 8 | static_cast<uint8_t>(dtype));
    for (const int64_t size : sizes) words_.push_back(size);
  }
  void add(const Variable& x) {
    if (x.value) {
      add(x.value->operation.dtype, x.value->operation.sizes);
    } else {
      words_.push_back(-1);
    }
  }

  void add_attribute(std::monostate /*none*/) {}
  void add_attribute(const Check& /*check*/) {}
  void add_attribute(Literal literal) { words_.push_back(static_cast<int64_t>(literal.bits)); }
  void add_attribute(Axes axes) { words_.push_back(static_cast<int64_t>(axes)); }
  void add_attribute(RoutineOptions options) { words_.push_back(options.bits); }
  void add_attribute(ResultNumber number) { words_.push_back(number.value); }
  void add_attribute(const ConvDims& dims) { add(kInt64, hints(to_numbers(dims))); }
  void add_attribute(const Strided& window) {
    add(kInt64, window.strides);
    words_.push_back(window.offset);
  }

  absl::InlinedVector<int64_t, 64> words_;
};

// The host's thread-local objects may run a backward pass after the cache has died.
constinit thread_local bool is_ending = false;

std::shared_ptr<const Recipe> recipe_for(const RuleCase& asked, const Variable& total) {
  const auto write = [&] { return std::make_shared<Recipe>(RecipeWriter(asked).write(total)); };
  if (is_ending) return write();
  struct Cache {
    ~Cache() { is_ending = true; }
    LruCache<std::string, std::shared_ptr<const Recipe>> recipes{kMaxRecipes};
    std::string key;  // It keeps its memory from one look-up to the next.
  };
  static thread_local Cache cache;
  cache.key = CaseKey(asked, total).bytes();
  std::shared_ptr<const Recipe>& recipe = cache.recipes[cache.key];
  if (!recipe) recipe = write();
  return recipe;
}

void check_is_kept(const NodeRef& saved, const History& history) {
  WEFT_CHECK(saved,
             "backward: the values that '{}' saved for its derivative were freed by an earlier "
             "backward pass. Pass retain_graph = true to that pass to go through a graph twice.",
             history.operation.op);
}

Variable saved_operand(const History& history, int position) {
  const History::Edge& edge = history.edges[position];
  check_is_kept(edge.saved, history);
  return {edge.saved, edge.source};
}

Variable saved_result(History& history, int number) {
  const NodeRef saved = history.saved_results.empty() ? NodeRef() : history.saved_results[number];
  check_is_kept(saved, history);
  const HistoryRef own(&history);
  return {saved,
          gives_tuple(history.operation.op) ? part_history(own, number, saved->operation) : own};
}

class Replay {
 public:
  Replay(const RuleCase& asked, const Variable& total) : asked_(asked), total_(total) {}

  Variable run(const Recipe& recipe) {
    values_.reserve(recipe.steps.size());
    for (const Step& step : recipe.steps) values_.push_back(value_of(step));
    return recipe.sum ? std::move(values_[*recipe.sum]) : Variable();
  }

  bool has_read_saved_value = false;

 private:
  Variable value_of(const Step& step) {
    switch (step.kind) {
      case Step::Kind::kOp: return apply(step);
      case Step::Kind::kGrad: return asked_.grad;
      case Step::Kind::kTotal: return total_;
      case Step::Kind::kResultGrad: return asked_.result_grads[step.number];
      case Step::Kind::kOperand:
      case Step::Kind::kResult: break;
    }
    has_read_saved_value = true;
    return step.kind == Step::Kind::kOperand ? saved_operand(asked_.history, step.number)
                                             : saved_result(asked_.history, step.number);
  }

  Variable apply(const Step& step) {
    const Operation& operation = step.operation;
    if (operation.op == Op::kResult)
      return tuples_.at(step.operands[0])[operation.get<ResultNumber>().value];
    if (gives_tuple(operation.op)) {
      Variables operands;
      for (const int operand : step.operands) operands.push_back(values_[operand]);
      tuples_[static_cast<int>(values_.size())] =
          call_routine(operation.op, operands, operation.get<RoutineOptions>());
      return {};
    }
    absl::InlinedVector<const Variable*, 3> operands;
    for (const int operand : step.operands) operands.push_back(&values_[operand]);
    return record_op(Operation(operation), std::span(operands.data(), operands.size()));
  }

  const RuleCase& asked_;
  const Variable& total_;
  absl::InlinedVector<Variable, 16> values_;
  std::map<int, Variables> tuples_;
};

}  // namespace

bool add_operand_gradient(const RuleCase& asked, Variable& total) {
  const std::shared_ptr<const Recipe> recipe = recipe_for(asked, total);
  Replay replay(asked, total);
  total = replay.run(*recipe);
  return replay.has_read_saved_value;
}

}  // namespace weft
