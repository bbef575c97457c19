// What the routines of linear algebra share. They call LAPACK, which is opened when first needed.
// It works in place on matrices that lie by columns, so each matrix of a batch in turn is copied
// into scratch memory, and its results are copied out.
#pragma once
#include <complex>
#include <tuple>

#include "runtime/device/routine.h"

namespace weft::cpu {

/// Throws `Error`, with the remedy, if LAPACK is not installed.
void require_lapack();

namespace lapack {

template <typename T>
using Real = decltype(std::abs(T()));
template <typename T>
inline constexpr bool kIsComplex = !std::is_same_v<T, Real<T>>;

/// One of LAPACK's subroutines. Fortran takes every argument by address, and after them the length
/// of each letter among them.
class Subroutine {
 public:
  /// `name` lacks the letter of the type. A complex subroutine may have another.
  template <typename T>
  static Subroutine of(const char* name, const char* complex_name = nullptr) {
    const char letter = (kIsComplex<T> ? "cz" : "sd")[std::is_same_v<Real<T>, double> ? 1 : 0];
    return {letter, kIsComplex<T> && complex_name != nullptr ? complex_name : name};
  }

  void operator()(auto&&... arguments) const {
    std::apply(
        [&](auto... words) { reinterpret_cast<void (*)(decltype(words)...)>(function_)(words...); },
        std::tuple_cat(std::tuple(address_of(arguments)...), length_of(arguments)...));
  }

 private:
  Subroutine(char letter, const char* name);

  static const void* address_of(const auto& argument) {
    if constexpr (std::is_pointer_v<std::remove_reference_t<decltype(argument)>>) {
      return argument;
    } else {
      return &argument;
    }
  }

  template <typename T>
  static auto length_of(const T& /*argument*/) {
    if constexpr (std::is_same_v<T, char>) {
      return std::tuple(size_t{1});
    } else {
      return std::tuple();
    }
  }

  void (*function_)() = nullptr;
};

/// LAPACK counts in an `int`. Throws `Error` if that is too small.
int to_int(int64_t count);

/// Hands out parts of the scratch memory. Given none, it only adds up what is asked for.
class Arena {
 public:
  explicit Arena(void* memory) : memory_(static_cast<char*>(memory)) {}
  int64_t used() const { return used_; }

  template <typename T>
  T* take(int64_t count) {
    char* part = memory_ != nullptr ? memory_ + used_ : nullptr;
    used_ += round_up((to_int(count) + int64_t{1}) * static_cast<int64_t>(sizeof(T)), kCacheLine);
    return reinterpret_cast<T*>(part);
  }

 private:
  char* memory_;
  int64_t used_ = 0;
};

/// A matrix in scratch memory, by columns.
template <typename T>
struct Matrix {
  Matrix(int rows, int columns, Arena& arena)
      : rows(rows), columns(columns), data(arena.take<T>(int64_t{rows} * columns)) {}

  int lead() const { return std::max(rows, 1); }
  T& operator()(int64_t row, int64_t column) const { return data[column * rows + row]; }

  /// Sets each element to `value(row, column)`.
  void fill(const auto& value) const {
    for (int column = 0; column < columns; ++column) {
      for (int row = 0; row < rows; ++row) (*this)(row, column) = value(row, column);
    }
  }
  void load(const T* by_rows) const {
    fill([&](int64_t row, int column) { return by_rows[row * columns + column]; });
  }
  void set_identity() const {
    fill([](int row, int column) { return T(row == column ? 1 : 0); });
  }
  void store(T* by_rows) const {
    for (int row = 0; row < rows; ++row) {
      for (int column = 0; column < columns; ++column) *by_rows++ = (*this)(row, column);
    }
  }

  int rows, columns;
  T* data;
};

/// A call with its sizes bound. Arguments are numbered as the addresses are.
class Problem {
 public:
  Problem(const Call& call, std::span<const int64_t> symbols);

  bool has(RoutineOptions::Flag flag) const { return options_.has(flag); }
  int64_t batch() const { return batch_; }
  /// Of an argument that is matrices.
  int rows(size_t argument = 0) const { return size(argument, 0); }
  int columns(size_t argument = 0) const { return size(argument, 1); }
  /// Of one entry of the batch.
  int64_t bytes(size_t argument) const { return arguments_[argument].bytes; }

 private:
  struct Argument {
    Dims sizes;  // Without the batch's.
    int64_t bytes;
  };
  int size(size_t argument, size_t dim) const { return to_int(arguments_[argument].sizes[dim]); }

  RoutineOptions options_;
  int64_t batch_;
  absl::InlinedVector<Argument, 5> arguments_;
};

/// The memory of one entry of the batch.
struct Entry {
  template <typename T>
  T* at(size_t argument) const {
    return static_cast<T*>(addresses[argument]);
  }
  Addresses addresses;
};

/// The routine for a `Solver<T>`. That is made from a `Problem` and an `Arena`, where it takes all
/// the memory that it needs, and is then called with each `Entry`.
template <template <typename> typename Solver>
class BatchRoutine final : public Routine {
 public:
  explicit BatchRoutine(const RoutineSetup& setup) : call_(setup.call()) {}

  int64_t scratch_bytes(const RunContext& context) const override {
    Arena arena(nullptr);
    with_solver(Problem(call_, context.symbols), arena, [](const auto& /*solver*/) {});
    return arena.used();
  }

  void run(const Addresses& addresses, const RunContext& context) const override {
    const Problem problem(call_, context.symbols);
    Arena arena(context.scratch);
    with_solver(problem, arena, [&](const auto& solver) {
      Entry entry{addresses};
      for (int64_t k = 0; k < problem.batch(); ++k) {
        solver(entry);
        for (size_t argument = 0; argument < addresses.size(); ++argument)
          entry.addresses[argument] = entry.at<char>(argument) + problem.bytes(argument);
      }
    });
  }

 private:
  void with_solver(const Problem& problem, Arena& arena, const auto& use) const {
    const bool is_double = call_.operands[0].dtype == kFloat64;
    if (problem.has(RoutineOptions::kComplex)) {
      is_double ? use(Solver<std::complex<double>>(problem, arena))
                : use(Solver<std::complex<float>>(problem, arena));
    } else {
      is_double ? use(Solver<double>(problem, arena)) : use(Solver<float>(problem, arena));
    }
  }

  const Call& call_;
};

}  // namespace lapack
}  // namespace weft::cpu
