#include "weft/nn/pairs.h"

#include "frontend/nn/rules.h"

namespace weft::nn {

BilinearImpl::BilinearImpl(const BilinearOptions& options) : options(options) {
  weight = register_parameter(
      "weight", empty({options.out_features(), options.in1_features(), options.in2_features()}));
  if (options.bias()) bias = register_parameter("bias", empty(options.out_features()));
  reset_uniformly(parameters(), options.in1_features());
}

EmbeddingBagImpl::EmbeddingBagImpl(const EmbeddingBagOptions& options) : options(options) {
  weight = register_parameter("weight", empty({options.num_embeddings(), options.embedding_dim()}));
  reset_embedding(weight, options.padding_idx());
}

Tensor EmbeddingBagImpl::forward(const Tensor& input, const Tensor& offsets,
                                 const Tensor& per_sample_weights) const {
  return look_up_bags(input, weight, options.padding_idx(), options.max_norm(), options.norm_type(),
                      options.scale_grad_by_freq(), options.sparse(), offsets,
                      options.include_last_offset(), per_sample_weights, options.mode().name);
}

}  // namespace weft::nn
