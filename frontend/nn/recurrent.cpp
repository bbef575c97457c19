#include "weft/nn/recurrent.h"

#include "frontend/nn/sequence_rules.h"
#include "support/check.h"
#include "weft/functions.h"

namespace weft::nn {
namespace utils::rnn {

PackedSequence pack_padded_sequence(const Tensor& input, const Tensor& lengths, bool batch_first,
                                    bool enforce_sorted) {
  std::vector<Tensor> fields = pack_sequences(input, lengths, batch_first, enforce_sorted);
  fields.resize(4);
  return {fields[0], fields[1], fields[2], fields[3]};
}

std::tuple<Tensor, Tensor> pad_packed_sequence(const PackedSequence& sequence, bool batch_first,
                                               double padding_value,
                                               std::optional<int64_t> total_length) {
  return unpack_sequences(sequence.data(), sequence.batch_sizes(), sequence.unsorted_indices(),
                          batch_first, padding_value, total_length);
}

Tensor pad_sequence(TensorList sequences, bool batch_first, double padding_value,
                    std::string_view padding_side) {
  return pad_sequences(sequences, batch_first, padding_value, padding_side);
}

}  // namespace utils::rnn

RecurrentBase::RecurrentBase(const RNNOptions& options, CellKind kind, bool is_cell)
    : options(options), mode_(kind == CellKind::kLstm ? "LSTM" : "GRU") {
  WEFT_CHECK(options.nonlinearity() == kTanh || options.nonlinearity() == kReLU,
             "an RNN's nonlinearity is kTanh or kReLU");
  if (kind == CellKind::kPlain) mode_ = options.nonlinearity() == kTanh ? "RNN_TANH" : "RNN_RELU";
  for (const auto& [name, sizes] :
       recurrent_shapes(mode_, options.input_size(), options.hidden_size(), options.num_layers(),
                        options.bias(), options.bidirectional(), options.proj_size()))
    register_parameter(is_cell ? name.substr(0, name.rfind("_l0")) : name, weft::empty(sizes));
  reset_parameters();
}

void RecurrentBase::reset_parameters() const {
  reset_uniformly(all_weights(), options.hidden_size());
}

RecurrentBase::Tensors RecurrentBase::run_layers(const Tensor& input, Tensors state,
                                                 const utils::rnn::PackedSequence* packing) const {
  const auto reorder = [](std::span<Tensor> parts, const Tensor& order) {
    for (Tensor& part : parts) part = order.defined() ? part.index_select(1, order) : part;
  };
  std::vector<int64_t> batch_sizes;
  if (packing != nullptr) {
    batch_sizes = packing->batch_sizes().to_vector<int64_t>();
    reorder(state, packing->sorted_indices());
  }
  Tensors results = recurrent_layers(
      mode_, input, packing != nullptr ? OptionalIntArrayRef(batch_sizes) : std::nullopt, state,
      all_weights(), options.num_layers(), options.bidirectional(), options.batch_first(),
      is_training() ? options.dropout() : 0);
  if (packing != nullptr) reorder(std::span(results).subspan(1), packing->unsorted_indices());
  return results;
}

RecurrentBase::Tensors RecurrentBase::run_cell(const Tensor& input, const Tensors& state) const {
  return recurrent_cell(mode_, input, state, all_weights());
}

}  // namespace weft::nn
