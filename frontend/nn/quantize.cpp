#include "weft/quantize.h"

#include <algorithm>

#include "frontend/tensor/tensor_impl.h"
#include "weft/functions.h"
#include "weft/nn/layers.h"

namespace weft {

void quantize(TensorList weights, const QuantizeOptions& options) {
  std::vector<Tensor> packed;
  for (const Tensor& weight : weights) {
    WEFT_CHECK(weight.is_leaf(),
               "quantize: a weight is computed from others, so it cannot be replaced");
    const auto* same = std::ranges::find_if(weights, [&](const Tensor& other) {
      return other.is_alias_of(weight) && other.sizes() == weight.sizes() &&
             other.strides() == weight.strides() &&
             other.storage_offset() == weight.storage_offset();
    });
    packed.push_back(same != &weight ? packed[same - weights.begin()]
                                     : quantize_weight(weight, options.bits, options.activations));
  }
  for (size_t k = 0; k < packed.size(); ++k) {
    weights[k].requires_grad_(false).mutable_grad() = Tensor();
    weights[k].set_data(packed[k]);
  }
}

void quantize(nn::Module& module, const QuantizeOptions& options) {
  std::vector<Tensor> weights;
  module.apply([&](nn::Module& part) {
    if (const auto* linear = part.as<nn::Linear>()) weights.push_back(linear->weight);
    if (const auto* table = part.as<nn::Embedding>()) weights.push_back(table->weight);
  });
  quantize(weights, options);
}

}  // namespace weft
