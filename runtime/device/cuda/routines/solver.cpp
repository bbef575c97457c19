// The routines that ir/routines/systems.cpp and decompositions.cpp describe, on cuSOLVER.
#include "runtime/device/cuda/routines/matrix_batch.h"
#include "runtime/device/cuda/streams.h"

namespace weft::cuda {
namespace {

using enum MatrixTask;

// The library takes several launches for each matrix. LAPACK does one of this size in less time,
// which soon pays for the wait and the copies.
constexpr int64_t kSmallMatrix = int64_t{32} * 32, kManyMatrices = 16;

void solve(MatrixBatch& batch, const Matrices& x, size_t result) {
  const Matrices a = batch.load(batch.argument(0));
  batch.getrs(a, batch.getrf(a, batch.info(result + 1)), x);
  batch.apply(kCopy, batch.argument(result), x);
}

void solve_triangular(MatrixBatch& batch) {
  const Matrices x = batch.load(batch.argument(1));
  batch.trsm(batch.load(batch.argument(0)), x);
  batch.apply(kCopy, batch.argument(2), x);
}

void determinant(MatrixBatch& batch, bool as_logarithm) {
  const Matrices a = batch.load(batch.argument(0));
  const Matrices pivots = batch.getrf(a, batch.take(1, 1, sizeof(int)));
  batch.apply(as_logarithm ? kPhase : kDeterminant, batch.column_argument(1, 1, 0), a, pivots);
  if (as_logarithm) batch.apply(kLogarithm, batch.column_argument(2, 1, 0), a, pivots);
}

void cholesky(MatrixBatch& batch) {
  const Matrices a = batch.load(batch.argument(0));
  batch.potrf(a, batch.info(2));
  batch.apply(kLower, batch.argument(1), a);
}

void lu(MatrixBatch& batch) {
  const Matrices a = batch.load(batch.argument(0));
  const Matrices pivots = batch.getrf(a, batch.info(3));
  batch.apply(kCopy, batch.argument(1), a);
  batch.apply(kNarrow, batch.column_argument(2, pivots.rows, sizeof(int32_t)), pivots);
}

void qr(MatrixBatch& batch) {
  const Matrices a = batch.load(batch.argument(0));
  const Matrices scales = batch.geqrf(a);
  batch.apply(kUpper, batch.argument(2), a);
  const Matrices q = batch.take(a.rows, batch.argument(1).columns);
  if (q.columns == 0) return;
  batch.apply(kCopy, q, a);
  batch.orgqr(q, scales);
  batch.apply(kCopy, batch.argument(1), q);
}

// An iteration may never end on a number that is not finite, so the library sees 0 in its place.
void on_finite(MatrixBatch& batch, const Matrices& a, const Matrices& values, const Matrices& info,
               absl::FunctionRef<void()> factor) {
  const Matrices flags = batch.take(1, 1, sizeof(int));
  batch.apply(kClear, flags, flags);
  batch.apply(kKeepFinite, a, a, flags);
  factor();
  batch.apply(kSpoil, values, flags, info);
}

void eigh(MatrixBatch& batch) {
  const Matrices a =
      batch.load(batch.argument(0), batch.has(RoutineOptions::kUpper) ? kUpper : kLower);
  const Matrices values = batch.column_argument(1, a.rows, batch.real_width());
  on_finite(batch, a, values, batch.info(3), [&] { batch.syevd(a, values, batch.info(3)); });
  if (!batch.has(RoutineOptions::kNoVectors)) batch.apply(kCopy, batch.argument(2), a);
}

// The library takes only tall matrices. The transpose of U S V' is (V')^T S U^T.
void svd(MatrixBatch& batch) {
  const bool is_wide = batch.argument(0).rows < batch.argument(0).columns;
  const auto turned = [&](size_t k) {
    return is_wide ? batch.argument(k).transposed() : batch.argument(k);
  };
  const Matrices a = batch.load(turned(0));
  const Matrices left = turned(is_wide ? 3 : 1);
  const Matrices right = turned(is_wide ? 1 : 3);
  const Matrices u = batch.take(left.rows, left.columns);
  const Matrices vh = batch.take(right.rows, right.columns);
  const Matrices values = batch.column_argument(2, a.columns, batch.real_width());
  on_finite(batch, a, values, batch.info(4), [&] { batch.gesvd(a, u, values, vh, batch.info(4)); });
  batch.apply(kCopy, left, u);
  batch.apply(kCopy, right, vh);
}

void compute(Op op, MatrixBatch& batch) {
  switch (op) {
    case Op::kSolve: solve(batch, batch.load(batch.argument(1)), 2); break;
    case Op::kInverse: solve(batch, batch.load(batch.argument(0), kIdentity), 1); break;
    case Op::kSolveTriangular: solve_triangular(batch); break;
    case Op::kDet:
    case Op::kSlogdet: determinant(batch, op == Op::kSlogdet); break;
    case Op::kCholesky: cholesky(batch); break;
    case Op::kLu: lu(batch); break;
    case Op::kQr: qr(batch); break;
    case Op::kEigh: eigh(batch); break;
    case Op::kSvd: svd(batch); break;
    default: WEFT_BUG("cuSOLVER does not do {}", op);
  }
}

class SolverRoutine final : public Routine {
 public:
  explicit SolverRoutine(const RoutineSetup& setup)
      : call_(setup.call()),
        kernel_(*setup.function(0)),
        index_(setup.device.index()),
        on_host_(make_on_host(setup)) {}

  // The library may wait for the GPU.
  bool can_be_replayed() const override { return false; }

  int64_t scratch_bytes(const RunContext& context) const override {
    if (suits_the_host(context)) return on_host_->scratch_bytes(context);
    const Turn turn(index_);
    MatrixBatch batch(call_, kernel_, index_, context, {});
    compute(call_.op, batch);
    return batch.scratch_bytes();
  }

  void run(const Addresses& addresses, const RunContext& context) const override {
    if (suits_the_host(context)) {
      on_host_->run(addresses, context);
      return;
    }
    MatrixBatch batch(call_, kernel_, index_, context, addresses);
    compute(call_.op, batch);
  }

 private:
  bool suits_the_host(const RunContext& context) const {
    const cpu::lapack::Problem problem(call_, context.symbols);
    const auto elements = [&](size_t k) { return int64_t{problem.rows(k)} * problem.columns(k); };
    const auto [least, most] = std::minmax({elements(0), elements(call_.operands.size() - 1)});
    return least * problem.batch() == 0 ||
           (most <= kSmallMatrix && problem.batch() >= kManyMatrices);
  }

  const Call& call_;
  const Function& kernel_;
  int index_;
  std::unique_ptr<Routine> on_host_;
};

}  // namespace

std::unique_ptr<Routine> make_solver(const RoutineSetup& setup) {
  return std::make_unique<SolverRoutine>(setup);
}

}  // namespace weft::cuda
