// The element-wise microkernels of attention.
#include <cmath>

#include "codegen/cpu/llvm/matrix_writer.h"
#include "codegen/cpu/llvm/vector_math.h"

namespace weft {
namespace {

using Place = MatrixWriter::Place;

class SoftmaxEmitter {
 public:
  SoftmaxEmitter(llvm::Module& module, const MatmulTile& tile)
      : w_(module, "p"), dtype_(tile.dtype), lanes_(tile.lanes) {}

  // Each pass goes over all the rows, so that one row's slow ending overlaps the next one's start.
  void emit_forward() {
    const Place corrections{
        w_.variable(llvm::ArrayType::get(w_.memory_type(dtype_), kPackedRowsWidth)), dtype_};
    for_each_row([&](llvm::Value* row) {
      const Lanes before = statistic(row, 0);
      llvm::AllocaInst* largest = variable(before);
      scale_and_mask(row, [&](const Lanes& scores) {
        const Lanes most = fold(scores, larger);
        w_.CreateStore(larger(most, get(largest))[0], largest);
      });
      const Lanes now = across_lanes(get(largest), larger);
      set_first(statistic_place(row, 0), now);
      set_first(w_.at(corrections, row, 1), emit_exp(before - shift_for(now)));
    });
    for_each_row([&](llvm::Value* row) {
      const Lanes shift = shift_for(statistic(row, 0));
      llvm::AllocaInst* total = variable(shift.filled(0.0));
      for_each_step(w_.getInt64(0), columns(), [&](llvm::Value* column) {
        const Place place = w_.at(scores_of(row), column, 1);
        const Lanes powers = emit_exp(load(place) - shift);
        store(powers, place);
        w_.CreateStore((get(total) + fold(powers, std::plus()))[0], total);
      });
      const Lanes correction{&w_, {w_.broadcast(w_.at(corrections, row, 1), lanes_)}};
      set_first(statistic_place(row, 1),
                statistic(row, 1) * correction + across_lanes(get(total), std::plus()));
      w_.loop(w_.getInt64(0), w_.number(offsetof(SoftmaxRows, other_row_stride)), lanes_,
              [&](llvm::Value* column) {
                const Place place = w_.at(other_of(row), column, 1);
                w_.store(w_.CreateFMul(w_.load(place, lanes_), correction[0]), place);
              });
    });
    w_.finish();
  }

  void emit_gradient() {
    for_each_row([&](llvm::Value* row) {
      scale_and_mask(row, [](const Lanes&) {});
      const Lanes shift = statistic(row, 0);
      const Lanes factor = statistic(row, 1);
      const Lanes dot = statistic(row, 2);
      const Lanes own_scale = scale();
      for_each_step(w_.getInt64(0), columns(), [&](llvm::Value* column) {
        const Place score = w_.at(scores_of(row), column, 1);
        const Place gradient = w_.at(other_of(row), column, 1);
        const Lanes weights = emit_exp(load(score) - shift) * factor;
        store(weights, score);
        store(weights * (load(gradient) - dot) * own_scale, gradient);
      });
    });
    w_.finish();
  }

 private:
  // A NaN is passed over here, and reaches the sum by its own exponential.
  static Lanes larger(const Lanes& a, const Lanes& b) { return select(a > b, a, b); }
  // While a row is all minus infinity, its exponentials are 0.
  static Lanes shift_for(const Lanes& largest) {
    return select(largest > -INFINITY, largest, largest.filled(0.0));
  }

  Lanes fold(const Lanes& x, const auto& combine) {
    Lanes result{&w_, {x[0]}};
    for (size_t k = 1; k < x.parts.size(); ++k) result = combine(result, Lanes{&w_, {x[k]}});
    return result;
  }

  // Every lane gets the result.
  Lanes across_lanes(Lanes x, const auto& combine) {
    for (int distance = lanes_ / 2; distance > 0; distance /= 2) {
      std::vector<int> partners(lanes_);
      for (int lane = 0; lane < lanes_; ++lane) partners[lane] = lane ^ distance;
      x = combine(x, Lanes{&w_, {w_.CreateShuffleVector(x[0], partners)}});
    }
    return x;
  }

  llvm::AllocaInst* variable(const Lanes& first) {
    llvm::AllocaInst* made = w_.variable(first.type());
    w_.CreateStore(first[0], made);
    return made;
  }
  Lanes get(llvm::AllocaInst* variable) { return {&w_, {w_.get(variable)}}; }

  // With a `count`, only that many elements touch memory.
  Lanes load(Place first, llvm::Value* count = nullptr) {
    Lanes x{&w_, {}};
    for (int64_t along = 0; along < kSoftmaxGrain; along += lanes_)
      x.parts.push_back(
          w_.load(w_.at(first, along), lanes_,
                  count == nullptr ? nullptr : w_.CreateNSWSub(count, w_.getInt64(along))));
    return x;
  }
  void store(const Lanes& x, Place first) {
    for (int64_t along = 0; along < kSoftmaxGrain; along += lanes_)
      w_.store(x[along / lanes_], w_.at(first, along));
  }
  void set_first(Place place, const Lanes& x) {
    w_.CreateStore(w_.CreateExtractElement(x[0], uint64_t{0}), place.address);
  }

  llvm::Value* columns() { return w_.number(offsetof(SoftmaxRows, columns)); }
  Lanes scale() {
    return {&w_, {w_.broadcast(w_.place(offsetof(SoftmaxRows, scale), dtype_), lanes_)}};
  }
  Place row_of(size_t matrix, size_t stride, llvm::Value* row) {
    return w_.at(w_.place(matrix, dtype_), row, w_.number(stride));
  }
  Place scores_of(llvm::Value* row) {
    return row_of(offsetof(SoftmaxRows, scores), offsetof(SoftmaxRows, row_stride), row);
  }
  Place other_of(llvm::Value* row) {
    return row_of(offsetof(SoftmaxRows, other), offsetof(SoftmaxRows, other_row_stride), row);
  }
  Place statistic_place(llvm::Value* row, int which) {
    return w_.at(w_.at(w_.place(offsetof(SoftmaxRows, statistics), dtype_), row, kStatisticsPerRow),
                 which);
  }
  Lanes statistic(llvm::Value* row, int which) {
    return {&w_, {w_.broadcast(statistic_place(row, which), lanes_)}};
  }

  void for_each_row(llvm::function_ref<void(llvm::Value*)> body) {
    w_.repeat(w_.number(offsetof(SoftmaxRows, rows)), body);
  }
  void for_each_step(llvm::Value* begin, llvm::Value* end,
                     llvm::function_ref<void(llvm::Value*)> body) {
    w_.loop(begin, end, kSoftmaxGrain, body);
  }

  // Scales the row's scores, adds the bias, and hides those that are not visible.
  void scale_and_mask(llvm::Value* row, llvm::function_ref<void(const Lanes&)> see) {
    llvm::Value* visible =
        w_.CreateNSWAdd(w_.number(offsetof(SoftmaxRows, visible)),
                        w_.CreateNSWMul(row, w_.number(offsetof(SoftmaxRows, growth))));
    visible =
        w_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, w_.min(visible, columns()), w_.getInt64(0));
    llvm::Value* whole = w_.round_down(visible, kSoftmaxGrain);
    llvm::Value* has_bias =
        w_.CreateIsNotNull(w_.field(w_.getPtrTy(), offsetof(SoftmaxRows, bias)));
    const Place bias =
        row_of(offsetof(SoftmaxRows, bias), offsetof(SoftmaxRows, bias_row_stride), row);
    const Place scores = scores_of(row);
    const Lanes factor = scale();
    const auto step = [&](llvm::Value* column, bool is_biased, llvm::Value* count) {
      Lanes x = load(w_.at(scores, column, 1)) * factor;
      if (is_biased) x = x + load(w_.at(bias, column, 1), count);
      for (int k = 0; count != nullptr && k < std::ssize(x.parts); ++k) {
        llvm::Value* shown =
            w_.first_lanes(w_.CreateNSWSub(count, w_.getInt64(int64_t{k} * lanes_)), lanes_);
        x.parts[k] = w_.CreateSelect(shown, x[k], x.filled(double{-INFINITY})[0]);
      }
      store(x, w_.at(scores, column, 1));
      see(x);
    };
    for (const bool is_biased : {false, true}) {
      w_.when(is_biased ? has_bias : w_.CreateNot(has_bias), [&] {
        for_each_step(w_.getInt64(0), whole,
                      [&](llvm::Value* column) { step(column, is_biased, nullptr); });
        for_each_step(whole, columns(), [&](llvm::Value* column) {
          step(column, is_biased, w_.CreateNSWSub(visible, column));
        });
      });
    }
  }

  MatrixWriter w_;
  ScalarType dtype_;
  int lanes_;
};

}  // namespace

void emit_softmax(llvm::Module& module, const Microkernel& microkernel) {
  SoftmaxEmitter emitter(module, microkernel.tile);
  microkernel.job == MicrokernelJob::kSoftmax ? emitter.emit_forward() : emitter.emit_gradient();
}

}  // namespace weft
