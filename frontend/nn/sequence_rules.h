// The rules of the layers that work on sequences, as in rules.h.
#pragma once
#include "frontend/nn/rules.h"

namespace weft::nn {

using NamedShapes = std::vector<std::pair<std::string, Dims>>;

/// The weights of a stack of recurrent layers, in PyTorch's order. `mode` is a cell of `recur`.
NamedShapes recurrent_shapes(std::string_view mode, int64_t input_size, int64_t hidden_size,
                             int64_t num_layers, bool bias, bool bidirectional, int64_t proj_size);
/// Gives the outputs and then the last state. With `batch_sizes`, the input is packed. No state
/// stands for zeros.
std::vector<Tensor> recurrent_layers(std::string_view mode, const Tensor& input,
                                     OptionalIntArrayRef batch_sizes, TensorList state,
                                     TensorList weights, int64_t num_layers, bool bidirectional,
                                     bool batch_first, double dropout);
std::vector<Tensor> recurrent_cell(std::string_view mode, const Tensor& input, TensorList state,
                                   TensorList weights);

/// The fields of a `PackedSequence`. The last two are left out if it `is_sorted`.
std::vector<Tensor> pack_sequences(const Tensor& padded, const Tensor& lengths, bool batch_first,
                                   bool is_sorted);
/// The padded sequences, and their lengths.
std::tuple<Tensor, Tensor> unpack_sequences(const Tensor& data, const Tensor& batch_sizes,
                                            const MaybeTensor& unsorted_indices, bool batch_first,
                                            double padding_value,
                                            std::optional<int64_t> total_length);
Tensor pad_sequences(TensorList sequences, bool batch_first, double padding_value,
                     std::string_view side);

/// An attention layer's own parameters, without those of its last projection.
NamedShapes attention_shapes(int64_t embed_dim, int64_t num_heads, int64_t kdim, int64_t vdim,
                             bool bias, bool add_bias_kv);
void reset_attention(TensorList parameters, const MaybeTensor& out_bias);
/// `inputs` are the query, key and value. They have a weight each, or one for all. It gives what
/// `attend` does.
std::vector<Tensor> multi_head_attention(TensorList inputs, TensorList weights,
                                         const MaybeTensor& bias, const Tensor& out_weight,
                                         const MaybeTensor& out_bias, bool batch_first,
                                         int64_t num_heads, const MaybeTensor& bias_k,
                                         const MaybeTensor& bias_v, bool add_zero_attn,
                                         double dropout_p, const MaybeTensor& key_padding_mask,
                                         const MaybeTensor& attn_mask, bool need_weights,
                                         bool average_weights);

}  // namespace weft::nn
