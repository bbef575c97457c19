// Attention, and the transformer's layers. As in libtorch, sequences are [length, batch, features].
#pragma once
#include "weft/nn/any.h"
#include "weft/nn/containers.h"
#include "weft/nn/init.h"
#include "weft/nn/layers.h"

#pragma GCC visibility push(default)
namespace weft {

struct GeluChoice {};
inline constexpr GeluChoice kGELU;

namespace nn {

struct MultiheadAttentionOptions {
  MultiheadAttentionOptions(int64_t embed_dim, int64_t num_heads)
      : embed_dim_(embed_dim), num_heads_(num_heads) {}
  WEFT_OPTION(int64_t, embed_dim);
  WEFT_OPTION(int64_t, num_heads);
  WEFT_OPTION(double, dropout) = 0;
  WEFT_OPTION(bool, bias) = true;
  WEFT_OPTION(bool, add_bias_kv) = false;
  WEFT_OPTION(bool, add_zero_attn) = false;
  WEFT_OPTION(int64_t, kdim) = embed_dim_;
  WEFT_OPTION(int64_t, vdim) = embed_dim_;
};

struct MultiheadAttentionImpl : Module {
  explicit MultiheadAttentionImpl(const MultiheadAttentionOptions& options);
  MultiheadAttentionImpl(int64_t embed_dim, int64_t num_heads)
      : MultiheadAttentionImpl(MultiheadAttentionOptions(embed_dim, num_heads)) {}
  std::tuple<Tensor, Tensor> forward(const Tensor& query, const Tensor& key, const Tensor& value,
                                     const Tensor& key_padding_mask = {}, bool need_weights = true,
                                     const Tensor& attn_mask = {},
                                     bool average_attn_weights = true) const;
  WEFT_DETAIL_CLONED_FROM(options)

  MultiheadAttentionOptions options;
  Linear out_proj{nullptr};
  Tensor in_proj_weight, q_proj_weight, k_proj_weight, v_proj_weight, in_proj_bias, bias_k, bias_v;
};
WEFT_MODULE(MultiheadAttention);

/// `kReLU`, `kGELU` or a function.
struct Activation {
  Activation(Nonlinearity kind);
  Activation(GeluChoice /*gelu*/) : function([](const Tensor& x) { return gelu(x); }) {}
  Activation(std::invocable<const Tensor&> auto function) : function(std::move(function)) {}
  std::function<Tensor(const Tensor&)> function;
};

struct TransformerLayerOptions {
  TransformerLayerOptions(int64_t d_model, int64_t nhead) : d_model_(d_model), nhead_(nhead) {}
  WEFT_OPTION(int64_t, d_model);
  WEFT_OPTION(int64_t, nhead);
  WEFT_OPTION(int64_t, dim_feedforward) = 2048;
  WEFT_OPTION(double, dropout) = 0.1;
  WEFT_OPTION(Activation, activation) = kReLU;
};
using TransformerEncoderLayerOptions = TransformerLayerOptions;
using TransformerDecoderLayerOptions = TransformerLayerOptions;

/// Some attention and then a small network, each around a residual connection.
class TransformerLayerBase : public Module {
 public:
  TransformerLayerOptions options;
  MultiheadAttention self_attn{nullptr}, multihead_attn{nullptr};
  Linear linear1{nullptr}, linear2{nullptr};
  LayerNorm norm1{nullptr}, norm2{nullptr}, norm3{nullptr};

 protected:
  TransformerLayerBase(TransformerLayerOptions given, bool has_memory);
  Tensor attend_to(const Tensor& x, const Tensor& memory, const MultiheadAttention& attention,
                   const Tensor& mask, const Tensor& padding) const;
  Tensor feed_forward(const Tensor& x) const;
};

struct TransformerEncoderLayerImpl : TransformerLayerBase {
  explicit TransformerEncoderLayerImpl(const TransformerLayerOptions& options)
      : TransformerLayerBase(options, false) {}
  TransformerEncoderLayerImpl(int64_t d_model, int64_t nhead)
      : TransformerLayerBase({d_model, nhead}, false) {}
  WEFT_DETAIL_CLONED_FROM(options)
  Tensor forward(const Tensor& src, const Tensor& src_mask = {},
                 const Tensor& src_key_padding_mask = {}) const {
    return norm2(
        feed_forward(norm1(attend_to(src, src, self_attn, src_mask, src_key_padding_mask))));
  }
};
WEFT_MODULE(TransformerEncoderLayer);

struct TransformerDecoderLayerImpl : TransformerLayerBase {
  explicit TransformerDecoderLayerImpl(const TransformerLayerOptions& options)
      : TransformerLayerBase(options, true) {}
  TransformerDecoderLayerImpl(int64_t d_model, int64_t nhead)
      : TransformerLayerBase({d_model, nhead}, true) {}
  WEFT_DETAIL_CLONED_FROM(options)
  Tensor forward(const Tensor& tgt, const Tensor& memory, const Tensor& tgt_mask = {},
                 const Tensor& memory_mask = {}, const Tensor& tgt_key_padding_mask = {},
                 const Tensor& memory_key_padding_mask = {}) const {
    const Tensor x = norm1(attend_to(tgt, tgt, self_attn, tgt_mask, tgt_key_padding_mask));
    return norm3(feed_forward(
        norm2(attend_to(x, memory, multihead_attn, memory_mask, memory_key_padding_mask))));
  }
};
WEFT_MODULE(TransformerDecoderLayer);

template <typename Layer>
struct TransformerStackOptions {
  TransformerStackOptions(Layer layer, int64_t num_layers)
      : layer_(std::move(layer)), num_layers_(num_layers) {}
  TransformerStackOptions(const TransformerLayerOptions& layer, int64_t num_layers)
      : layer_(layer), num_layers_(num_layers) {}
  WEFT_OPTION(Layer, layer);
  WEFT_OPTION(int64_t, num_layers);
  WEFT_OPTION(AnyModule, norm);
};

/// Its layers start as copies of the one that it is given.
template <typename Layer>
struct TransformerStackImpl : Module {
  explicit TransformerStackImpl(const TransformerStackOptions<Layer>& options)
      : options(options), norm(options.norm()) {
    for (int64_t k = 0; k < options.num_layers(); ++k) layers->push_back(options.layer()->clone());
    register_module("layers", layers);
    if (!norm.is_empty()) register_module("norm", norm.ptr());
  }
  TransformerStackImpl(const Layer& layer, int64_t num_layers)
      : TransformerStackImpl(TransformerStackOptions<Layer>(layer, num_layers)) {}
  WEFT_DETAIL_CLONED_FROM(TransformerStackOptions<Layer>(options).norm(norm.clone()))

  /// The other arguments are those of a layer.
  Tensor forward(Tensor x, const Tensor& a = {}, const Tensor& b = {}, const Tensor& c = {},
                 const Tensor& d = {}, const Tensor& e = {}) const {
    for (const Pointer& layer : *layers) {
      if constexpr (std::same_as<Layer, TransformerEncoderLayer>) {
        x = layer->as<Layer>()->forward(x, a, b);
      } else {
        x = layer->as<Layer>()->forward(x, a, b, c, d, e);
      }
    }
    return norm.is_empty() ? x : norm.forward(x);
  }

  TransformerStackOptions<Layer> options;
  ModuleList layers;
  AnyModule norm;
};
using TransformerEncoderOptions = TransformerStackOptions<TransformerEncoderLayer>;
using TransformerEncoderImpl = TransformerStackImpl<TransformerEncoderLayer>;
WEFT_MODULE(TransformerEncoder);
using TransformerDecoderOptions = TransformerStackOptions<TransformerDecoderLayer>;
using TransformerDecoderImpl = TransformerStackImpl<TransformerDecoderLayer>;
WEFT_MODULE(TransformerDecoder);

struct TransformerOptions {
  TransformerOptions(int64_t d_model = 512, int64_t nhead = 8, int64_t num_encoder_layers = 6,
                     int64_t num_decoder_layers = 6)
      : d_model_(d_model),
        nhead_(nhead),
        num_encoder_layers_(num_encoder_layers),
        num_decoder_layers_(num_decoder_layers) {}
  WEFT_OPTION(int64_t, d_model);
  WEFT_OPTION(int64_t, nhead);
  WEFT_OPTION(int64_t, num_encoder_layers);
  WEFT_OPTION(int64_t, num_decoder_layers);
  WEFT_OPTION(int64_t, dim_feedforward) = 2048;
  WEFT_OPTION(double, dropout) = 0.1;
  WEFT_OPTION(Activation, activation) = kReLU;
};

struct TransformerImpl : Module {
  explicit TransformerImpl(TransformerOptions given = {});
  TransformerImpl(int64_t d_model, int64_t nhead)
      : TransformerImpl(TransformerOptions(d_model, nhead)) {}
  Tensor forward(const Tensor& src, const Tensor& tgt, const Tensor& src_mask = {},
                 const Tensor& tgt_mask = {}, const Tensor& memory_mask = {},
                 const Tensor& src_key_padding_mask = {}, const Tensor& tgt_key_padding_mask = {},
                 const Tensor& memory_key_padding_mask = {}) const {
    return decoder(tgt, encoder(src, src_mask, src_key_padding_mask), tgt_mask, memory_mask,
                   tgt_key_padding_mask, memory_key_padding_mask);
  }
  static Tensor generate_square_subsequent_mask(int64_t size);
  WEFT_DETAIL_CLONED_FROM(options)

  TransformerOptions options;
  TransformerEncoder encoder{nullptr};
  TransformerDecoder decoder{nullptr};
};
WEFT_MODULE(Transformer);

}  // namespace nn

}  // namespace weft
#pragma GCC visibility pop
