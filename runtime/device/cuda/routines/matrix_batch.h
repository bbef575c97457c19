// The steps that the routines of linear algebra are written in. cuSOLVER works in place, on one
// matrix at a time that lies by columns. A kernel moves whole batches into and out of scratch
// memory.
#pragma once
#include "ir/routines/matrix_tasks.h"
#include "runtime/device/cpu/routines/lapack.h"
#include "runtime/device/cuda/cusolver.h"
#include "runtime/device/cuda/module.h"

namespace weft::cuda {

/// One matrix for each entry of the batch.
struct Matrices {
  void* at(int64_t entry) const { return data + entry * rows * columns * width; }
  Matrices transposed() const { return {data, columns, rows, width, !is_by_rows}; }
  template <typename T>
  T* elements(int64_t entry) const {
    return static_cast<T*>(at(entry));
  }

  char* data;
  int64_t rows, columns, width;
  bool is_by_rows = false;
};

/// One run of a routine. With no addresses, it only adds up the scratch memory that it would take.
class MatrixBatch {
 public:
  MatrixBatch(const Call& call, const Function& kernel, int index, const RunContext& context,
              Addresses addresses);

  int64_t scratch_bytes() const { return used_; }
  bool has(RoutineOptions::Flag flag) const { return problem_.has(flag); }

  // The call's operands, and then its results.
  Matrices argument(size_t k) const;
  /// A column of `count` numbers of so many bytes for each entry.
  Matrices column_argument(size_t k, int64_t count, int64_t width) const;
  Matrices info(size_t k) const { return column_argument(k, 1, sizeof(int32_t)); }
  int64_t real_width() const { return byte_width(dtype_); }

  Matrices take(int64_t rows, int64_t columns, int64_t width = 0);
  /// A copy by columns.
  Matrices load(const Matrices& source, MatrixTask task = MatrixTask::kCopy,
                const Matrices& flags = {});
  /// For each element of the target. A source that is smaller is taken to go on with zeros.
  void apply(MatrixTask task, const Matrices& target, const Matrices& source,
             const Matrices& more = {}) const;

  // As in LAPACK.
  void potrf(const Matrices& a, const Matrices& info);
  /// Gives the pivots.
  Matrices getrf(const Matrices& a, const Matrices& info);
  void getrs(const Matrices& a, const Matrices& pivots, const Matrices& x);
  void trsm(const Matrices& a, const Matrices& x);
  /// Gives the reflections' scales.
  Matrices geqrf(const Matrices& a);
  void orgqr(const Matrices& q, const Matrices& scales);
  void syevd(const Matrices& a, const Matrices& values, const Matrices& info);
  /// It has no more columns than rows.
  void gesvd(const Matrices& a, const Matrices& u, const Matrices& values, const Matrices& vh,
             const Matrices& info);

 private:
  struct Workspace {
    void* device;
    size_t device_bytes;
    std::vector<char> host;
  };
  Workspace workspace(absl::FunctionRef<int(size_t*, size_t*)> measure);
  char* take_bytes(int64_t bytes);
  void for_each(absl::FunctionRef<int(int64_t entry)> call) const;
  const Cusolver& api() const { return cusolver(index_, context_.stream); }
  /// Of those for float32, float64, and the two complex types.
  template <typename T>
  T of_type(T s, T d, T c, T z) const {
    return std::array{s, d, c,
                      z}[2 * size_t{has(RoutineOptions::kComplex)} + size_t{dtype_ == kFloat64}];
  }

  cpu::lapack::Problem problem_;
  ScalarType dtype_;
  int type_, real_type_;
  int64_t width_;
  const Function& kernel_;
  int index_;
  const RunContext& context_;
  Addresses addresses_;
  int64_t used_ = 0;
};

}  // namespace weft::cuda
