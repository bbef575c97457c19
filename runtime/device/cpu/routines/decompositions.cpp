// The routines that ir/routines/decompositions.cpp describes.
#include "runtime/device/cpu/routines/factorisations.h"

namespace weft::cpu {
namespace lapack {
namespace {

template <typename T>
struct Cholesky {
  Cholesky(const Problem& problem, Arena& arena) : a(problem.rows(), problem.rows(), arena) {}

  void operator()(const Entry& entry) const {
    a.load(entry.at<T>(0));
    potrf('L', a.rows, a.data, a.lead(), entry.at<int32_t>(2));
    a.fill([&](int row, int column) { return row >= column ? a(row, column) : T(); });
    a.store(entry.at<T>(1));
  }

  Matrix<T> a;
  Subroutine potrf = Subroutine::of<T>("potrf");
};

// By Householder reflections, which LAPACK leaves below the diagonal and then multiplies out.
template <typename T>
struct Qr {
  // The workspace lets LAPACK take this many columns at once; its own choice is 32 or 64.
  static constexpr int64_t kBlockSize = 64;

  Qr(const Problem& problem, Arena& arena)
      : a(problem.rows(), problem.columns(), arena),
        q(a.rows, problem.columns(1), arena),
        r_rows(problem.rows(2)),
        rank(std::min(a.rows, a.columns)),
        work_length(to_int(kBlockSize * std::max({a.columns, q.columns, 1}))),
        scales(arena.take<T>(rank)),
        work(arena.take<T>(work_length)) {}

  void operator()(const Entry& entry) const {
    int info = 0;
    a.load(entry.at<T>(0));
    geqrf(a.rows, a.columns, a.data, a.lead(), scales, work, work_length, &info);
    T* r = entry.at<T>(2);
    for (int row = 0; row < r_rows; ++row) {
      for (int column = 0; column < a.columns; ++column)
        *r++ = row <= column ? a(row, column) : T();
    }
    if (q.columns == 0) return;
    std::copy_n(a.data, int64_t{rank} * a.rows, q.data);
    orgqr(q.rows, q.columns, rank, q.data, q.lead(), scales, work, work_length, &info);
    q.store(entry.at<T>(1));
  }

  Matrix<T> a, q;
  int r_rows, rank, work_length;
  T *scales, *work;
  Subroutine geqrf = Subroutine::of<T>("geqrf");
  Subroutine orgqr = Subroutine::of<T>("orgqr", "ungqr");
};

template <typename T>
struct SingularValues {
  static char job_of(const Problem& problem) {
    if (problem.has(RoutineOptions::kNoVectors)) return 'N';
    return problem.has(RoutineOptions::kFull) ? 'A' : 'S';
  }

  SingularValues(const Problem& problem, Arena& arena)
      : svd(problem.rows(), problem.columns(), job_of(problem), arena) {}

  void operator()(const Entry& entry) const {
    svd.a.load(entry.at<T>(0));
    *entry.at<int32_t>(4) = svd.factor();
    svd.u.store(entry.at<T>(1));
    std::copy_n(svd.values, svd.rank, entry.at<Real<T>>(2));
    svd.vh.store(entry.at<T>(3));
  }

  Svd<T> svd;
};

template <typename T>
class Eigenvalues {
 public:
  Eigenvalues(const Problem& problem, Arena& arena)
      : a_(problem.rows(), problem.rows(), arena),
        is_upper_(problem.has(RoutineOptions::kUpper)),
        has_vectors_(!problem.has(RoutineOptions::kNoVectors)) {
    T work{};
    Real<T> reals{};
    int integers = 0;
    call(nullptr, {&work, &reals, &integers, kAsksForLength, kAsksForLength, kAsksForLength});
    space_ = {arena.take<T>(length_in(work)),
              arena.take<Real<T>>(length_in(reals)),
              arena.take<int>(integers),
              length_in(work),
              length_in(reals),
              integers};
  }

  void operator()(const Entry& entry) const {
    const T* source = entry.at<T>(0);
    a_.fill([&](int64_t row, int column) {
      const bool is_read = is_upper_ ? row <= column : row >= column;
      return is_read ? source[row * a_.rows + column] : T();
    });
    auto* values = entry.at<Real<T>>(1);
    std::fill_n(values, a_.rows, NAN);
    *entry.at<int32_t>(3) = is_finite(a_) ? call(values, space_) : 1;
    if (has_vectors_) a_.store(entry.at<T>(2));
  }

 private:
  struct Workspace {
    T* work;
    Real<T>* reals;
    int* integers;
    int work_length, real_count, integer_count;
  };

  int call(Real<T>* values, const Workspace& space) const {
    int info = 0;
    const auto with = [&](auto... more) {
      syevd_(has_vectors_ ? 'V' : 'N', is_upper_ ? 'U' : 'L', a_.rows, a_.data, a_.lead(), values,
             space.work, space.work_length, more..., space.integers, space.integer_count, &info);
    };
    kIsComplex<T> ? with(space.reals, space.real_count) : with();
    return info;
  }

  Matrix<T> a_;
  bool is_upper_, has_vectors_;
  Workspace space_{};
  Subroutine syevd_ = Subroutine::of<T>("syevd", "heevd");
};

// Of a real matrix, LAPACK gives a pair of conjugate vectors as their real and imaginary parts.
template <typename T>
class GeneralEigenvalues {
 public:
  GeneralEigenvalues(const Problem& problem, Arena& arena)
      : a_(problem.rows(), problem.rows(), arena),
        vectors_(a_.rows, a_.rows, arena),
        work_length_(to_int(kWorkPerRow * a_.lead())),
        work_(arena.take<T>(work_length_)),
        values_(arena.take<T>(a_.rows)),
        reals_(arena.take<Real<T>>(2 * int64_t{a_.rows})) {}

  void operator()(const Entry& entry) const {
    a_.load(entry.at<T>(0));
    int& info = *entry.at<int32_t>(3) = 1;
    const int one = 1;
    if (!is_finite(a_)) return;
    if constexpr (kIsComplex<T>) {
      geev_('N', 'V', a_.rows, a_.data, a_.lead(), values_, work_, one, vectors_.data, a_.lead(),
            work_, work_length_, reals_, &info);
      std::copy_n(values_, a_.rows, entry.at<T>(1));
      vectors_.store(entry.at<T>(2));
    } else {
      geev_('N', 'V', a_.rows, a_.data, a_.lead(), values_, reals_, work_, one, vectors_.data,
            a_.lead(), work_, work_length_, &info);
      if (info == 0) join_parts(entry.at<std::complex<T>>(1), entry.at<std::complex<T>>(2));
    }
  }

 private:
  // It lets LAPACK take 32 columns at once.
  static constexpr int64_t kWorkPerRow = 130;

  void join_parts(std::complex<Real<T>>* values, std::complex<Real<T>>* vectors) const {
    for (int64_t k = 0; k < a_.rows; ++k) {
      values[k] = {values_[k], reals_[k]};
      for (int64_t row = 0; row < a_.rows; ++row) {
        auto& element = vectors[row * a_.rows + k] = vectors_(row, k);
        if (reals_[k] > 0) element.imag(vectors_(row, k + 1));
        if (reals_[k] < 0) element = {vectors_(row, k - 1), -vectors_(row, k)};
      }
    }
  }

  Matrix<T> a_, vectors_;
  int work_length_;
  T *work_, *values_;
  Real<T>* reals_;
  Subroutine geev_ = Subroutine::of<T>("geev");
};

template <typename T>
struct PivotedFactors {
  PivotedFactors(const Problem& problem, Arena& arena)
      : a(problem.rows(), problem.columns(), arena) {}

  void operator()(const Entry& entry) const {
    a.load(entry.at<T>(0));
    getrf(a.rows, a.columns, a.data, a.lead(), entry.at<int32_t>(2), entry.at<int32_t>(3));
    a.store(entry.at<T>(1));
  }

  Matrix<T> a;
  Subroutine getrf = Subroutine::of<T>("getrf");
};

}  // namespace
}  // namespace lapack

std::unique_ptr<Routine> make_cholesky(const RoutineSetup& setup) {
  return std::make_unique<lapack::BatchRoutine<lapack::Cholesky>>(setup);
}

std::unique_ptr<Routine> make_qr(const RoutineSetup& setup) {
  return std::make_unique<lapack::BatchRoutine<lapack::Qr>>(setup);
}

std::unique_ptr<Routine> make_svd(const RoutineSetup& setup) {
  return std::make_unique<lapack::BatchRoutine<lapack::SingularValues>>(setup);
}

std::unique_ptr<Routine> make_eigh(const RoutineSetup& setup) {
  return std::make_unique<lapack::BatchRoutine<lapack::Eigenvalues>>(setup);
}

std::unique_ptr<Routine> make_eig(const RoutineSetup& setup) {
  return std::make_unique<lapack::BatchRoutine<lapack::GeneralEigenvalues>>(setup);
}

std::unique_ptr<Routine> make_lu(const RoutineSetup& setup) {
  return std::make_unique<lapack::BatchRoutine<lapack::PivotedFactors>>(setup);
}

}  // namespace weft::cpu
