#include "runtime/trace/examples.h"

#include "passes/transforms/batch.h"

namespace weft {
namespace {

const Batch& innermost_among(const NodeRefs& values) {
  for (const OpenBatch* open = OpenBatch::innermost(); open != nullptr; open = open->outer()) {
    const Batch& batch = open->batch();
    if (std::ranges::any_of(values, [&](const NodeRef& value) { return batch.has(value); }))
      return batch;
  }
  WEFT_FAIL(
      "vmap: a tensor from within the function is used after it has returned, or on another "
      "thread. Return the tensor from the function.");
}

NodeRef one_of(NodeRef all, ResultNumber batch) {
  const Operation& whole = all->operation;
  Operation operation{
      Op::kExample, whole.dtype, {whole.sizes.begin() + 1, whole.sizes.end()}, batch};
  const Device device = all->device;
  return NodeRef::make(std::move(operation), NodeRefs{std::move(all)}, device);
}

bool is_within(const NodeRef& value, const Batch& batch) {
  const NodeRef* node = &value;
  while ((*node)->is_example && !batch.has(*node)) node = (*node)->operands.data();
  return (*node)->is_example;
}

struct Recorder {
  const Batch& batch;
  const NodeRefs& operands;

  static NodeRefs held(std::span<const NodeRef* const> values) {
    NodeRefs all;
    for (const NodeRef* value : values) all.push_back(*value);
    return all;
  }
  NodeRef given(int k) const {
    return batch.has(operands[k]) ? operands[k]->operands[0] : operands[k];
  }
  static NodeRef record(const Operation& operation, std::span<const NodeRef* const> values) {
    return weft::record(Operation(operation), held(values));
  }
  static NodeRefs record_parts(const Recipe::Step& step, std::span<const NodeRef* const> values) {
    return record_tuple(step.operation, held(values), step.parts);
  }
};

Recipe write_recipe(const Operation& operation, std::span<const BatchedOperand> operands,
                    int64_t count) {
  RecipeWriter writer;
  std::vector<MaybeBatched> given;
  for (const auto& [dtype, sizes, is_batched] : operands) {
    Shape shape = to_shape(*sizes);
    if (is_batched) shape.insert(shape.begin(), count);
    given.push_back({writer.given(static_cast<int>(given.size()), {dtype, shape}), is_batched});
  }
  const Node node =
      to_node(operation, operation.op == Op::kUpdate ? *operands[1].sizes : operation.sizes);
  const Value result = batch_node(node, given, count);
  if (!gives_tuple(operation.op)) return writer.finish({&result, 1});
  std::vector<Value> parts(result.type().parts.size());
  for (int k = 0; k < std::ssize(parts); ++k)
    parts[k] = writer.add({.op = Op::kResult, .operands = {result.id}, .result = {k}});
  return writer.finish(parts);
}

}  // namespace

Batch::Batch(int64_t size, func::Randomness randomness) : size(size), randomness(randomness) {
  static std::atomic<unsigned> count;
  number = static_cast<int>(count++);
}

NodeRef Batch::example_of(NodeRef all) const { return one_of(std::move(all), {number}); }

Dims Batch::sizes_of_all(IntArrayRef sizes) const {
  Dims all{size};
  all.insert(all.end(), sizes.begin(), sizes.end());
  return all;
}

NodeRef Batch::all_of(const NodeRef& value) const {
  if (has(value)) return value->operands[0];
  const Dims& sizes = value->operation.sizes;
  return record_view(value, Layout::contiguous(sizes).expanded(sizes_of_all(sizes)));
}

OpenBatch::OpenBatch(const Batch& batch) : batch_(batch), outer_(std::exchange(current, this)) {
  Clock::tick();
  start_ = Clock::now();
}

NodeRef with_all_examples(const NodeRef& value, absl::FunctionRef<NodeRef(const NodeRef&)> change) {
  if (!value->is_example) return change(value);
  return one_of(with_all_examples(value->operands[0], change),
                value->operation.get<ResultNumber>());
}

std::shared_ptr<const Recipe> batching_recipe(const Operation& operation,
                                              std::span<const BatchedOperand> operands,
                                              int64_t count) {
  RecipeKey key(RecipeKey::Rule::kBatch, operation);
  for (const auto& [dtype, sizes, is_batched] : operands) {
    key.add(dtype, *sizes);
    key.add(is_batched ? count : -1);
  }
  return recipe_for(key, [&] { return write_recipe(operation, operands, count); });
}

NodeRefs record_on_examples(const Operation& operation, const NodeRefs& operands) {
  const Batch& batch = innermost_among(operands);
  absl::InlinedVector<BatchedOperand, 3> types;
  for (const NodeRef& operand : operands)
    types.push_back({operand->operation.dtype, &operand->operation.sizes, batch.has(operand)});
  const RecordOn place(operands[0]->device);
  NodeRefs results =
      replay<NodeRef>(*batching_recipe(operation, types, batch.size), Recorder{batch, operands});
  for (NodeRef& result : results) result = batch.example_of(std::move(result));
  return results;
}

void check_has_room_for(const NodeRef& elements, const NodeRef& value, Moment born) {
  innermost_among({elements});
  for (const OpenBatch* open = OpenBatch::innermost(); open != nullptr; open = open->outer()) {
    WEFT_CHECK(!is_within(elements, open->batch()) || is_within(value, open->batch()) ||
                   Clock::own(born) >= open->start(),
               "vmap: cannot write what differs between the examples into a tensor that they all "
               "share. Use an op that is not in place, or have vmap map over that tensor too.");
  }
}

void refuse_to_read_example(const char* why) {
  WEFT_FAIL(
      "vmap: {} needs the elements of a tensor that differs between the examples. Neither a "
      "branch nor a shape can depend on one; use where() and masks.",
      why);
}

}  // namespace weft
