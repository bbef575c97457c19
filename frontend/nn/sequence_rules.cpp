#include "frontend/nn/sequence_rules.h"

#include "frontend/composite/composite.h"
#include "weft/nn/init.h"

namespace weft::nn {
namespace {

int64_t gates_of(std::string_view mode) {
  if (mode == "LSTM") return 4;
  return mode == "GRU" ? 3 : 1;
}

Tensors zero_state(std::string_view mode, IntArrayRef before, const Tensor& input,
                   const Tensor& state_weight) {
  Tensors state{zeros(joined(before, state_weight.size(1)), input.options())};
  if (mode == "LSTM")
    state.push_back(zeros(joined(before, state_weight.size(0) / 4), input.options()));
  return state;
}

Tensors each_of(TensorList tensors, const auto& change) {
  Tensors changed;
  for (const Tensor& tensor : tensors) changed.push_back(change(tensor));
  return changed;
}

Tensors packed_layers(std::string_view mode, Tensor x, IntArrayRef batch_sizes,
                      const Tensors& state, TensorList weights, int64_t layers, int64_t directions,
                      double p) {
  const int64_t count = layers * directions;
  const size_t each = weights.size() / count;
  std::vector<Tensors> last(state.size());
  for (const Tensor& part : state)
    WEFT_CHECK(part.dim() == 3 && part.size(0) == count,
               "{}: a state of shape {} is not a matrix for each of {} layers and directions", mode,
               part.sizes(), count);
  for (int64_t layer = 0; layer < layers; ++layer) {
    Tensors outputs;
    for (int64_t k = layer * directions; k < (layer + 1) * directions; ++k) {
      const Tensors found =
          recur(mode, x, batch_sizes, each_of(state, [&](const Tensor& part) { return part[k]; }),
                weights.slice(k * each, each), k % directions == 1);
      outputs.push_back(found[0]);
      for (size_t part = 0; part < last.size(); ++part) last[part].push_back(found[part + 1]);
    }
    x = dropout(directions == 1 ? outputs[0] : cat(outputs, 1), p, layer + 1 < layers);
  }
  Tensors results{x};
  for (const Tensors& parts : last) results.push_back(stack(parts));
  return results;
}

// Where each packed element lies in [steps, sequences], row by row.
Tensor packed_places(const Tensor& lengths, int64_t steps) {
  return (arange(steps).unsqueeze(1) < lengths).flatten().nonzero().flatten();
}

}  // namespace

NamedShapes recurrent_shapes(std::string_view mode, int64_t input_size, int64_t hidden_size,
                             int64_t num_layers, bool bias, bool bidirectional, int64_t proj_size) {
  WEFT_CHECK_AS(ValueError,
                hidden_size > 0 && num_layers > 0 && proj_size >= 0 && proj_size < hidden_size &&
                    (proj_size == 0 || mode == "LSTM"),
                "{} cannot have {} layers of {} features, projected to {}", mode, num_layers,
                hidden_size, proj_size);
  const int64_t gates = gates_of(mode) * hidden_size;
  const int64_t width = proj_size > 0 ? proj_size : hidden_size;
  const int64_t directions = bidirectional ? 2 : 1;
  NamedShapes shapes;
  for (int64_t k = 0; k < num_layers * directions; ++k) {
    const auto add = [&](const char* name, const Dims& sizes) {
      shapes.emplace_back(
          fmt::format("{}_l{}{}", name, k / directions, k % directions == 1 ? "_reverse" : ""),
          sizes);
    };
    add("weight_ih", {gates, k < directions ? input_size : width * directions});
    add("weight_hh", {gates, width});
    if (bias) add("bias_ih", {gates});
    if (bias) add("bias_hh", {gates});
    if (proj_size > 0) add("weight_hr", {proj_size, hidden_size});
  }
  return shapes;
}

Tensors recurrent_layers(std::string_view mode, const Tensor& input,
                         OptionalIntArrayRef batch_sizes, TensorList state, TensorList weights,
                         int64_t num_layers, bool bidirectional, bool batch_first, double dropout) {
  const int64_t directions = bidirectional ? 2 : 1;
  WEFT_CHECK(num_layers > 0 && std::ssize(weights) >= 2 * num_layers * directions,
             "{}: there are too few weights", mode);
  if (batch_sizes) {
    WEFT_CHECK(!batch_sizes->empty(), "{}: the sequence is empty", mode);
    const Tensors first =
        state.empty()
            ? zero_state(mode, {num_layers * directions, batch_sizes->front()}, input, weights[1])
            : state.vec();
    return packed_layers(mode, input, *batch_sizes, first, weights, num_layers, directions,
                         dropout);
  }
  WEFT_CHECK_AS(ValueError, input.dim() == 2 || input.dim() == 3,
                "{}: shape {} is not a sequence or a batch of them", mode, input.sizes());
  if (input.dim() == 2) {
    const Tensors batched = each_of(state, [](const Tensor& part) { return part.unsqueeze(1); });
    return each_of(recurrent_layers(mode, input.unsqueeze(1), {}, batched, weights, num_layers,
                                    bidirectional, false, dropout),
                   [](const Tensor& result) { return result.squeeze(1); });
  }
  const Tensor x = batch_first ? input.transpose(0, 1) : input;
  Tensors results = recurrent_layers(mode, x.flatten(0, 1), Dims(x.size(0), x.size(1)), state,
                                     weights, num_layers, bidirectional, false, dropout);
  results[0] = results[0].unflatten(0, leading(x, 1)).transpose(0, batch_first ? 1 : 0);
  return results;
}

Tensors recurrent_cell(std::string_view mode, const Tensor& input, TensorList state,
                       TensorList weights) {
  WEFT_CHECK_AS(ValueError, (input.dim() == 1 || input.dim() == 2) && weights.size() >= 2,
                "{}: shape {} is not a vector or a batch of them", mode, input.sizes());
  const Tensor x = atleast_2d(input);
  const Tensors first =
      state.empty() ? zero_state(mode, x.size(0), x, weights[1]) : each_of(state, atleast_2d);
  return each_of(TensorList(recur(mode, x, x.size(0), first, weights)).slice(1),
                 [&](const Tensor& part) { return input.dim() == 1 ? part.squeeze(0) : part; });
}

Tensors pack_sequences(const Tensor& padded, const Tensor& lengths, bool batch_first,
                       bool is_sorted) {
  const Tensor x = batch_first ? padded.transpose(0, 1) : padded;
  const Tensor given = lengths.to(kCPU, kInt64);
  WEFT_CHECK(given.sizes() == IntArrayRef(x.size(1)) && x.numel() > 0 &&
                 ((given > 0) & (given <= x.size(0))).all().is_nonzero(),
             "pack_padded_sequence: each of {} sequences needs a length from 1 to {}", x.size(1),
             x.size(0));
  const auto [sorted, order] = given.sort(0, true);
  WEFT_CHECK(
      !is_sorted || sorted.equal(given),
      "pack_padded_sequence: the longest sequence must come first. Pass enforce_sorted=False.");
  const auto steps = sorted[0].item<int64_t>();
  const Tensor there = order.to(x.device());
  const Tensor rows = (is_sorted ? x : x.index_select(1, there)).flatten(0, 1);
  Tensors fields{rows.index_select(0, packed_places(sorted, steps).to(x.device())),
                 (arange(steps).unsqueeze(1) < sorted).sum(1)};
  if (!is_sorted) fields.insert(fields.end(), {there, there.argsort()});
  return fields;
}

Pair unpack_sequences(const Tensor& data, const Tensor& batch_sizes,
                      const MaybeTensor& unsorted_indices, bool batch_first, double padding_value,
                      std::optional<int64_t> total_length) {
  const int64_t steps = total_length.value_or(batch_sizes.numel());
  WEFT_CHECK_AS(ValueError, steps >= batch_sizes.numel(),
                "pad_packed_sequence: a sequence of {} does not fit in {}", batch_sizes.numel(),
                steps);
  const auto count = batch_sizes[0].item<int64_t>();
  Tensor lengths = (arange(count).unsqueeze(1) < batch_sizes).sum(1);
  Tensor padded = full(with_size(data.sizes(), 0, steps * count), padding_value, data.options())
                      .index_copy(0, packed_places(lengths, steps).to(data.device()), data)
                      .unflatten(0, {steps, count});
  if (unsorted_indices.defined()) {
    padded = padded.index_select(1, unsorted_indices);
    lengths = lengths.index_select(0, unsorted_indices.cpu());
  }
  return {padded.transpose(0, batch_first ? 1 : 0), lengths};
}

Tensor pad_sequences(TensorList sequences, bool batch_first, double padding_value,
                     std::string_view side) {
  WEFT_CHECK(!sequences.empty() && (side == "left" || side == "right"),
             "pad_sequence: it needs some sequences, and the side left or right");
  int64_t longest = 0;
  for (const Tensor& sequence : sequences) longest = std::max(longest, sequence.size(0));
  const Tensor& first = sequences[0];
  const Dims counts =
      batch_first ? Dims{std::ssize(sequences), longest} : Dims{longest, std::ssize(sequences)};
  const Tensor padded =
      full(joined(counts, first.sizes().slice(1)), padding_value, first.options());
  for (int64_t k = 0; k < std::ssize(sequences); ++k) {
    const int64_t length = sequences[k].size(0);
    padded.select(batch_first ? 0 : 1, k)
        .narrow(0, side == "left" ? longest - length : 0, length)
        .copy_(sequences[k]);
  }
  return padded;
}

NamedShapes attention_shapes(int64_t embed_dim, int64_t num_heads, int64_t kdim, int64_t vdim,
                             bool bias, bool add_bias_kv) {
  WEFT_CHECK_AS(ValueError, num_heads > 0 && embed_dim > 0 && embed_dim % num_heads == 0,
                "{} heads do not divide {} features", num_heads, embed_dim);
  NamedShapes shapes{{"in_proj_weight", {3 * embed_dim, embed_dim}}};
  if (kdim != embed_dim || vdim != embed_dim)
    shapes = {{"q_proj_weight", {embed_dim, embed_dim}},
              {"k_proj_weight", {embed_dim, kdim}},
              {"v_proj_weight", {embed_dim, vdim}}};
  if (bias) shapes.emplace_back("in_proj_bias", Dims{3 * embed_dim});
  if (add_bias_kv)
    shapes.insert(shapes.end(), {{"bias_k", {1, 1, embed_dim}}, {"bias_v", {1, 1, embed_dim}}});
  return shapes;
}

void reset_attention(TensorList parameters, const MaybeTensor& out_bias) {
  for (const Tensor& parameter : parameters) {
    if (parameter.dim() == 1) init::zeros_(parameter);
    if (parameter.dim() == 2) init::xavier_uniform_(parameter);
    if (parameter.dim() == 3) init::xavier_normal_(parameter);
  }
  if (out_bias.defined()) init::zeros_(out_bias);
}

Tensors multi_head_attention(TensorList inputs, TensorList weights, const MaybeTensor& bias,
                             const Tensor& out_weight, const MaybeTensor& out_bias,
                             bool batch_first, int64_t num_heads, const MaybeTensor& bias_k,
                             const MaybeTensor& bias_v, bool add_zero_attn, double dropout_p,
                             const MaybeTensor& key_padding_mask, const MaybeTensor& attn_mask,
                             bool need_weights, bool average_weights) {
  WEFT_CHECK(inputs.size() == 3 && (weights.size() == 1 || weights.size() == 3),
             "attention needs a query, a key and a value, and one weight or three");
  const bool has_batch = inputs[0].dim() == 3;
  const int64_t batch_dim = batch_first ? 0 : 1;
  const Tensors own = weights.size() == 1 ? weights[0].chunk(3) : weights.vec();
  const Tensors biases = bias.defined() ? bias.chunk(3) : Tensors(3);
  Tensors projected;
  for (size_t k = 0; k < 3; ++k) {
    require_rank(inputs[k], has_batch ? 3 : 2);
    const Tensor x = linear(inputs[k], own.at(k), biases.at(k));
    projected.push_back(has_batch ? x.transpose(0, batch_dim) : x.unsqueeze(0));
  }
  Tensors results =
      attend(projected[0], projected[1], projected[2], num_heads, bias_k, bias_v, add_zero_attn,
             dropout_p, key_padding_mask, attn_mask, need_weights, average_weights);
  results[0] =
      linear(has_batch ? results[0].transpose(0, batch_dim) : results[0], out_weight, out_bias);
  return has_batch ? results
                   : each_of(results, [](const Tensor& result) { return result.squeeze(0); });
}

}  // namespace weft::nn
