// The routines that ir/routines/systems.cpp describes.
#include "runtime/device/cpu/routines/factorisations.h"

namespace weft::cpu {
namespace lapack {
namespace {

template <typename T>
struct Solve {
  Solve(const Problem& problem, Arena& arena)
      : lu(problem.rows(), arena), x(problem.rows(1), problem.columns(1), arena) {}

  void operator()(const Entry& entry) const {
    lu.a.load(entry.at<T>(0));
    x.load(entry.at<T>(1));
    *entry.at<int32_t>(3) = lu.factor();
    lu.solve(x);
    x.store(entry.at<T>(2));
  }

  Lu<T> lu;
  Matrix<T> x;
};

template <typename T>
struct SolveTriangular {
  SolveTriangular(const Problem& problem, Arena& arena)
      : a(problem.rows(), problem.rows(), arena),
        x(problem.rows(1), problem.columns(1), arena),
        triangle(problem.has(RoutineOptions::kUpper) ? 'U' : 'L'),
        diagonal(problem.has(RoutineOptions::kUnitDiagonal) ? 'U' : 'N') {}

  void operator()(const Entry& entry) const {
    a.load(entry.at<T>(0));
    x.load(entry.at<T>(1));
    trsm('L', triangle, 'N', diagonal, x.rows, x.columns, T(1), a.data, a.lead(), x.data, x.lead());
    x.store(entry.at<T>(2));
  }

  Matrix<T> a, x;
  char triangle, diagonal;
  Subroutine trsm = Subroutine::of<T>("trsm");
};

template <typename T>
struct Inverse {
  Inverse(const Problem& problem, Arena& arena)
      : lu(problem.rows(), arena), x(problem.rows(), problem.rows(), arena) {}

  void operator()(const Entry& entry) const {
    lu.a.load(entry.at<T>(0));
    *entry.at<int32_t>(2) = lu.factor();
    x.set_identity();
    lu.solve(x);
    x.store(entry.at<T>(1));
  }

  Lu<T> lu;
  Matrix<T> x;
};

template <typename T>
struct Det {
  Det(const Problem& problem, Arena& arena) : lu(problem.rows(), arena) {}

  void operator()(const Entry& entry) const {
    lu.a.load(entry.at<T>(0));
    lu.factor();
    *entry.at<T>(1) = static_cast<T>(lu.determinant());
  }

  Lu<T> lu;
};

template <typename T>
struct Slogdet {
  Slogdet(const Problem& problem, Arena& arena) : lu(problem.rows(), arena) {}

  void operator()(const Entry& entry) const {
    lu.a.load(entry.at<T>(0));
    lu.factor();
    Wide<T> sign = 1;
    long double logarithm = 0;
    for (int k = 0; k < lu.a.rows; ++k) {
      const Wide<T> pivot = lu.signed_pivot(k);
      const long double size = std::abs(pivot);
      sign *= size == 0 ? Wide<T>() : pivot / size;
      logarithm += std::log(size);
    }
    *entry.at<T>(1) = static_cast<T>(sign);
    *entry.at<Real<T>>(2) = static_cast<Real<T>>(logarithm);
  }

  Lu<T> lu;
};

template <typename T>
class Cofactors {
 public:
  Cofactors(const Problem& problem, Arena& arena)
      : size_(problem.rows()),
        lu_(size_, arena),
        x_(size_, size_, arena),
        svd_(size_, size_, 'A', arena) {}

  void operator()(const Entry& entry) const {
    lu_.a.load(entry.at<T>(0));
    if (lu_.factor() == 0) {
      from_inverse(entry.at<T>(1));
    } else {
      from_singular_values(entry.at<T>(0), entry.at<T>(1));
    }
  }

 private:
  // Read by rows, the memory of a matrix that lies by columns is its transpose.
  void from_inverse(T* result) const {
    x_.set_identity();
    lu_.solve(x_);
    std::transform(x_.data, x_.data + int64_t{size_} * size_, result,
                   [determinant = lu_.determinant()](T element) {
                     return static_cast<T>(conjugate(determinant * Wide<T>(element)));
                   });
  }

  // The cofactors of U S V' are those of the diagonal S, turned by U and V.
  void from_singular_values(const T* a, T* result) const {
    svd_.a.load(a);
    svd_.factor();
    const Wide<T> phase = conjugate(determinant_of(svd_.u) * determinant_of(svd_.vh));
    for (int column = 0; column < size_; ++column) {
      Wide<T> scale = phase;
      for (int other = 0; other < size_; ++other)
        scale *= other == column ? 1.0L : svd_.values[other];
      for (int row = 0; row < size_; ++row) svd_.u(row, column) *= static_cast<T>(scale);
    }
    gemm_('N', 'N', size_, size_, size_, T(1), svd_.u.data, size_, svd_.vh.data, size_, T(0),
          x_.data, size_);
    x_.store(result);
  }

  Wide<T> determinant_of(const Matrix<T>& matrix) const {
    lu_.a.fill(matrix);
    lu_.factor();
    return lu_.determinant();
  }

  int size_;
  Lu<T> lu_;
  Matrix<T> x_;
  Svd<T> svd_;
  Subroutine gemm_ = Subroutine::of<T>("gemm");
};

}  // namespace
}  // namespace lapack

std::unique_ptr<Routine> make_solve(const RoutineSetup& setup) {
  return std::make_unique<lapack::BatchRoutine<lapack::Solve>>(setup);
}

std::unique_ptr<Routine> make_solve_triangular(const RoutineSetup& setup) {
  return std::make_unique<lapack::BatchRoutine<lapack::SolveTriangular>>(setup);
}

std::unique_ptr<Routine> make_inverse(const RoutineSetup& setup) {
  return std::make_unique<lapack::BatchRoutine<lapack::Inverse>>(setup);
}

std::unique_ptr<Routine> make_det(const RoutineSetup& setup) {
  return std::make_unique<lapack::BatchRoutine<lapack::Det>>(setup);
}

std::unique_ptr<Routine> make_slogdet(const RoutineSetup& setup) {
  return std::make_unique<lapack::BatchRoutine<lapack::Slogdet>>(setup);
}

std::unique_ptr<Routine> make_cofactors(const RoutineSetup& setup) {
  return std::make_unique<lapack::BatchRoutine<lapack::Cofactors>>(setup);
}

}  // namespace weft::cpu
