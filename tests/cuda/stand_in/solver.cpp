// cuSOLVER, and cuBLAS's triangular systems, on LAPACK. It holds its caller to the rules of their
// manuals.
#include <cusolverDn.h>
#include <dlfcn.h>

#include <algorithm>
#include <complex>
#include <cstring>

#include "tests/cuda/stand_in/device.h"

namespace stand_in {
namespace {

constexpr size_t kDeviceRoom = 640, kHostRoom = 48;

struct Library {
  int device = current_device();
  cudaStream_t stream = nullptr;
};
Library& library_of(void* handle) { return *static_cast<Library*>(handle); }

bool is_complex(cudaDataType type) { return type == CUDA_C_32F || type == CUDA_C_64F; }
bool is_double(cudaDataType type) { return type == CUDA_R_64F || type == CUDA_C_64F; }
cudaDataType real_type(cudaDataType type) { return is_double(type) ? CUDA_R_64F : CUDA_R_32F; }

struct Matrix {
  bool is_valid() const {
    return rows >= 0 && columns >= 0 && leading >= std::max<int64_t>(rows, 1);
  }
  Bytes bytes() const {
    const int64_t width = int64_t{is_double(type) ? 8 : 4} * (is_complex(type) ? 2 : 1);
    return {data, rows * columns == 0 ? 0 : ((columns - 1) * leading + rows) * width};
  }

  cudaDataType type;
  const void* data;
  int64_t rows, columns = 1, leading = std::max<int64_t>(rows, 1);
};

// Fortran takes everything by address.
struct Argument {
  Argument(int64_t value) : number(static_cast<int>(value)) {}
  template <typename T>
  Argument(T* address) : address(address) {}
  const void* get() const { return address != nullptr ? address : &number; }

  int number = 0;
  const void* address = nullptr;
};

// The lengths of its letters, of which there are at most four, come last.
template <typename... Types>
void lapack(cudaDataType type, const std::string& name, Types... arguments) {
  static void* library = dlopen("liblapack.so.3", RTLD_NOW);
  const char prefix = "sdcz"[2 * int{is_complex(type)} + int{is_double(type)}];
  using Function =
      void (*)(std::conditional_t<true, const void*, Types>..., size_t, size_t, size_t, size_t);
  reinterpret_cast<Function>(dlsym(library, (prefix + name + "_").c_str()))(
      Argument(arguments).get()..., 1, 1, 1, 1);
}

// Enough of LAPACK's own workspace for any call.
struct Room {
  explicit Room(const Matrix& a)
      : length(64 * (a.rows + a.columns + 1)), numbers(length), reals(length) {}
  int64_t length;
  std::vector<std::complex<double>> numbers;
  std::vector<double> reals;
};

struct Spaces {
  void* device;
  size_t device_bytes;
  void* host;
  size_t host_bytes;
};

cusolverStatus_t give_room(const Matrix& a, cudaDataType sums, size_t* device, size_t* host) {
  *device = kDeviceRoom;
  *host = kHostRoom;
  return a.is_valid() && sums == a.type ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_INVALID_VALUE;
}

cusolverStatus_t solve(void* handle, bool is_valid, const std::vector<Matrix>& matrices,
                       std::vector<Bytes> memory, const Work& work) {
  if (!is_valid || library_of(handle).device != current_device() ||
      !std::ranges::all_of(matrices, &Matrix::is_valid))
    return CUSOLVER_STATUS_INVALID_VALUE;
  for (const Matrix& matrix : matrices) memory.push_back(matrix.bytes());
  return enqueue_call("solver", library_of(handle).stream, memory, work)
             ? CUSOLVER_STATUS_SUCCESS
             : CUSOLVER_STATUS_EXECUTION_FAILED;
}

// The first matrix is the one that is factored.
cusolverStatus_t factor(void* handle, bool is_valid, const std::vector<Matrix>& matrices,
                        cudaDataType sums, const Spaces& spaces, const int* info, const Work& work,
                        Bytes more = {}) {
  is_valid = is_valid && sums == matrices[0].type && spaces.device_bytes >= kDeviceRoom &&
             spaces.host_bytes >= kHostRoom && spaces.host != nullptr &&
             !is_device_address(spaces.host);
  return solve(handle, is_valid, matrices,
               {{spaces.device, kDeviceRoom}, {info, sizeof(int)}, more}, [=] {
                 std::memset(spaces.device, 0xFF, kDeviceRoom);
                 work();
               });
}

const char* letter_of(cublasFillMode_t half) { return half == CUBLAS_FILL_MODE_LOWER ? "L" : "U"; }

cusolverStatus_t multiply_out(void* handle, const Matrix& q, const Matrix& scales,
                              const Matrix& work, int* info) {
  const bool is_valid = q.rows >= q.columns && q.columns >= scales.rows && work.rows >= q.columns;
  return solve(handle, is_valid, {q, scales, work}, {{info, sizeof(int)}}, [=] {
    lapack(q.type, is_complex(q.type) ? "ungqr" : "orgqr", q.rows, q.columns, scales.rows, q.data,
           q.leading, scales.data, work.data, work.rows, info);
  });
}

using Handle = cusolverDnHandle_t;
using Settings = cusolverDnParams_t;
using Type = cudaDataType;

}  // namespace

#define WEFT_SPACES void *device, size_t device_bytes, void *host, size_t host_bytes, int *info
#define WEFT_GIVEN_SPACES {device, device_bytes, host, host_bytes}, info

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-named-parameter)
extern "C" {

cusolverStatus_t cusolverDnCreate(Handle* handle) {
  *handle = reinterpret_cast<Handle>(new Library);
  return current_device() < 0 ? CUSOLVER_STATUS_NOT_INITIALIZED : CUSOLVER_STATUS_SUCCESS;
}
cusolverStatus_t cusolverDnCreateParams(Settings* settings) {
  static char only;
  *settings = reinterpret_cast<Settings>(&only);
  return CUSOLVER_STATUS_SUCCESS;
}
cusolverStatus_t cusolverDnSetStream(Handle handle, cudaStream_t stream) {
  library_of(handle).stream = stream;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnXpotrf_bufferSize(Handle, Settings, cublasFillMode_t, int64_t n,
                                             Type type, const void* a, int64_t lda, Type sums,
                                             size_t* device, size_t* host) {
  return give_room({type, a, n, n, lda}, sums, device, host);
}
cusolverStatus_t cusolverDnXpotrf(Handle handle, Settings, cublasFillMode_t half, int64_t n,
                                  Type type, void* a, int64_t lda, Type sums, WEFT_SPACES) {
  return factor(handle, true, {{type, a, n, n, lda}}, sums, WEFT_GIVEN_SPACES,
                [=] { lapack(type, "potrf", letter_of(half), n, a, lda, info); });
}

cusolverStatus_t cusolverDnXgetrf_bufferSize(Handle, Settings, int64_t m, int64_t n, Type type,
                                             const void* a, int64_t lda, Type sums, size_t* device,
                                             size_t* host) {
  return give_room({type, a, m, n, lda}, sums, device, host);
}
cusolverStatus_t cusolverDnXgetrf(Handle handle, Settings, int64_t m, int64_t n, Type type, void* a,
                                  int64_t lda, int64_t* pivots, Type sums, WEFT_SPACES) {
  const auto work = [=] {
    std::vector<int> narrow(std::min(m, n));
    lapack(type, "getrf", m, n, a, lda, narrow.data(), info);
    std::ranges::copy(narrow, pivots);
  };
  return factor(handle, true, {{type, a, m, n, lda}}, sums, WEFT_GIVEN_SPACES, work,
                {pivots, std::min(m, n) * 8});
}
cusolverStatus_t cusolverDnXgetrs(Handle handle, Settings, cublasOperation_t turn, int64_t n,
                                  int64_t columns, Type type, const void* a, int64_t lda,
                                  const int64_t* pivots, Type b_type, void* b, int64_t ldb,
                                  int* info) {
  return solve(handle, turn == CUBLAS_OP_N && type == b_type,
               {{type, a, n, n, lda}, {type, b, n, columns, ldb}},
               {{pivots, n * 8}, {info, sizeof(int)}}, [=] {
                 lapack(type, "getrs", "N", n, columns, a, lda,
                        std::vector<int>(pivots, pivots + n).data(), b, ldb, info);
               });
}

cusolverStatus_t cusolverDnXgeqrf_bufferSize(Handle, Settings, int64_t m, int64_t n, Type type,
                                             const void* a, int64_t lda, Type, const void*,
                                             Type sums, size_t* device, size_t* host) {
  return give_room({type, a, m, n, lda}, sums, device, host);
}
cusolverStatus_t cusolverDnXgeqrf(Handle handle, Settings, int64_t m, int64_t n, Type type, void* a,
                                  int64_t lda, Type scale_type, void* scales, Type sums,
                                  WEFT_SPACES) {
  const Matrix own{type, a, m, n, lda};
  return factor(handle, scale_type == type, {own, {type, scales, std::min(m, n)}}, sums,
                WEFT_GIVEN_SPACES, [=] {
                  Room room(own);
                  lapack(type, "geqrf", m, n, a, lda, scales, room.numbers.data(), room.length,
                         info);
                });
}

cusolverStatus_t cusolverDnXsyevd_bufferSize(Handle, Settings, cusolverEigMode_t, cublasFillMode_t,
                                             int64_t n, Type type, const void* a, int64_t lda, Type,
                                             const void*, Type sums, size_t* device, size_t* host) {
  return give_room({type, a, n, n, lda}, sums, device, host);
}
cusolverStatus_t cusolverDnXsyevd(Handle handle, Settings, cusolverEigMode_t job,
                                  cublasFillMode_t half, int64_t n, Type type, void* a, int64_t lda,
                                  Type value_type, void* values, Type sums, WEFT_SPACES) {
  const Matrix own{type, a, n, n, lda};
  return factor(handle, value_type == real_type(type), {own, {value_type, values, n}}, sums,
                WEFT_GIVEN_SPACES, [=] {
                  Room room(own);
                  const auto call = [&](const char* name, auto... last) {
                    lapack(type, name, job == CUSOLVER_EIG_MODE_VECTOR ? "V" : "N", letter_of(half),
                           n, a, lda, values, room.numbers.data(), room.length, last...);
                  };
                  is_complex(type) ? call("heev", room.reals.data(), info) : call("syev", info);
                });
}

cusolverStatus_t cusolverDnXgesvd_bufferSize(Handle, Settings, signed char, signed char, int64_t m,
                                             int64_t n, Type type, const void* a, int64_t lda, Type,
                                             const void*, Type, const void*, int64_t, Type,
                                             const void*, int64_t, Type sums, size_t* device,
                                             size_t* host) {
  return m >= n ? give_room({type, a, m, n, lda}, sums, device, host)
                : CUSOLVER_STATUS_INVALID_VALUE;
}
cusolverStatus_t cusolverDnXgesvd(Handle handle, Settings, signed char u_job, signed char vh_job,
                                  int64_t m, int64_t n, Type type, void* a, int64_t lda,
                                  Type value_type, void* values, Type u_type, void* u, int64_t ldu,
                                  Type vh_type, void* vh, int64_t ldvh, Type sums, WEFT_SPACES) {
  const Matrix own{type, a, m, n, lda};
  const int64_t u_columns = u_job == 'A' ? m : n;
  const std::vector<Matrix> matrices{own,
                                     {value_type, values, n},
                                     {type, u, m, u_job == 'N' ? 0 : u_columns, ldu},
                                     {type, vh, n, vh_job == 'N' ? 0 : n, ldvh}};
  const bool is_valid =
      m >= n && value_type == real_type(type) && u_type == type && vh_type == type;
  return factor(handle, is_valid, matrices, sums, WEFT_GIVEN_SPACES, [=] {
    Room room(own);
    const auto call = [&](auto... last) {
      lapack(type, "gesvd", &u_job, &vh_job, m, n, a, lda, values, u, ldu, vh, ldvh,
             room.numbers.data(), room.length, last...);
    };
    is_complex(type) ? call(room.reals.data(), info) : call(info);
  });
}

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = reinterpret_cast<cublasHandle_t>(new Library);
  return current_device() < 0 ? CUBLAS_STATUS_NOT_INITIALIZED : CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  library_of(handle).stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define WEFT_FOR_TYPE(T, type, orgqr, trsm)                                                        \
  cusolverStatus_t cusolverDn##orgqr##_bufferSize(Handle, int, int n, int, const T*, int,          \
                                                  const T*, int* length) {                         \
    *length = n + 7;                                                                               \
    return CUSOLVER_STATUS_SUCCESS;                                                                \
  }                                                                                                \
  cusolverStatus_t cusolverDn##orgqr(Handle handle, int m, int n, int k, T* a, int lda,            \
                                     const T* scales, T* work, int length, int* info) {            \
    return multiply_out(handle, {type, a, m, n, lda}, {type, scales, k}, {type, work, length},     \
                        info);                                                                     \
  }                                                                                                \
  cublasStatus_t trsm(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t half,         \
                      cublasOperation_t turn, cublasDiagType_t diagonal, int m, int n,             \
                      const T* scale, const T* a, int lda, T* b, int ldb) {                        \
    const auto work = [=, alpha = *scale] {                                                        \
      lapack(type, "trsm", "L", letter_of(half), "N", diagonal == CUBLAS_DIAG_UNIT ? "U" : "N", m, \
             n, &alpha, a, lda, b, ldb);                                                           \
    };                                                                                             \
    const bool is_valid = side == CUBLAS_SIDE_LEFT && turn == CUBLAS_OP_N;                         \
    return solve(handle, is_valid, {{type, a, m, m, lda}, {type, b, m, n, ldb}}, {}, work) ==      \
                   CUSOLVER_STATUS_SUCCESS                                                         \
               ? CUBLAS_STATUS_SUCCESS                                                             \
               : CUBLAS_STATUS_INVALID_VALUE;                                                      \
  }
// NOLINTEND(bugprone-macro-parentheses)
// NOLINTBEGIN(readability-non-const-parameter): the header's signatures
WEFT_FOR_TYPE(float, CUDA_R_32F, Sorgqr, cublasStrsm)
WEFT_FOR_TYPE(double, CUDA_R_64F, Dorgqr, cublasDtrsm)
WEFT_FOR_TYPE(cuComplex, CUDA_C_32F, Cungqr, cublasCtrsm)
WEFT_FOR_TYPE(cuDoubleComplex, CUDA_C_64F, Zungqr, cublasZtrsm)
// NOLINTEND(readability-non-const-parameter)
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-named-parameter)

}  // namespace stand_in
