// Layers with weights that take two tensors.
#pragma once
#include "weft/nn/layers.h"

#pragma GCC visibility push(default)
namespace weft {

struct MaxChoice {};
inline constexpr MaxChoice kMax;

namespace nn {

struct BilinearOptions {
  BilinearOptions(int64_t in1_features, int64_t in2_features, int64_t out_features)
      : in1_features_(in1_features), in2_features_(in2_features), out_features_(out_features) {}
  WEFT_OPTION(int64_t, in1_features);
  WEFT_OPTION(int64_t, in2_features);
  WEFT_OPTION(int64_t, out_features);
  WEFT_OPTION(bool, bias) = true;
};

struct BilinearImpl : Module {
  explicit BilinearImpl(const BilinearOptions& options);
  BilinearImpl(int64_t in1_features, int64_t in2_features, int64_t out_features)
      : BilinearImpl(BilinearOptions(in1_features, in2_features, out_features)) {}
  Tensor forward(const Tensor& input1, const Tensor& input2) const {
    return bilinear(input1, input2, weight, bias);
  }
  WEFT_DETAIL_CLONED_FROM(options)

  BilinearOptions options;
  Tensor weight, bias;
};
WEFT_MODULE(Bilinear);

/// `kSum`, `kMean` or `kMax`.
struct EmbeddingBagMode {
  EmbeddingBagMode(LossReduction kind) : name(kind == kSum ? "sum" : "mean") {}
  EmbeddingBagMode(MaxChoice /*max*/) : name("max") {}
  std::string_view name;
};

struct EmbeddingBagOptions {
  EmbeddingBagOptions(int64_t num_embeddings, int64_t embedding_dim)
      : num_embeddings_(num_embeddings), embedding_dim_(embedding_dim) {}
  WEFT_OPTION(int64_t, num_embeddings);
  WEFT_OPTION(int64_t, embedding_dim);
  WEFT_OPTION(std::optional<int64_t>, padding_idx);
  WEFT_OPTION(std::optional<double>, max_norm);
  WEFT_OPTION(double, norm_type) = 2;
  WEFT_OPTION(bool, scale_grad_by_freq) = false;
  WEFT_OPTION(EmbeddingBagMode, mode) = kMean;
  WEFT_OPTION(bool, sparse) = false;
  WEFT_OPTION(bool, include_last_offset) = false;
};

struct EmbeddingBagImpl : Module {
  explicit EmbeddingBagImpl(const EmbeddingBagOptions& options);
  EmbeddingBagImpl(int64_t num_embeddings, int64_t embedding_dim)
      : EmbeddingBagImpl(EmbeddingBagOptions(num_embeddings, embedding_dim)) {}
  Tensor forward(const Tensor& input, const Tensor& offsets = {},
                 const Tensor& per_sample_weights = {}) const;
  WEFT_DETAIL_CLONED_FROM(options)

  EmbeddingBagOptions options;
  Tensor weight;
};
WEFT_MODULE(EmbeddingBag);

}  // namespace nn
}  // namespace weft
#pragma GCC visibility pop
