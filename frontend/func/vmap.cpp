// `vmap` on flat lists of tensors.
#include "frontend/func/vmap.h"
#include "frontend/func/vectorizer.h"
#include "frontend/ops/arguments.h"
#include "frontend/tensor/tensor_impl.h"
#include "runtime/trace/capturing.h"
#include "weft/autograd.h"
#include "weft/eval.h"
#include "weft/functions.h"
#include "weft/generator.h"

namespace weft::detail {
namespace {

Tensor with_dim_at(const Tensor& x, int64_t from, int64_t to) {
  return from == to ? x : x.movedim(from, to);
}

// One tensor that the function maps over.
struct Mapped {
  Tensor all, example;
  Variable entered;

  // A write to the argument shows in the caller's tensor.
  void write_back(Vectorizer& vectorizer) const {
    if (impl_of(example).storage->value() == entered.value) return;
    const AutoGradMode mode(GradMode::is_enabled() && impl_of(example).history != entered.history);
    all.copy_(make_tensor(vectorizer.leave(read(example))));
  }
};

// Each result that has a dim has the examples along the first.
MappedTensors run_on(const MappedFunction& function, const MappedTensors& inputs, int64_t count,
                     func::Randomness randomness) {
  Vectorizer vectorizer(Batch(count, randomness));
  std::vector<Mapped> mapped;
  Tensors arguments;
  for (const auto& [tensor, dim] : inputs) {
    arguments.push_back(tensor);
    if (!dim) continue;
    const AutoGradMode tracked(true);
    arguments.back() = make_tensor(vectorizer.enter(read(tensor)));
    const TensorImpl& impl = impl_of(arguments.back());
    mapped.push_back({tensor, arguments.back(), {impl.storage->value(), impl.history}});
  }
  MappedTensors outputs = function(arguments);
  for (size_t k = 0; k < outputs.size(); ++k) {
    auto& [tensor, dim] = outputs[k];
    if (!tensor.defined()) {
      dim = std::nullopt;
    } else if (dim) {
      WEFT_CHECK_AS(IndexError, *dim >= -tensor.dim() - 1 && *dim <= tensor.dim(),
                    "vmap: out_dims has {} for result {}, whose shape is {} for one example", *dim,
                    k, tensor.sizes());
      tensor = make_tensor(vectorizer.leave(read(tensor)));
    } else {
      WEFT_CHECK_AS(ValueError, !vectorizer.batch().has(any_impl_of(tensor).storage->value()),
                    "vmap: result {} differs between the examples, so it needs a dim in out_dims",
                    k);
    }
  }
  for (const Mapped& input : mapped) input.write_back(vectorizer);
  return outputs;
}

// Each chunk is computed before the next is recorded, so that one plan serves them all.
MappedTensors run_in_chunks(const MappedFunction& function, const MappedTensors& inputs,
                            int64_t count, func::Randomness randomness, int64_t chunk_size) {
  const uint64_t first_draw = default_generator().get_offset();
  MappedTensors outputs;
  std::vector<Tensors> pieces;
  for (int64_t start = 0; start < count; start += chunk_size) {
    const int64_t length = std::min(chunk_size, count - start);
    MappedTensors chunk = inputs;
    for (auto& [tensor, dim] : chunk) {
      if (dim) tensor = tensor.narrow(0, start, length);
    }
    if (randomness == func::Randomness::kSame) default_generator().set_offset(first_draw);
    outputs = run_on(function, chunk, length, randomness);
    pieces.resize(outputs.size());
    Tensors found;
    for (size_t k = 0; k < outputs.size(); ++k) {
      if (outputs[k].dim) pieces[k].push_back(found.emplace_back(outputs[k].tensor));
    }
    if (!is_capturing()) eval(found);
  }
  for (size_t k = 0; k < outputs.size(); ++k) {
    if (outputs[k].dim) outputs[k].tensor = cat(pieces[k]);
  }
  return outputs;
}

}  // namespace

Tensors vmap(const MappedFunction& function, MappedTensors inputs, func::Randomness randomness,
             std::optional<int64_t> chunk_size) {
  WEFT_CHECK_AS(ValueError, chunk_size.value_or(1) > 0,
                "vmap: chunk_size is {}, but must be positive", *chunk_size);
  std::optional<int64_t> count;
  for (auto& [tensor, dim] : inputs) {
    if (!tensor.defined()) dim = std::nullopt;
    if (!dim) continue;
    WEFT_CHECK_AS(ValueError, *dim >= -tensor.dim() && *dim < tensor.dim(),
                  "vmap: in_dims has {} for a tensor of shape {}", *dim, tensor.sizes());
    WEFT_CHECK_AS(ValueError, count.value_or(tensor.size(*dim)) == tensor.size(*dim),
                  "vmap: the mapped dims have the sizes {} and {}, which must be equal", *count,
                  tensor.size(*dim));
    count = tensor.size(*dim);
    tensor = with_dim_at(tensor, *dim, 0);
  }
  WEFT_CHECK_AS(ValueError, count, "vmap: in_dims must map over at least one tensor");
  const MappedTensors outputs =
      chunk_size.value_or(*count) >= *count
          ? run_on(function, inputs, *count, randomness)
          : run_in_chunks(function, inputs, *count, randomness, *chunk_size);
  Tensors results;
  results.reserve(outputs.size());
  for (const auto& [tensor, dim] : outputs)
    results.push_back(dim ? with_dim_at(tensor, 0, *dim) : tensor);
  return results;
}

std::optional<Tensors> on_whole_batch(const BatchFunction& function, const Tensors& tensors) {
  const OpenBatch* open = OpenBatch::innermost();
  const auto is_mapped = [&](const Tensor& x) {
    return x.defined() && open->batch().has(impl_of(x).storage->value());
  };
  while (open != nullptr && std::ranges::none_of(tensors, is_mapped)) open = open->outer();
  if (open == nullptr) return std::nullopt;
  const Batch& batch = open->batch();
  MappedTensors given;
  for (const Tensor& tensor : tensors) {
    if (!is_mapped(tensor)) {
      given.push_back({tensor});
      continue;
    }
    Variable all = read(tensor).detached();
    all.value = batch.all_of(all.value);
    given.push_back({make_tensor(all), 0});
  }
  Tensors results;
  for (const auto& [tensor, dim] : function(given, batch.size, batch.randomness)) {
    results.push_back(tensor);
    if (!dim || !tensor.defined()) continue;
    WEFT_CHECK(tensor.size(*dim) == batch.size,
               "vmap: a result of shape {} has not {} examples along dim {}", tensor.sizes(),
               batch.size, *dim);
    Variable example = read(with_dim_at(tensor, *dim, 0)).detached();
    example.value = batch.example_of(example.value);
    results.back() = make_tensor(example);
  }
  return results;
}

}  // namespace weft::detail

std::optional<int64_t> weft::func::BatchDims::of(size_t position, size_t count) const {
  WEFT_CHECK_AS(ValueError, dims_.size() == 1 || dims_.size() == count,
                "vmap: there are {} dims for {} arguments or results", dims_.size(), count);
  return dims_[dims_.size() == 1 ? 0 : position];
}
