// Recurrent layers, their cells, and batches of sequences of several lengths.
#pragma once
#include "weft/nn/init.h"
#include "weft/nn/module.h"
#include "weft/option.h"

#pragma GCC visibility push(default)
namespace weft::nn {

namespace utils::rnn {

/// The first element of every sequence, then the second, and so on, with the longest first.
class PackedSequence {
 public:
  PackedSequence(Tensor data, Tensor batch_sizes, Tensor sorted_indices = {},
                 Tensor unsorted_indices = {})
      : fields_{std::move(data), std::move(batch_sizes), std::move(sorted_indices),
                std::move(unsorted_indices)} {}
  const Tensor& data() const { return fields_[0]; }
  const Tensor& batch_sizes() const { return fields_[1]; }
  const Tensor& sorted_indices() const { return fields_[2]; }
  const Tensor& unsorted_indices() const { return fields_[3]; }

 private:
  std::array<Tensor, 4> fields_;
};

PackedSequence pack_padded_sequence(const Tensor& input, const Tensor& lengths,
                                    bool batch_first = false, bool enforce_sorted = true);
std::tuple<Tensor, Tensor> pad_packed_sequence(const PackedSequence& sequence,
                                               bool batch_first = false, double padding_value = 0,
                                               std::optional<int64_t> total_length = {});
Tensor pad_sequence(TensorList sequences, bool batch_first = false, double padding_value = 0,
                    std::string_view padding_side = "right");

}  // namespace utils::rnn

/// Only a plain RNN has a `nonlinearity`, and only an LSTM a `proj_size`. A cell has one layer.
struct RNNOptions {
  RNNOptions(int64_t input_size, int64_t hidden_size)
      : input_size_(input_size), hidden_size_(hidden_size) {}
  WEFT_OPTION(int64_t, input_size);
  WEFT_OPTION(int64_t, hidden_size);
  WEFT_OPTION(int64_t, num_layers) = 1;
  WEFT_OPTION(Nonlinearity, nonlinearity) = kTanh;
  WEFT_OPTION(bool, bias) = true;
  WEFT_OPTION(bool, batch_first) = false;
  WEFT_OPTION(double, dropout) = 0;
  WEFT_OPTION(bool, bidirectional) = false;
  WEFT_OPTION(int64_t, proj_size) = 0;
};
using LSTMOptions = RNNOptions;
using GRUOptions = RNNOptions;
using RNNCellOptions = RNNOptions;
using LSTMCellOptions = RNNOptions;
using GRUCellOptions = RNNOptions;

enum class CellKind : uint8_t { kPlain, kGru, kLstm };

class RecurrentBase : public Module {
 public:
  void reset_parameters() const;
  /// There is nothing to do: the weights may lie anywhere.
  void flatten_parameters() const {}
  std::vector<Tensor> all_weights() const { return parameters(false); }

  RNNOptions options;

 protected:
  using Tensors = std::vector<Tensor>;
  using LstmState = std::tuple<Tensor, Tensor>;
  RecurrentBase(const RNNOptions& options, CellKind kind, bool is_cell);

  /// The outputs, and then the last state. `packing` is null unless the input is its data.
  Tensors run_layers(const Tensor& input, Tensors state,
                     const utils::rnn::PackedSequence* packing) const;
  Tensors run_cell(const Tensor& input, const Tensors& state) const;

  static Tensors listed(const Tensor& state) {
    return state.defined() ? Tensors{state} : Tensors();
  }
  static Tensors listed(const std::optional<LstmState>& state) {
    return state ? Tensors{std::get<0>(*state), std::get<1>(*state)} : Tensors();
  }
  template <typename State>
  static State last_of(const Tensors& results) {
    if constexpr (std::same_as<State, Tensor>) {
      return results.back();
    } else {
      return {results[results.size() - 2], results.back()};
    }
  }

 private:
  std::string mode_;
};

template <CellKind kKind>
class RecurrentImpl : public RecurrentBase {
 public:
  using State = std::conditional_t<kKind == CellKind::kLstm, LstmState, Tensor>;
  using FirstState = std::conditional_t<kKind == CellKind::kLstm, std::optional<LstmState>, Tensor>;
  using Packed = utils::rnn::PackedSequence;

  explicit RecurrentImpl(const RNNOptions& options) : RecurrentBase(options, kKind, false) {}
  RecurrentImpl(int64_t input_size, int64_t hidden_size)
      : RecurrentImpl(RNNOptions(input_size, hidden_size)) {}
  WEFT_DETAIL_CLONED_FROM(options)

  std::tuple<Tensor, State> forward(const Tensor& input, const FirstState& state = {}) const {
    const Tensors results = run_layers(input, listed(state), nullptr);
    return {results[0], last_of<State>(results)};
  }
  std::tuple<Packed, State> forward_with_packed_input(const Packed& input,
                                                      const FirstState& state = {}) const {
    const Tensors results = run_layers(input.data(), listed(state), &input);
    return {{results[0], input.batch_sizes(), input.sorted_indices(), input.unsorted_indices()},
            last_of<State>(results)};
  }
};

template <CellKind kKind>
class CellImpl : public RecurrentBase {
 public:
  explicit CellImpl(const RNNOptions& options) : RecurrentBase(options, kKind, true) {}
  CellImpl(int64_t input_size, int64_t hidden_size)
      : CellImpl(RNNOptions(input_size, hidden_size)) {}
  WEFT_DETAIL_CLONED_FROM(options)

  auto forward(const Tensor& input,
               const typename RecurrentImpl<kKind>::FirstState& state = {}) const {
    return last_of<typename RecurrentImpl<kKind>::State>(run_cell(input, listed(state)));
  }
};

using RNNImpl = RecurrentImpl<CellKind::kPlain>;
using RNNCellImpl = CellImpl<CellKind::kPlain>;
WEFT_MODULE(RNN);
WEFT_MODULE(RNNCell);
using GRUImpl = RecurrentImpl<CellKind::kGru>;
using GRUCellImpl = CellImpl<CellKind::kGru>;
WEFT_MODULE(GRU);
WEFT_MODULE(GRUCell);
using LSTMImpl = RecurrentImpl<CellKind::kLstm>;
using LSTMCellImpl = CellImpl<CellKind::kLstm>;
WEFT_MODULE(LSTM);
WEFT_MODULE(LSTMCell);

}  // namespace weft::nn
#pragma GCC visibility pop
