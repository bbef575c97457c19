#include "frontend/linalg/lapack.h"

#include <algorithm>
#include <climits>
#include <cstring>

#include "codegen/shared_library.h"
#include "frontend/tensor_impl.h"
#include "ir/check.h"
#include "weft/linalg_error.h"

namespace weft::lapack {
namespace {

// Fortran takes every argument by address, and after them the length of each letter among them.
class Routine {
 public:
  /// `name` lacks the letter of the dtype. A complex routine may have another.
  Routine(ScalarType dtype, const char* name, const char* complex_name = nullptr) {
    static const SharedLibrary library({"liblapack.so.3", "libopenblas.so.0"},
                                       "Install LAPACK; on Debian, libopenblas0 or liblapack3.");
    const bool is_complex = isComplexType(dtype);
    const char letter = (is_complex ? "cz" : "sd")[real_type(dtype) == kFloat64 ? 1 : 0];
    library.bind(function_, fmt::format("{}{}_", letter,
                                        is_complex && complex_name != nullptr ? complex_name : name)
                                .c_str());
  }

  void operator()(auto&&... arguments) const {
    std::apply(
        [&](auto... words) { reinterpret_cast<void (*)(decltype(words)...)>(function_)(words...); },
        std::tuple_cat(std::tuple(address_of(arguments)...), length_of(arguments)...));
  }

 private:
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

// A batch of matrices by columns, or of vectors.
class Batch {
 public:
  Batch(ScalarType dtype, const Tensor& model, IntArrayRef own)
      : dtype_(dtype),
        layout_(Layout::contiguous(with_batch_of(model, own))),
        each_(product(own)),
        rows_(own.empty() ? 1 : own[0]),
        columns_(own.size() == 2 ? own[1] : 1),
        count_(product(model.sizes().slice(0, model.dim() - 2))),
        buffer_(BufferRef::make(layout_.numel() * byte_width(dtype))) {
    WEFT_CHECK(each_ <= INT_MAX && rows_ <= INT_MAX && columns_ <= INT_MAX,
               "a matrix of shape {} is too large for LAPACK", own);
    if (own.size() == 2) {
      layout_.strides[layout_.rank() - 2] = 1;
      layout_.strides.back() = lead();
    }
    std::memset(buffer_->data(), 0, layout_.numel() * byte_width(dtype));
  }

  explicit Batch(const Tensor& x) : Batch(x.scalar_type(), x, x.sizes().slice(x.dim() - 2)) {
    const TensorImpl& source = impl_of(x);
    copy_elements(real_type(dtype_), source.storage->memory("LAPACK"), source.stored_layout(),
                  buffer_->data(), x.is_complex() ? layout_of_parts(layout_) : layout_);
  }

  ScalarType dtype() const { return dtype_; }
  int rows() const { return static_cast<int>(rows_); }
  int columns() const { return static_cast<int>(columns_); }
  int lead() const { return std::max(rows(), 1); }
  int64_t count() const { return count_; }
  void* operator[](int64_t k) const {
    return static_cast<char*>(buffer_->data()) + k * each_ * byte_width(dtype_);
  }

  void set_identity() const {
    for (int64_t k = 0; k < count_; ++k) {
      for (int64_t j = 0; j < std::min(rows_, columns_); ++j)
        store_scalar((*this)[k], dtype_, j * (rows_ + 1), 1);
    }
  }

  Tensor tensor() const {
    const int64_t stored = layout_.numel() * (isComplexType(dtype_) ? 2 : 1);
    return tensor_over(Ref<StorageImpl>::make(evaluated_node(real_type(dtype_), {stored}, buffer_)),
                       layout_, dtype_);
  }

  /// For messages.
  std::string name(int64_t k) const {
    return layout_.rank() > 2 ? fmt::format("matrix {} of the batch", k) : "the matrix";
  }

 private:
  static Dims with_batch_of(const Tensor& model, IntArrayRef own) {
    Dims sizes = to_dims(model.sizes().slice(0, model.dim() - 2));
    sizes.insert(sizes.end(), own.begin(), own.end());
    return sizes;
  }

  ScalarType dtype_;
  Layout layout_;
  int64_t each_, rows_, columns_, count_;
  BufferRef buffer_;
};

// Scratch memory for a routine. As it starts, it asks the routine how much that needs.
class Workspace {
 public:
  explicit Workspace(ScalarType dtype)
      : dtype_(dtype), buffer_(BufferRef::make(byte_width(dtype))) {
    store_scalar(data(), dtype, 0, 1);
  }
  Workspace(ScalarType dtype, int64_t length) : dtype_(dtype) { resize(length); }

  void* data() const { return buffer_->data(); }
  int length() const { return length_; }
  /// The answer is a number of the dtype, so in float32 it may have been rounded down.
  void take_answer() {
    resize(static_cast<int64_t>(load_scalar(data(), dtype_, 0).toDouble() * (1 + 1e-6)));
  }

 private:
  void resize(int64_t length) {
    WEFT_CHECK(length >= 0 && length < INT_MAX, "the matrix is too large for LAPACK");
    length_ = static_cast<int>(length) + 1;
    buffer_ = BufferRef::make(length_ * byte_width(dtype_));
  }

  ScalarType dtype_;
  BufferRef buffer_;
  int length_ = -1;
};

// Some builds of LAPACK loop for ever on a NaN, or end the process.
void check_finite(const Tensor& a) {
  WEFT_CHECK_AS(LinAlgError, a.isfinite().all().item<bool>(),
                "the input holds an infinity or a NaN");
}

}  // namespace

std::tuple<Tensor, Tensor> pivots(const Tensor& a) {
  const Batch lu(a);
  const Batch signs(real_type(lu.dtype()), a, {});
  const Routine factor(lu.dtype(), "getrf");
  std::vector<int> exchanges(lu.lead());
  for (int64_t k = 0; k < lu.count(); ++k) {
    int info = 0;
    factor(lu.rows(), lu.rows(), lu[k], lu.lead(), exchanges.data(), &info);
    int sign = 1;
    for (int row = 0; row < lu.rows(); ++row) sign = exchanges[row] == row + 1 ? sign : -sign;
    store_scalar(signs[k], signs.dtype(), 0, sign);
  }
  return {lu.tensor().diagonal(0, -2, -1), signs.tensor()};
}

Tensor solve(const Tensor& a, const Tensor& b, bool checks) {
  const Batch lu(a);
  const Batch x(b);
  const Routine factor(lu.dtype(), "getrf");
  const Routine substitute(lu.dtype(), "getrs");
  std::vector<int> exchanges(lu.lead());
  for (int64_t k = 0; k < lu.count(); ++k) {
    int info = 0;
    factor(lu.rows(), lu.rows(), lu[k], lu.lead(), exchanges.data(), &info);
    WEFT_CHECK_AS(LinAlgError, info == 0 || !checks, "{} is singular", lu.name(k));
    substitute('N', lu.rows(), x.columns(), lu[k], lu.lead(), exchanges.data(), x[k], x.lead(),
               &info);
  }
  return x.tensor();
}

Tensor solve_triangular(const Tensor& a, const Tensor& b, bool upper, bool unit_diagonal) {
  const Batch triangle(a);
  const Batch x(b);
  const Routine substitute(x.dtype(), "trsm");
  const Workspace one(x.dtype());
  for (int64_t k = 0; k < x.count(); ++k) {
    substitute('L', upper ? 'U' : 'L', 'N', unit_diagonal ? 'U' : 'N', x.rows(), x.columns(),
               one.data(), triangle[k], triangle.lead(), x[k], x.lead());
  }
  return x.tensor();
}

Tensor cholesky(const Tensor& a) {
  const Batch lower(a);
  const Routine factor(lower.dtype(), "potrf");
  for (int64_t k = 0; k < lower.count(); ++k) {
    int info = 0;
    factor('L', lower.rows(), lower[k], lower.lead(), &info);
    WEFT_CHECK_AS(LinAlgError, info == 0,
                  "{} is not positive-definite: its leading minor of order {} is not",
                  lower.name(k), info);
  }
  return lower.tensor();
}

std::tuple<Tensor, Tensor> qr(const Tensor& a, int64_t columns) {
  const Batch r(a);
  const Batch q(r.dtype(), a, {r.rows(), columns});
  const int rank = std::min(r.rows(), r.columns());
  const Routine factor(r.dtype(), "geqrf");
  const Routine multiply_out(r.dtype(), "orgqr", "ungqr");
  const Workspace scales(r.dtype(), rank);
  constexpr int64_t kBlockSize = 64;
  const Workspace work(r.dtype(), kBlockSize * std::max(r.columns(), q.columns()));
  for (int64_t k = 0; k < r.count(); ++k) {
    int info = 0;
    factor(r.rows(), r.columns(), r[k], r.lead(), scales.data(), work.data(), work.length(), &info);
    if (columns == 0) continue;
    std::memcpy(q[k], r[k], int64_t{rank} * r.rows() * byte_width(r.dtype()));
    multiply_out(q.rows(), q.columns(), rank, q[k], q.lead(), scales.data(), work.data(),
                 work.length(), &info);
  }
  return {q.tensor(), r.tensor()};
}

std::tuple<Tensor, Tensor, Tensor> svd(const Tensor& a, Vectors vectors) {
  check_finite(a);
  const Batch x(a);
  const int64_t rank = std::min(x.rows(), x.columns());
  const auto count = [&](int64_t all) {
    return vectors == Vectors::kFull ? all : rank * int{vectors != Vectors::kNone};
  };
  const Batch u(x.dtype(), a, {x.rows(), count(x.rows())});
  const Batch s(real_type(x.dtype()), a, {rank});
  const Batch vh(x.dtype(), a, {count(x.columns()), x.columns()});
  u.set_identity();
  vh.set_identity();
  const Routine factor(x.dtype(), "gesdd");
  Workspace work(x.dtype());
  const Workspace reals(
      s.dtype(), a.is_complex() ? rank * (5 * rank + 2 * int64_t{x.rows() + x.columns()} + 7) : 0);
  const Workspace integers(kInt32, 8 * rank);
  const auto run = [&](int64_t k) {
    int info = 0;
    const auto with = [&](auto... more) {
      factor(static_cast<char>(vectors), x.rows(), x.columns(), x[k], x.lead(), s[k], u[k],
             u.lead(), vh[k], vh.lead(), work.data(), work.length(), more..., integers.data(),
             &info);
    };
    a.is_complex() ? with(reals.data()) : with();
    WEFT_CHECK_AS(LinAlgError, info == 0, "the iteration for {} did not converge", x.name(k));
  };
  for (int64_t k = 0; k < x.count() && rank > 0; ++k) {
    if (k == 0) {
      run(k);
      work.take_answer();
    }
    run(k);
  }
  return {u.tensor(), s.tensor(), vh.tensor()};
}

std::tuple<Tensor, Tensor> eigh(const Tensor& a, bool upper, bool with_vectors) {
  check_finite(upper ? a.triu() : a.tril());
  const Batch x(a);
  const Batch values(real_type(x.dtype()), a, {x.rows()});
  const Routine factor(x.dtype(), "syevd", "heevd");
  Workspace work(x.dtype());
  Workspace reals(values.dtype());
  Workspace integers(kInt32);
  const auto run = [&](int64_t k) {
    int info = 0;
    const auto with = [&](auto... more) {
      factor(with_vectors ? 'V' : 'N', upper ? 'U' : 'L', x.rows(), x[k], x.lead(), values[k],
             work.data(), work.length(), more..., integers.data(), integers.length(), &info);
    };
    a.is_complex() ? with(reals.data(), reals.length()) : with();
    WEFT_CHECK_AS(LinAlgError, info == 0, "the iteration for {} did not converge", x.name(k));
  };
  for (int64_t k = 0; k < x.count(); ++k) {
    if (k == 0) {
      run(k);
      for (Workspace* each : {&work, &reals, &integers}) each->take_answer();
    }
    run(k);
  }
  return {values.tensor(), x.tensor()};
}

}  // namespace weft::lapack
