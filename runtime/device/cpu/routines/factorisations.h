// The factorisations that several routines are built on.
#pragma once
#include <algorithm>
#include <cmath>

#include "runtime/device/cpu/routines/lapack.h"

namespace weft::cpu::lapack {

/// Has the range for a product of many pivots, whose partial products may overflow `T`.
template <typename T>
using Wide = std::conditional_t<kIsComplex<T>, std::complex<long double>, long double>;

template <typename T>
T conjugate(T x) {
  if constexpr (kIsComplex<T>) return std::conj(x);
  return x;
}

/// Some builds of LAPACK iterate for ever on a NaN, or end the process.
template <typename T>
bool is_finite(const Matrix<T>& a) {
  return std::all_of(a.data, a.data + int64_t{a.rows} * a.columns, [](T x) {
    return std::isfinite(std::real(x)) && std::isfinite(std::imag(x));
  });
}

/// A subroutine that is told of a workspace of this length only says how long one it needs...
inline constexpr int kAsksForLength = -1;
/// ...in a number of the matrix's type, so in float32 that may have been rounded down.
inline int length_in(auto answer) {
  return to_int(static_cast<int64_t>(static_cast<double>(std::real(answer)) * (1 + 1e-6)) + 1);
}

/// LU with partial pivoting, of a square matrix.
template <typename T>
struct Lu {
  Lu(int size, Arena& arena) : a(size, size, arena), exchanges(arena.take<int>(size)) {}

  /// Replaces `a` with its factors. Gives 0, or else counts up to the first pivot that is 0.
  int factor() const {
    int info = 0;
    getrf(a.rows, a.rows, a.data, a.lead(), exchanges, &info);
    return info;
  }

  /// Replaces `x` with `inv(a) @ x`.
  void solve(const Matrix<T>& x) const {
    int info = 0;
    getrs('N', a.rows, x.columns, a.data, a.lead(), exchanges, x.data, x.lead(), &info);
  }

  /// The determinant is the product of these.
  Wide<T> signed_pivot(int k) const { return Wide<T>(exchanges[k] == k + 1 ? a(k, k) : -a(k, k)); }

  Wide<T> determinant() const {
    Wide<T> product = 1;
    for (int k = 0; k < a.rows; ++k) product *= signed_pivot(k);
    return product;
  }

  Matrix<T> a;
  int* exchanges;
  Subroutine getrf = Subroutine::of<T>("getrf");
  Subroutine getrs = Subroutine::of<T>("getrs");
};

/// The singular value decomposition, by divide and conquer.
template <typename T>
class Svd {
 public:
  /// `job` is N for no vectors, S for as many as there are values, or A for all.
  Svd(int rows, int columns, char job, Arena& arena)
      : rank(std::min(rows, columns)),
        a(rows, columns, arena),
        u(rows, vector_count(job, rows), arena),
        vh(vector_count(job, columns), columns, arena),
        values(arena.take<Real<T>>(rank)),
        job_(job),
        reals_(arena.take<Real<T>>(
            kIsComplex<T> ? rank * (5 * int64_t{rank} + 2 * (int64_t{rows} + columns) + 7) : 0)),
        integers_(arena.take<int>(8 * int64_t{rank})) {
    T answer{};
    if (rank > 0) call(&answer, kAsksForLength);
    work_length_ = length_in(answer);
    work_ = arena.take<T>(work_length_);
  }

  /// Destroys `a`. Gives 0 if all went well.
  int factor() const {
    u.set_identity();
    vh.set_identity();
    std::fill_n(values, rank, NAN);
    if (!is_finite(a)) return 1;
    return rank > 0 ? call(work_, work_length_) : 0;
  }

  int rank;
  Matrix<T> a, u, vh;
  Real<T>* values;

 private:
  int vector_count(char job, int all) const { return job == 'A' ? all : rank * int{job == 'S'}; }

  int call(T* work, int length) const {
    int info = 0;
    const auto with = [&](auto... more) {
      gesdd_(job_, a.rows, a.columns, a.data, a.lead(), values, u.data, u.lead(), vh.data,
             vh.lead(), work, length, more..., integers_, &info);
    };
    kIsComplex<T> ? with(reals_) : with();
    return info;
  }

  char job_;
  Real<T>* reals_;
  int* integers_;
  T* work_ = nullptr;
  int work_length_ = 0;
  Subroutine gesdd_ = Subroutine::of<T>("gesdd");
};

}  // namespace weft::cpu::lapack
