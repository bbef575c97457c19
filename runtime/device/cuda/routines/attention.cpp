// Attention, a block of queries at a time. cuBLASLt does the products, and the routine's one
// function turns a block's scores into weights. A block's scores are all that is stored, and stay
// in the cache:
//
//     scores = q[block] @ k'      weights = softmax(scores)      y[block] = weights @ v
#include "ir/routines/attention.h"

#include "runtime/device/cuda/blas.h"
#include "runtime/device/cuda/module.h"
#include "runtime/device/routine.h"

namespace weft::cuda {
namespace {

using enum attention::Operand;
using attention::kQueriesPerBlock;

// In float32, well within the 40 MB cache of a large GPU. It has not been tuned on one.
constexpr int64_t kScoresPerBlock = int64_t{1} << 22;
constexpr int64_t kAlignment = 256;

// A batch of matrices in memory.
struct Matrices {
  Matrices from(int64_t head, int64_t row = 0) const {
    const int64_t offset =
        head * strides.batch + row * (strides.is_row_major ? strides.leading : 1);
    return {data + offset * width, strides, width};
  }
  Matrices transposed() const {
    return {data, {!strides.is_row_major, strides.leading, strides.batch}, width};
  }

  char* data;
  BlasStrides strides;
  int64_t width;
};

// One run, with its sizes bound.
class Run {
 public:
  Run(const Call& call, const RunContext& context)
      : call_(call),
        context_(context),
        dtype_(call.operands[0].dtype),
        is_gradient_(call.op == Op::kAttentionGradient) {
    const Dims q = bound(call.operands[kQueries].sizes, context.symbols);
    const Dims v = bound(call.operands[kValues].sizes, context.symbols);
    heads_ = product(IntArrayRef(q).slice(0, q.size() - 2));
    queries_ = q[q.size() - 2];
    keys_ = v[v.size() - 2];
    depth_ = q.back();
    value_depth_ = v.back();
    heads_per_block_ = std::clamp<int64_t>(kScoresPerBlock / (kQueriesPerBlock * keys_), 1, heads_);
    block_bytes_ =
        round_up(heads_per_block_ * kQueriesPerBlock * keys_ * byte_width(dtype_), kAlignment);
  }

  int64_t scratch_bytes() const {
    return kBlasWorkspaceBytes + block_bytes_ * (is_gradient_ ? 2 : 1);
  }

  // The last block comes first and takes all the keys, so it gives each key's gradient a value.
  void run(const Addresses& addresses, const Function& weigh, int index) {
    addresses_ = addresses;
    index_ = index;
    const int64_t last = (queries_ - 1) / kQueriesPerBlock * kQueriesPerBlock;
    for (int64_t head = 0; head < heads_; head += heads_per_block_) {
      for (int64_t row = last; row >= 0; row -= kQueriesPerBlock) {
        const bool skips_keys = call_.options.has(RoutineOptions::kCausal) && row != last;
        run_block({head, std::min(heads_per_block_, heads_ - head), row,
                   std::min(kQueriesPerBlock, queries_ - row),
                   skips_keys ? std::min(keys_, row + kQueriesPerBlock) : keys_},
                  weigh, row != last);
      }
    }
  }

 private:
  struct Block {
    int64_t head, heads, row, rows, keys;
  };

  Matrices operand(size_t k) const {
    return {static_cast<char*>(addresses_[k]), bound_strides(call_.operands[k], context_.symbols),
            byte_width(dtype_)};
  }
  Matrices dense(void* data, int64_t rows, int64_t columns) const {
    return {static_cast<char*>(data), {true, columns, rows * columns}, byte_width(dtype_)};
  }
  Matrices result(size_t k, int64_t rows, int64_t columns) const {
    return dense(addresses_[call_.operands.size() + k], rows, columns);
  }

  void run_block(const Block& block, const Function& weigh, bool adds) const {
    const auto multiply = [&](const Matrices& c, const Matrices& a, const Matrices& b,
                              std::array<int64_t, 3> mnk, bool to_c = false) {
      run_matmul({.dtype = dtype_,
                  .batch = block.heads,
                  .m = mnk[0],
                  .n = mnk[1],
                  .k = mnk[2],
                  .a_strides = a.strides,
                  .b_strides = b.strides,
                  .c_strides = c.strides,
                  .a = a.data,
                  .b = b.data,
                  .c = c.data,
                  .adds_to_c = to_c},
                 index_, context_);
    };
    const auto& [head, heads, row, rows, keys] = block;
    char* scratch = static_cast<char*>(context_.scratch) + kBlasWorkspaceBytes;
    const Matrices weights = dense(scratch, rows, keys);
    const Matrices of_scores = dense(scratch + block_bytes_, rows, keys);
    const Matrices q = operand(kQueries).from(head, row);
    const Matrices k = operand(kKeys).from(head);
    const Matrices v = operand(kValues).from(head);
    multiply(weights, q, k.transposed(), {rows, keys, depth_});
    if (!is_gradient_) {
      const Matrices statistics = result(1, queries_, 2);
      launch_weigh(block, weigh, weights, weights, statistics, statistics);
      multiply(result(0, queries_, value_depth_).from(head, row), weights, v,
               {rows, value_depth_, keys});
      return;
    }
    const Matrices grad = operand(kGrad).from(head, row);
    multiply(of_scores, grad, v.transposed(), {rows, keys, value_depth_});
    launch_weigh(block, weigh, weights, of_scores, operand(kStatistics), operand(kDots));
    multiply(result(0, queries_, depth_).from(head, row), of_scores, k, {rows, depth_, keys});
    multiply(result(1, keys_, depth_).from(head), of_scores.transposed(), q, {keys, depth_, rows},
             adds);
    multiply(result(2, keys_, value_depth_).from(head), weights.transposed(), grad,
             {keys, value_depth_, rows}, adds);
  }

  // In the order of codegen/cuda/attention_source.cpp.
  void launch_weigh(const Block& block, const Function& weigh, const Matrices& scores,
                    const Matrices& of_scores, const Matrices& statistics,
                    const Matrices& dots) const {
    Arguments arguments{word(scores.data), word(of_scores.data), word(addresses_[kScale]),
                        word(addresses_[kBias])};
    const auto add = [&](IntArrayRef numbers) {
      arguments.insert(arguments.end(), numbers.begin(), numbers.end());
    };
    add({block.head, block.row, block.rows, block.keys});
    for (const Matrices& each : {statistics, dots}) {
      const auto& [is_row_major, leading, batch] = each.strides;
      arguments.push_back(word(each.data));
      add({batch, is_row_major ? leading : 1, is_row_major ? 1 : leading});
    }
    const Call::Argument& bias = call_.operands[kBias];
    for (size_t dim = 0; dim < bias.sizes.size() && bias.sizes.size() > 1; ++dim)
      add({bias.sizes[dim].evaluate(context_.symbols),
           bias.strides[dim].evaluate(context_.symbols)});
    launch(weigh, block.heads * block.rows, attention::kThreadsPerQuery, arguments,
           context_.stream);
  }

  const Call& call_;
  const RunContext& context_;
  ScalarType dtype_;
  bool is_gradient_;
  int64_t heads_, queries_, keys_, depth_, value_depth_, heads_per_block_, block_bytes_;
  Addresses addresses_;
  int index_ = 0;
};

class AttentionRoutine final : public Routine {
 public:
  explicit AttentionRoutine(const RoutineSetup& setup)
      : call_(setup.call()), weigh_(*setup.function(0)), index_(setup.device.index()) {
    require_blas();
  }

  int64_t scratch_bytes(const RunContext& context) const override {
    return Run(call_, context).scratch_bytes();
  }

  void run(const Addresses& addresses, const RunContext& context) const override {
    RunContext own = context;
    own.allows_tf32 |= call_.options.has(RoutineOptions::kRoundsInput);
    Run(call_, own).run(addresses, weigh_, index_);
  }

 private:
  const Call& call_;
  const Function& weigh_;
  int index_;
};

}  // namespace

std::unique_ptr<Routine> make_attention(const RoutineSetup& setup) {
  return std::make_unique<AttentionRoutine>(setup);
}

}  // namespace weft::cuda
