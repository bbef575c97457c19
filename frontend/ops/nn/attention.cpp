// Scaled dot-product attention. It is a routine, unless its weights are needed as values: for
// dropout, for the gradient of a mask, or to differentiate it twice.
#include <cmath>

#include "frontend/ops/broadcast.h"
#include "frontend/ops/creation/random_field.h"
#include "frontend/ops/nn/dropout.h"
#include "frontend/ops/nn/generated/definitions.h"
#include "frontend/tensor/own_rule.h"
#include "ir/routines/attention.h"
#include "weft/checkpoint.h"
#include "weft/generated/indexing.h"
#include "weft/generated/linalg.h"
#include "weft/generated/reductions.h"
#include "weft/generated/shape.h"

namespace weft {
namespace {

using enum attention::Operand;

// Weights that are needed as values may be made for a band of queries at a time. A band has about
// so many, but enough queries for its products to run at full speed.
constexpr int64_t kWeightsPerBand = int64_t{1} << 23;
constexpr int64_t kMinQueriesPerBand = 128;
// Computing them again took 1.4 times as long as storing them, for 512 to 8192 keys on a CPU. So up
// to 128 MB are stored. Causal bands lost nothing, since they skip the later keys.
constexpr int64_t kMaxStoredWeights = int64_t{1} << 25;

Dims with_matrix(IntArrayRef batch, int64_t rows, int64_t columns) {
  Dims sizes = to_dims(batch);
  sizes.insert(sizes.end(), {rows, columns});
  return sizes;
}

// Each head of the keys or values serves a run of the queries' heads.
Tensor for_each_head(const Tensor& shared, const Tensor& query) {
  WEFT_CHECK(shared.dim() > 2 && query.dim() > 2 && shared.size(-3) > 0 &&
                 query.size(-3) % shared.size(-3) == 0,
             "the heads of shape {} do not divide those of the query, {}", shared.sizes(),
             query.sizes());
  Dims sizes = to_dims(shared.sizes());
  sizes.insert(sizes.end() - 2, query.size(-3) / shared.size(-3));
  return shared.unsqueeze(-3).expand(sizes).flatten(-4, -3);
}

// A row in which every key is masked attends to nothing.
Tensor weights_of(const Variables& operands, RoutineOptions options, int64_t first_query = 0) {
  const auto operand = [&](size_t k) { return make_tensor(operands[k]); };
  Tensor scores = matmul(operand(kQueries), operand(kKeys).mT()) * operand(kScale);
  if (options.has(RoutineOptions::kCausal)) {
    const Variable x = read(scores);
    const Variable ahead =
        coordinate(x.sizes(), x.rank() - 1) - coordinate(x.sizes(), x.rank() - 2);
    scores = make_tensor(choose(ahead <= ahead.scalar(first_query), x, x.constant(-INFINITY)));
  }
  if (operands[kBias].rank() == 1 || scores.numel() == 0) return softmax(scores, -1);
  scores = scores + operand(kBias);
  const Tensor is_blind = scores.detach().amax(-1, true) == -INFINITY;
  return where(is_blind, 0, where(is_blind, 0, scores).softmax(-1));
}

Variables gradients_in_ops(const RuleInputs& in, RoutineOptions options) {
  const auto operand = [&](size_t k) { return make_tensor(in.operands[k]); };
  const Tensor grad = make_tensor(in.grad);
  const Tensor weights = weights_of(in.operands, options);
  const Tensor products = weights * matmul(grad, operand(kValues).mT());
  const Tensor of_scores = (products - weights * products.sum(-1, true)) * operand(kScale);
  return {read(matmul(of_scores, operand(kKeys))), read(matmul(of_scores.mT(), operand(kQueries))),
          read(matmul(weights.mT(), grad))};
}

Variable attend(Variables operands, RoutineOptions options) {
  const auto detached = [](Variables all) {
    for (Variable& x : all) x = x.detached();
    return all;
  };
  const Variables results = call_routine(Op::kAttention, detached(operands), options);
  operands.push_back(results[1]);
  return with_rule(results[0], operands, Saves::kOperandsAndResult, [=](const RuleInputs& in) {
    if (in.shared.empty() && is_differentiating()) in.shared = gradients_in_ops(in, options);
    if (in.shared.empty()) {
      Variables all = in.operands;
      all.insert(all.end(),
                 {in.grad, (in.grad * in.result).reduce(Op::kSum, axis_bit(in.grad.rank() - 1))});
      in.shared = call_routine(Op::kAttentionGradient, detached(all), options);
    }
    return in.shared[in.position];
  });
}

// The backward pass computes each band's weights again, so memory is still linear in the length.
// The dropout is that of all the weights at once, however they are cut.
Variable attend_in_ops(const Variables& operands, RoutineOptions options, const Dims& scores,
                       double dropout_p) {
  const Layout all = Layout::contiguous(scores);
  const int64_t rows = std::ssize(scores) - 2;
  const int64_t queries = scores[rows];
  const bool is_causal = options.has(RoutineOptions::kCausal);
  std::optional<RandomField> draw;
  if (dropout_p != 0 && all.numel() > 0) draw.emplace(scores, std::nullopt);
  const auto band = [&](int64_t first, int64_t count) {
    const int64_t keys = is_causal ? std::min(first + count, scores.back()) : scores.back();
    const Layout window = all.narrowed(rows, first, count).narrowed(rows + 1, 0, keys);
    Variables own = operands;
    own[kQueries] = own[kQueries].narrow(rows, first, count);
    own[kKeys] = own[kKeys].narrow(rows, 0, keys);
    if (own[kBias].rank() > 1) own[kBias] = own[kBias].view(window);
    Tensor weights = weights_of(own, options, first);
    if (draw) weights = apply_dropout(weights, draw->part(kFloat32, window), dropout_p);
    return read(matmul(weights, make_tensor(own[kValues].narrow(rows, 0, keys))));
  };
  if (all.numel() <= (is_causal ? kWeightsPerBand : kMaxStoredWeights) ||
      queries <= kMinQueriesPerBand)
    return band(0, queries);
  const int64_t fitting = kWeightsPerBand / (all.numel() / queries);
  const int64_t step = std::max(fitting - fitting % kMinQueriesPerBand, kMinQueriesPerBand);
  Variables bands;
  for (int64_t first = 0; first < queries; first += step)
    bands.push_back(utils::checkpoint(band, first, std::min(step, queries - first)));
  return concatenate(bands, rows);
}

}  // namespace

Tensor NnOps::scaled_dot_product_attention(const Tensor& query, const Tensor& key,
                                           const Tensor& value,
                                           const std::optional<Tensor>& attn_mask, double dropout_p,
                                           bool is_causal, std::optional<double> scale,
                                           bool enable_gqa) {
  require_floats(query);
  check_same_dtype(query, key);
  check_same_dtype(query, value);
  WEFT_CHECK(query.dim() > 1 && key.dim() > 1 && value.dim() > 1 &&
                 query.size(-1) == key.size(-1) && key.size(-2) == value.size(-2),
             "shapes {}, {} and {} must end in [queries, width], [keys, width] and [keys, any]",
             query.sizes(), key.sizes(), value.sizes());
  WEFT_CHECK(!is_given(attn_mask) || !is_causal, "takes a mask or is_causal, but not both");
  check_dropout_probability(dropout_p);
  const std::array given{widen(query), widen(enable_gqa ? for_each_head(key, query) : key),
                         widen(enable_gqa ? for_each_head(value, query) : value)};
  Dims batch;
  for (const Tensor& x : given) batch = broadcast_sizes(batch, x.sizes().slice(0, x.dim() - 2));
  const Dims scores = with_matrix(batch, query.size(-2), key.size(-2));
  check_sizes(scores);
  const ScalarType dtype = given[0].scalar_type();
  Variables operands;
  for (const Tensor& x : given)
    operands.push_back(read(x).expand(with_matrix(batch, x.size(-2), x.size(-1))));
  operands.push_back(constant(dtype, {0}, 0));
  operands.push_back(run_time_scalar(
      dtype, {}, scale.value_or(1 / std::sqrt(std::max<int64_t>(query.size(-1), 1)))));
  if (is_given(attn_mask)) {
    const ScalarType own = attn_mask->scalar_type();
    WEFT_CHECK(own == kBool || own == kFloat32 || own == query.scalar_type(),
               "the mask is {}, but must be bool or {}", own, query.scalar_type());
    WEFT_CHECK(broadcast_sizes(attn_mask->sizes(), scores) == scores,
               "a mask of shape {} does not fit scores of shape {}", attn_mask->sizes(),
               IntArrayRef(scores));
    const Variable mask = read(*attn_mask);
    const Variable zero = constant(dtype, mask.sizes(), 0);
    operands[kBias] =
        (own == kBool ? choose(mask, zero, zero.constant(-INFINITY)) : mask.cast(dtype))
            .expand(scores);
  }
  // TF32 holds all of a half's bits.
  const RoutineOptions options =
      RoutineOptions{}
          .with(RoutineOptions::kCausal, is_causal)
          .with(RoutineOptions::kRoundsInput, query.is_cuda() && dtype != query.scalar_type());
  const bool needs_weights = dropout_p != 0 || (is_differentiating() && operands[kBias].history);
  return make_tensor(needs_weights ? attend_in_ops(operands, options, scores, dropout_p)
                                   : attend(operands, options))
      .to(query.scalar_type());
}

}  // namespace weft
