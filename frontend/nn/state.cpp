// Tensors by name, as modules and programs hold them.
#include <set>

#include "frontend/nn/rules.h"
#include "frontend/tensor/tensor_impl.h"
#include "weft/autograd.h"

namespace weft::nn {
namespace {

std::string some_of(const char* label, std::vector<std::string> names) {
  // A message with more names would hide its cause.
  constexpr size_t kMostShown = 8;
  const size_t count = names.size();
  names.resize(std::min(count, kMostShown));
  return count == 0 ? ""
                    : fmt::format(" {} {}: {}{}.", count, label, fmt::join(names, ", "),
                                  count > kMostShown ? ", ..." : "");
}

}  // namespace

std::vector<Tensor> distinct(const TensorMap& tensors) {
  std::set<const TensorImpl*> seen;
  std::vector<Tensor> kept;
  for (const auto& [name, tensor] : tensors) {
    if (seen.insert(&any_impl_of(tensor)).second) kept.push_back(tensor);
  }
  return kept;
}

void copy_state(const TensorMap& own, const TensorMap& state, bool strict) {
  std::vector<std::string> missing;
  std::vector<std::string> unexpected;
  for (const auto& [name, tensor] : own) {
    const Tensor* given = state.find(name);
    // Checkpoints from before PyTorch 0.4.1 do not count batches.
    if (given == nullptr && !name.ends_with("num_batches_tracked")) missing.push_back(name);
    WEFT_CHECK(given == nullptr || given->sizes() == tensor.sizes(),
               "load_state_dict: {} has shape {}, but the module's has shape {}", name,
               given->sizes(), tensor.sizes());
  }
  for (const auto& [name, tensor] : state) {
    if (!own.contains(name)) unexpected.push_back(name);
  }
  WEFT_CHECK(!strict || (missing.empty() && unexpected.empty()),
             "load_state_dict: the names do not match the module's.{}{}",
             some_of("missing", missing), some_of("unexpected", unexpected));
  const NoGradGuard no_grad;
  for (const auto& [name, tensor] : own) {
    if (const Tensor* given = state.find(name)) copy_entry(tensor, *given);
  }
}

void copy_entry(const Tensor& own, const Tensor& given) {
  if (given.packed_bits() == 0 || !own.is_floating_point() || !own.is_leaf()) {
    own.copy_(given);
    return;
  }
  own.set_data(given.detach().to(own.device(), own.scalar_type(), false, true));
  own.requires_grad_(false);
}

}  // namespace weft::nn
