// Applying a rule of a pass to the trace.
//
// A rule builds IR with symbolic types, which takes several times as long as recording its ops. But
// what it builds depends only on the op and the types around it, and programs repeat those. So each
// thread runs a rule once for each such case, and from then on replays the steps that it took:
//
//     the gradient of tanh of f32[8, 8]  ->  %0 = grad  %1 = result  %2 = mul %1, %1 ...
#pragma once
#include <map>
#include <memory>
#include <span>

#include "ir/graph/builder.h"
#include "runtime/trace/operation.h"

namespace weft {

struct Recipe {
  struct Step {
    /// Which of the values that the rule was given it is, by the caller's numbering; or -1.
    int given = -1;
    Operation operation;
    absl::InlinedVector<int, 3> operands;  ///< Earlier steps.
    std::vector<Type> parts;               ///< Of a tuple.
  };
  std::vector<Step> steps;
  /// Steps, with -1 for no value.
  absl::InlinedVector<int, 1> results;
};

class RecipeWriter final : public Builder {
 public:
  Value given(int number, Type type) { return add_step({number}, std::move(type)); }
  Recipe finish(std::span<const Value> results);
  const Type& type_of(NodeId id) const override { return types_[id]; }

 private:
  NodeId append(Node node) override;
  Value add_step(Recipe::Step step, Type type);

  std::vector<Type> types_;
  Recipe recipe_;
};

/// All that a rule can see, as numbers.
class RecipeKey {
 public:
  enum class Rule : uint8_t { kGradient, kTangent, kBatch };
  RecipeKey(Rule rule, const Operation& operation);

  void add(int64_t number) { words_.push_back(number); }
  void add(ScalarType dtype, const Dims& sizes) {
    add(std::ssize(sizes) << 8 | static_cast<uint8_t>(dtype));
    for (const int64_t size : sizes) add(size);
  }
  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(words_.data()), words_.size() * sizeof(int64_t)};
  }

 private:
  absl::InlinedVector<int64_t, 64> words_;
};

std::shared_ptr<const Recipe> recipe_for(const RecipeKey& key, absl::FunctionRef<Recipe()> write);

/// Takes the steps on values of the type `V`, which `recorder` makes:
///
///     V given(int number)
///     V record(const Operation&, std::span<const V* const> operands)
///     absl::InlinedVector<V, 3> record_parts(const Step&, std::span<const V* const> operands)
template <typename V, typename Recorder>
absl::InlinedVector<V, 3> replay(const Recipe& recipe, Recorder&& recorder) {
  absl::InlinedVector<V, 16> values;
  values.reserve(recipe.steps.size());
  std::map<int, absl::InlinedVector<V, 3>> tuples;
  for (const Recipe::Step& step : recipe.steps) {
    absl::InlinedVector<const V*, 3> operands;
    for (const int operand : step.operands) operands.push_back(&values[operand]);
    if (step.given >= 0) {
      values.push_back(recorder.given(step.given));
    } else if (step.operation.op == Op::kResult) {
      values.push_back(tuples.at(step.operands[0])[step.operation.get<ResultNumber>().value]);
    } else if (gives_tuple(step.operation.op)) {
      tuples[static_cast<int>(values.size())] = recorder.record_parts(step, operands);
      values.emplace_back();
    } else {
      values.push_back(recorder.record(step.operation, operands));
    }
  }
  absl::InlinedVector<V, 3> results;
  for (const int step : recipe.results) results.push_back(step < 0 ? V() : values[step]);
  return results;
}

}  // namespace weft
