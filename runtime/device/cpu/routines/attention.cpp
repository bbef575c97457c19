// Attention with an online softmax, as in FlashAttention. A block of queries meets one block of
// keys after another. Each row keeps its largest score so far and its sum, and scales down what it
// has when that score rises. So the scores stay in cache, and memory is linear in the lengths.
// Blocks that a causal mask hides are skipped.
#include "ir/routines/attention.h"

#include <cmath>

#include "runtime/device/cpu/partition.h"
#include "runtime/device/cpu/routines/matmul_blocks.h"
#include "runtime/device/task_queue.h"
#include "runtime/device/thread_pool.h"

namespace weft::cpu {
namespace {

using enum attention::Operand;

// A block of keys and values fits L2, and is used by enough queries to pay for bringing it there.
// These are whole tiles of 6 or 8 rows, and whole panels.
constexpr int64_t kQueriesPerBlock = 48, kKeysPerBlock = 256;
constexpr size_t kFirstGradient = kDots + 1;

struct Heads {
  Heads(const Call& call, std::span<const int64_t> symbols)
      : is_causal(call.options.has(RoutineOptions::kCausal)) {
    batch = bound(call.operands[kQueries].sizes, symbols);
    const Dims values = bound(call.operands[kValues].sizes, symbols);
    queries = batch.end()[-2];
    width = batch.back();
    keys = values.end()[-2];
    value_width = values.back();
    batch.erase(batch.end() - 2, batch.end());
    for (const Call::Argument& operand : call.operands)
      strides.push_back(bound(operand.strides, symbols));
  }

  template <typename T>
  Matrix<const T> matrix(const Addresses& addresses, size_t operand, int64_t head) const {
    return entry_of(static_cast<const T*>(addresses[operand]), batch, strides[operand], head);
  }
  bool has_bias() const { return strides[kBias].size() > 1; }
  // For the queries before `end`.
  int64_t keys_seen(int64_t end) const { return is_causal ? std::min(keys, end) : keys; }
  double multiply_adds() const {
    return static_cast<double>(product(batch) * queries) *
           static_cast<double>(keys * (width + value_width));
  }

  bool is_causal;
  Dims batch;
  int64_t queries, keys, width, value_width;
  absl::InlinedVector<Dims, kFirstGradient> strides;
};

// One thread's work on one head.
template <typename T>
class Head {
 public:
  Head(const Heads& heads, const CompiledMatmul& code, SoftmaxEntry softmax, bool is_gradient,
       Scratch& scratch)
      : h_(heads),
        multiplier_(code, nullptr),
        softmax_(softmax),
        strip_height_(code.tile.rows),
        sum_stride_(round_up(h_.value_width, kWidth)) {
    const auto panels = [&](int64_t depth, int64_t columns) {
      return scratch.take<T>(depth * round_up(columns, kWidth));
    };
    keys_across_ = panels(h_.width, h_.keys);
    scores_ = scratch.take<T>(kQueriesPerBlock * kScoreStride);
    bias_ = scratch.take<T>(h_.has_bias() ? kQueriesPerBlock * kScoreStride : 0);
    statistics_ = scratch.take<T>(kQueriesPerBlock * kStatisticsPerRow);
    if (!is_gradient) {
      values_down_ = panels(h_.keys, h_.value_width);
      sums_ = scratch.take<T>(kQueriesPerBlock * sum_stride_);
      return;
    }
    values_across_ = panels(h_.value_width, h_.keys);
    keys_down_ = panels(h_.keys, h_.width);
    queries_down_ = panels(kQueriesPerBlock, h_.width);
    grads_down_ = panels(kQueriesPerBlock, h_.value_width);
    score_grads_ = scratch.take<T>(kQueriesPerBlock * kScoreStride);
  }

  void forward(const Addresses& addresses, int64_t head, int64_t first_query) {
    if (start(addresses, head))
      multiplier_.pack_b(operand(kValues), h_.keys, h_.value_width, values_down_);
    const int64_t count = std::min(kQueriesPerBlock, h_.queries - first_query);
    std::fill_n(sums_, count * sum_stride_, T{});
    for (int64_t row = 0; row < count; ++row) {
      statistics_[row * kStatisticsPerRow] = -INFINITY;
      statistics_[row * kStatisticsPerRow + 1] = 0;
    }
    for (int64_t first_key = 0; first_key < h_.keys_seen(first_query + count);
         first_key += kKeysPerBlock) {
      for (int64_t row = 0; row < count; row += strip_height_) {
        const Interval queries{first_query + row,
                               first_query + std::min(row + strip_height_, count)};
        if (first_key < h_.keys_seen(queries.end)) attend(queries, row, first_key);
      }
    }
    for (int64_t row = 0; row < count; ++row) {
      const int64_t place = head * h_.queries + first_query + row;
      const T largest = statistics_[row * kStatisticsPerRow];
      const T total = statistics_[row * kStatisticsPerRow + 1];
      const T factor = total == 0 ? 0 : 1 / total;
      T* sums = sums_ + row * sum_stride_;
      for (T* line = sums; line < sums + sum_stride_; line += kWidth) {
#pragma GCC unroll 16
        for (int64_t k = 0; k < kWidth; ++k) line[k] *= factor;
      }
      std::copy_n(sums, h_.value_width,
                  static_cast<T*>(addresses[kScale + 1]) + place * h_.value_width);
      T* kept = static_cast<T*>(addresses[kScale + 2]) + 2 * place;
      kept[0] = largest == -INFINITY ? 0 : largest;
      kept[1] = factor;
    }
  }

  void backward(const Addresses& addresses, int64_t head) {
    start(addresses, head);
    multiplier_.pack_b(operand(kValues).transposed(), h_.value_width, h_.keys, values_across_);
    multiplier_.pack_b(operand(kKeys), h_.keys, h_.width, keys_down_);
    std::fill_n(gradient(kKeys).data, h_.keys * h_.width, T{});
    std::fill_n(gradient(kValues).data, h_.keys * h_.value_width, T{});
    for (int64_t first = 0; first < h_.queries; first += kQueriesPerBlock) {
      const int64_t count = std::min(kQueriesPerBlock, h_.queries - first);
      multiplier_.pack_b(operand(kQueries).from(first, 0), count, h_.width, queries_down_);
      multiplier_.pack_b(operand(kGrad).from(first, 0), count, h_.value_width, grads_down_);
      for (int64_t row = 0; row < count; ++row) {
        T* own = statistics_ + row * kStatisticsPerRow;
        own[0] = *operand(kStatistics).from(first + row, 0).data;
        own[1] = *operand(kStatistics).from(first + row, 1).data;
        own[2] = *operand(kDots).from(first + row, 0).data;
      }
      for (int64_t key = 0; key < h_.keys_seen(first + count); key += kKeysPerBlock)
        differentiate({first, first + count}, key);
    }
  }

 private:
  using Multiplier = BlockMultiplier<T, T>;
  static constexpr int64_t kWidth = Multiplier::kWidth, kScoreStride = kKeysPerBlock + kWidth;

  Matrix<const T> operand(size_t which) const { return h_.matrix<T>(*addresses_, which, head_); }
  Matrix<T> gradient(size_t which) const {
    const int64_t rows = which == kQueries ? h_.queries : h_.keys;
    const int64_t columns = which == kValues ? h_.value_width : h_.width;
    return {static_cast<T*>((*addresses_)[kFirstGradient + which]) + head_ * rows * columns,
            columns, 1};
  }

  // Says whether it is another head than the last.
  bool start(const Addresses& addresses, int64_t head) {
    addresses_ = &addresses;
    if (std::exchange(head_, head) == head) return false;
    queries_ = operand(kQueries);
    if (h_.has_bias()) own_bias_ = operand(kBias);
    multiplier_.pack_b(operand(kKeys).transposed(), h_.width, h_.keys, keys_across_);
    return true;
  }

  // The products of some rows with a block of keys or values, in whole panels.
  void dot_with_keys(Matrix<const T> rows, int64_t count, const T* across, int64_t depth,
                     Interval keys, T* products) const {
    multiplier_.multiply_in_place(rows, Multiplier::packed_at(across, depth).from(0, keys.begin),
                                  {products, kScoreStride, 1},
                                  {count, round_up(keys.end - keys.begin, kWidth), depth}, false);
  }

  Interval keys_for(Interval queries, int64_t first) const {
    return {first, std::min(first + kKeysPerBlock, h_.keys_seen(queries.end))};
  }

  void score(Interval queries, Interval keys, SoftmaxRows rows) const {
    rows.scores = scores_;
    rows.row_stride = kScoreStride;
    rows.rows = queries.end - queries.begin;
    rows.columns = keys.end - keys.begin;
    rows.visible = h_.is_causal ? queries.begin + 1 - keys.begin : rows.columns;
    rows.growth = h_.is_causal ? 1 : 0;
    rows.scale = (*addresses_)[kScale];
    dot_with_keys(queries_.from(queries.begin, 0), rows.rows, keys_across_, h_.width, keys,
                  scores_);
    if (h_.has_bias()) {
      const Matrix<const T> bias = own_bias_.from(queries.begin, keys.begin);
      const bool is_contiguous = bias.column_stride == 1;
      for (int64_t row = 0; row < rows.rows && !is_contiguous; ++row) {
        for (int64_t k = 0; k < rows.columns; ++k)
          bias_[row * kScoreStride + k] = *bias.from(row, k).data;
      }
      rows.bias = is_contiguous ? bias.data : bias_;
      rows.bias_row_stride = is_contiguous ? bias.row_stride : kScoreStride;
    }
    softmax_(&rows);
  }

  void attend(Interval queries, int64_t row, int64_t first_key) const {
    const Interval keys = keys_for(queries, first_key);
    T* sums = sums_ + row * sum_stride_;
    score(queries, keys,
          {.statistics = statistics_ + row * kStatisticsPerRow,
           .other = sums,
           .other_row_stride = sum_stride_});
    multiplier_.multiply_in_place(
        {scores_, kScoreStride, 1}, Multiplier::packed_at(values_down_, h_.keys).from(first_key, 0),
        {sums, sum_stride_, 1}, {queries.end - queries.begin, sum_stride_, keys.end - first_key},
        true);
  }

  void differentiate(Interval queries, int64_t first_key) const {
    const Interval keys = keys_for(queries, first_key);
    const int64_t rows = queries.end - queries.begin;
    const int64_t columns = keys.end - first_key;
    dot_with_keys(operand(kGrad).from(queries.begin, 0), rows, values_across_, h_.value_width, keys,
                  score_grads_);
    score(queries, keys,
          {.statistics = statistics_, .other = score_grads_, .other_row_stride = kScoreStride});
    const Matrix<const T> weights{scores_, kScoreStride, 1};
    const Matrix<const T> grads{score_grads_, kScoreStride, 1};
    multiplier_.multiply_in_place(
        grads, Multiplier::packed_at(keys_down_, h_.keys).from(first_key, 0),
        gradient(kQueries).from(queries.begin, 0), {rows, h_.width, columns}, first_key > 0);
    multiplier_.multiply_in_place(grads.transposed(), Multiplier::packed_at(queries_down_, rows),
                                  gradient(kKeys).from(first_key, 0), {columns, h_.width, rows},
                                  true);
    multiplier_.multiply_in_place(weights.transposed(), Multiplier::packed_at(grads_down_, rows),
                                  gradient(kValues).from(first_key, 0),
                                  {columns, h_.value_width, rows}, true);
  }

  const Heads& h_;
  Multiplier multiplier_;
  SoftmaxEntry softmax_;
  int64_t strip_height_, sum_stride_;
  const Addresses* addresses_ = nullptr;
  int64_t head_ = -1;
  Matrix<const T> queries_{}, own_bias_{};
  // Panels, with a column for each position, or else a line.
  T *keys_across_ = nullptr, *values_across_ = nullptr;
  T *keys_down_ = nullptr, *values_down_ = nullptr, *queries_down_ = nullptr,
    *grads_down_ = nullptr;
  // For a block of queries.
  T *scores_ = nullptr, *score_grads_ = nullptr, *bias_ = nullptr, *statistics_ = nullptr,
    *sums_ = nullptr;
};

template <typename T>
class Attention final : public Routine {
 public:
  explicit Attention(const RoutineSetup& setup)
      : call_(setup.call()),
        is_gradient_(call_.op == Op::kAttentionGradient),
        code_(setup),
        softmax_(entry_for<SoftmaxEntry>(
            setup, is_gradient_ ? MicrokernelJob::kSoftmaxGradient : MicrokernelJob::kSoftmax)) {}

  int64_t scratch_bytes(const RunContext& context) const override {
    Scratch scratch;
    std::ignore = Head<T>(Heads(call_, context.symbols), code_, softmax_, is_gradient_, scratch);
    return context.threads * scratch.bytes();
  }

  // Threads take whole heads if there are enough, since each packs the keys for itself. The
  // gradient always does, as it sums over the queries.
  void run(const Addresses& addresses, const RunContext& context) const override {
    constexpr int64_t kHeadsPerThread = 4;
    const Heads heads(call_, context.symbols);
    const int64_t count = product(heads.batch);
    const int threads = threads_for(heads.multiply_adds(), context.threads);
    const int64_t blocks = divide_up(heads.queries, kQueriesPerBlock);
    const int64_t shares =
        is_gradient_ || count % threads == 0 || count >= kHeadsPerThread * threads
            ? 1
            : std::min<int64_t>(threads, blocks);
    const int64_t bytes = scratch_bytes(context) / context.threads;
    TaskQueue tasks(count * shares);
    parallel_for(static_cast<int>(std::min<int64_t>(threads, count * shares)), [&](int thread) {
      Scratch scratch(static_cast<char*>(context.scratch) + thread * bytes);
      Head<T> head(heads, code_, softmax_, is_gradient_, scratch);
      while (const std::optional<int64_t> task = tasks.take(thread)) {
        if (is_gradient_) head.backward(addresses, *task);
        for (int64_t block = *task % shares; block < blocks && !is_gradient_; block += shares)
          head.forward(addresses, *task / shares, block * kQueriesPerBlock);
      }
    });
  }

 private:
  const Call& call_;
  bool is_gradient_;
  CompiledMatmul code_;
  SoftmaxEntry softmax_;
};

}  // namespace

std::unique_ptr<Routine> make_attention(const RoutineSetup& setup) {
  if (setup.step.tile.dtype == kFloat32) return std::make_unique<Attention<float>>(setup);
  return std::make_unique<Attention<double>>(setup);
}

std::unique_ptr<Routine> make_attention_gradient(const RoutineSetup& setup) {
  return make_attention(setup);
}

}  // namespace weft::cpu
