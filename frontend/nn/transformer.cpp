#include "weft/nn/transformer.h"

#include <cmath>
#include <map>

#include "frontend/nn/sequence_rules.h"
#include "support/check.h"

namespace weft::nn {

MultiheadAttentionImpl::MultiheadAttentionImpl(const MultiheadAttentionOptions& options)
    : options(options) {
  const std::map<std::string, Tensor*> members{{"in_proj_weight", &in_proj_weight},
                                               {"q_proj_weight", &q_proj_weight},
                                               {"k_proj_weight", &k_proj_weight},
                                               {"v_proj_weight", &v_proj_weight},
                                               {"in_proj_bias", &in_proj_bias},
                                               {"bias_k", &bias_k},
                                               {"bias_v", &bias_v}};
  const int64_t width = options.embed_dim();
  for (const auto& [name, sizes] :
       attention_shapes(width, options.num_heads(), options.kdim(), options.vdim(), options.bias(),
                        options.add_bias_kv()))
    *members.at(name) = register_parameter(name, weft::empty(sizes));
  out_proj = register_module("out_proj", Linear(LinearOptions(width, width).bias(options.bias())));
  reset_attention(parameters(false), out_proj->bias);
}

std::tuple<Tensor, Tensor> MultiheadAttentionImpl::forward(
    const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& key_padding_mask,
    bool need_weights, const Tensor& attn_mask, bool average_attn_weights) const {
  const auto weights = in_proj_weight.defined()
                           ? std::vector{in_proj_weight}
                           : std::vector{q_proj_weight, k_proj_weight, v_proj_weight};
  const std::vector<Tensor> results =
      multi_head_attention({query, key, value}, weights, in_proj_bias, out_proj->weight,
                           out_proj->bias, false, options.num_heads(), bias_k, bias_v,
                           options.add_zero_attn(), is_training() ? options.dropout() : 0,
                           key_padding_mask, attn_mask, need_weights, average_attn_weights);
  return {results[0], need_weights ? results[1] : Tensor()};
}

Activation::Activation(Nonlinearity kind) : function([](const Tensor& x) { return x.relu(); }) {
  WEFT_CHECK(kind == kReLU, "a transformer's activation is kReLU, kGELU or a function");
}

TransformerLayerBase::TransformerLayerBase(TransformerLayerOptions given, bool has_memory)
    : options(std::move(given)) {
  const int64_t width = options.d_model();
  const auto attention = [&](const char* name) {
    return register_module(
        name, MultiheadAttention(
                  MultiheadAttentionOptions(width, options.nhead()).dropout(options.dropout())));
  };
  const auto norm = [&](const char* name) {
    return register_module(name, LayerNorm(LayerNormOptions({width})));
  };
  self_attn = attention("self_attn");
  if (has_memory) multihead_attn = attention("multihead_attn");
  linear1 = register_module("linear1", Linear(width, options.dim_feedforward()));
  linear2 = register_module("linear2", Linear(options.dim_feedforward(), width));
  norm1 = norm("norm1");
  norm2 = norm("norm2");
  if (has_memory) norm3 = norm("norm3");
}

Tensor TransformerLayerBase::attend_to(const Tensor& x, const Tensor& memory,
                                       const MultiheadAttention& attention, const Tensor& mask,
                                       const Tensor& padding) const {
  return x + dropout(std::get<0>(attention(x, memory, memory, padding, false, mask)),
                     options.dropout(), is_training());
}

Tensor TransformerLayerBase::feed_forward(const Tensor& x) const {
  const auto dropped = [&](const Tensor& y) {
    return dropout(y, options.dropout(), is_training());
  };
  return x + dropped(linear2(dropped(options.activation().function(linear1(x)))));
}

TransformerImpl::TransformerImpl(TransformerOptions given) : options(std::move(given)) {
  const auto layer = TransformerLayerOptions(options.d_model(), options.nhead())
                         .dim_feedforward(options.dim_feedforward())
                         .dropout(options.dropout())
                         .activation(options.activation());
  const auto norm = [&] { return AnyModule(LayerNorm(LayerNormOptions({options.d_model()}))); };
  encoder = register_module(
      "encoder", TransformerEncoder(
                     TransformerEncoderOptions(layer, options.num_encoder_layers()).norm(norm())));
  decoder = register_module(
      "decoder", TransformerDecoder(
                     TransformerDecoderOptions(layer, options.num_decoder_layers()).norm(norm())));
  for (const Tensor& parameter : parameters()) {
    if (parameter.dim() > 1) init::xavier_uniform_(parameter);
  }
}

Tensor TransformerImpl::generate_square_subsequent_mask(int64_t size) {
  return full({size, size}, -INFINITY).triu(1);
}

}  // namespace weft::nn
