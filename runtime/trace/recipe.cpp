#include "runtime/trace/recipe.h"

#include "support/lru_cache.h"

namespace weft {
namespace {

// A model has a few hundred cases of each rule. Each takes about a kilobyte.
constexpr size_t kMaxRecipes = 4096;

// The host's thread-local objects may run a backward pass after the cache has died.
constinit thread_local bool is_ending = false;

void add_attribute(RecipeKey& /*key*/, std::monostate /*none*/) {}
void add_attribute(RecipeKey& key, Literal literal) { key.add(static_cast<int64_t>(literal.bits)); }
void add_attribute(RecipeKey& key, Axes axes) { key.add(static_cast<int64_t>(axes)); }
void add_attribute(RecipeKey& key, RoutineOptions options) { key.add(options.bits); }
void add_attribute(RecipeKey& key, ResultNumber number) { key.add(number.value); }
void add_attribute(RecipeKey& key, const ConvDims& dims) {
  key.add(kInt64, hints(to_numbers(dims)));
}
void add_attribute(RecipeKey& key, const Strided& window) {
  key.add(kInt64, window.strides);
  key.add(window.offset);
}
void add_attribute(RecipeKey& key, const Check& check) {
  key.add(reinterpret_cast<intptr_t>(check.complaint));
  key.add(reinterpret_cast<intptr_t>(check.blamed_op));
  key.add(check.limit);
}

}  // namespace

Value RecipeWriter::add_step(Recipe::Step step, Type type) {
  recipe_.steps.push_back(std::move(step));
  types_.push_back(std::move(type));
  return {this, static_cast<NodeId>(types_.size()) - 1};
}

NodeId RecipeWriter::append(Node node) {
  Recipe::Step step{
      -1, to_operation(node), {node.operands.begin(), node.operands.end()}, node.type.parts};
  return add_step(std::move(step), std::move(node.type)).id;
}

Recipe RecipeWriter::finish(std::span<const Value> results) {
  for (const Value result : results) recipe_.results.push_back(result ? result.id : -1);
  return std::move(recipe_);
}

RecipeKey::RecipeKey(Rule rule, const Operation& operation) {
  add(static_cast<int64_t>(operation.op) << 8 | static_cast<uint8_t>(rule));
  add(operation.dtype, operation.sizes);
  std::visit([&](const auto& attribute) { add_attribute(*this, attribute); }, operation.attribute);
}

std::shared_ptr<const Recipe> recipe_for(const RecipeKey& key, absl::FunctionRef<Recipe()> write) {
  if (is_ending) return std::make_shared<Recipe>(write());
  struct Cache {
    ~Cache() { is_ending = true; }
    LruCache<std::string, std::shared_ptr<const Recipe>> recipes{kMaxRecipes};
    std::string key;  // It keeps its memory from one look-up to the next.
  };
  static thread_local Cache cache;
  cache.key = key.bytes();
  std::shared_ptr<const Recipe>& recipe = cache.recipes[cache.key];
  if (!recipe) recipe = std::make_shared<Recipe>(write());
  return recipe;
}

}  // namespace weft
