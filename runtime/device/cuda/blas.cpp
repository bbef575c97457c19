// cuBLASLt counts by columns, so it is asked for the transpose: b' a' = c'.
#include "runtime/device/cuda/blas.h"

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>

#include "ir/dtype.h"
#include "support/lru_cache.h"
#include "support/os/cuda_libraries.h"

namespace weft::cuda {
namespace {

// More than the shapes of a large model; each takes about a kilobyte.
constexpr size_t kMaxPrepared = 1024;
// Some of the library's kernels put the batch on a grid axis that ends here.
constexpr int64_t kMaxBatch = 65535;
// That of the driver's allocations.
constexpr uint64_t kFullAlignment = 256;

struct Blas {
  WEFT_BLAS_FUNCTIONS(WEFT_DECLARE_FUNCTION)
};

const Blas& blas() {
  static const Blas functions = [] {
    const SharedLibrary library({"libcublasLt.so.13", "libcublasLt.so.12"}, kInstallCuda,
                                cuda_library_folders());
    Blas api;
    WEFT_BLAS_FUNCTIONS(WEFT_BIND_FUNCTION)
    return api;
  }();
  return functions;
}

void check_blas(int status) {
  WEFT_CHECK(status == 0, "cuBLASLt failed: {}", blas().error_text(status));
}

// One of the library's objects that have attributes.
class Description {
 public:
  using Setter = int (*)(Handle, int, const void*, size_t);
  Description(const auto& create, Setter setter, int (*destroy)(Handle))
      : handle_(nullptr, destroy), setter_(setter) {
    Handle made = nullptr;
    check_blas(create(&made));
    handle_.reset(made);
  }

  Handle get() const { return handle_.get(); }
  template <typename T>
  void set(int attribute, std::type_identity_t<T> value) const {
    check_blas(setter_(get(), attribute, static_cast<const void*>(&value), sizeof(T)));
  }

 private:
  std::unique_ptr<void, int (*)(Handle)> handle_;
  Setter setter_;
};

int blas_type(ScalarType dtype) {
  switch (dtype) {
    case kFloat16: return kBlasFloat16;
    case kBFloat16: return kBlasBFloat16;
    case kFloat32: return kBlasFloat32;
    default: return kBlasFloat64;
  }
}

Description layout_of(ScalarType dtype, int64_t batch, int64_t rows, int64_t columns,
                      const BlasStrides& strides) {
  if (strides.is_row_major) std::swap(rows, columns);
  Description layout(
      [&](Handle* made) {
        return blas().create_layout(made, blas_type(dtype), rows, columns, strides.leading);
      },
      blas().set_layout, blas().destroy_layout);
  layout.set<int32_t>(kBatchCount, static_cast<int32_t>(batch));
  layout.set<int64_t>(kBatchStride, strides.batch);
  return layout;
}

uint32_t alignment_of(const void* data, ScalarType dtype, const BlasStrides& strides) {
  const uint64_t bits =
      reinterpret_cast<uintptr_t>(data) | kFullAlignment |
      static_cast<uint64_t>((strides.leading | strides.batch) * byte_width(dtype));
  return static_cast<uint32_t>(bits & -bits);
}

int arithmetic_of(ScalarType dtype, bool allows_tf32) {
  if (dtype == kFloat64) return kSumInFloat64;
  return dtype == kFloat32 && allows_tf32 ? kRoundToTf32 : kSumInFloat32;
}

std::array<uint32_t, 3> alignments(const BlasCall& call) {
  return {alignment_of(call.a, call.dtype, call.a_strides),
          alignment_of(call.b, call.dtype, call.b_strides),
          alignment_of(call.c, widened(call.dtype), call.c_strides)};
}

// The descriptions and the algorithm for calls that differ only in their addresses.
class Prepared {
 public:
  Prepared(const BlasCall& call, int arithmetic, Handle library)
      : library_(library),
        operation_(
            [&](Handle* made) {
              return blas().create_operation(made, arithmetic, blas_type(widened(call.dtype)));
            },
            blas().set_operation, blas().destroy_operation),
        a_(layout_of(call.dtype, call.batch, call.m, call.k, call.a_strides)),
        b_(layout_of(call.dtype, call.batch, call.k, call.n, call.b_strides)),
        c_(layout_of(widened(call.dtype), call.batch, call.m, call.n, call.c_strides)) {
    operation_.set<int32_t>(kFirstTranspose, call.b_strides.is_row_major ? kAsItLies : kTransposed);
    operation_.set<int32_t>(kSecondTranspose,
                            call.a_strides.is_row_major ? kAsItLies : kTransposed);
    if (call.bias != nullptr) {
      operation_.set<uint32_t>(kEpilogue, kAddsBias);
      operation_.set<const void*>(kBiasAddress, call.bias);
    }
    const Description preference(blas().create_preference, blas().set_preference,
                                 blas().destroy_preference);
    const auto [a, b, c] = alignments(call);
    preference.set<uint64_t>(kWorkspaceLimit, kBlasWorkspaceBytes);
    preference.set<uint32_t>(kFirstAlignment, b);
    preference.set<uint32_t>(kSecondAlignment, a);
    preference.set<uint32_t>(kAddendAlignment, c);
    preference.set<uint32_t>(kResultAlignment, c);
    int found = 0;
    check_blas(blas().choose(library, operation_.get(), b_.get(), a_.get(), c_.get(), c_.get(),
                             preference.get(), 1, &choice_, &found));
    WEFT_CHECK(found > 0, "cuBLASLt has no way to multiply {} matrices of {} x {} and {} x {}",
               call.dtype, call.m, call.k, call.k, call.n);
  }

  void run(const BlasCall& call, void* workspace, Handle stream) const {
    if (call.bias != nullptr) operation_.set<const void*>(kBiasAddress, call.bias);
    const Literal one = make_literal(1, widened(call.dtype));
    const Literal kept = call.adds_to_c ? one : Literal();
    check_blas(blas().matmul(library_, operation_.get(), &one, call.b, b_.get(), call.a, a_.get(),
                             &kept, call.c, c_.get(), call.c, c_.get(), &choice_, workspace,
                             kBlasWorkspaceBytes, stream));
  }

 private:
  Handle library_;
  Description operation_, a_, b_, c_;
  BlasChoice choice_{};
};

std::string key_of(const BlasCall& call, int arithmetic, int index) {
  const auto [a, b, c] = alignments(call);
  const auto numbers = std::to_array<int64_t>(
      {index, arithmetic, call.c_strides.leading, call.c_strides.batch,
       static_cast<int64_t>(call.dtype), call.batch, call.m, call.n, call.k, a, b, c,
       int64_t{call.bias != nullptr}, int64_t{call.a_strides.is_row_major}, call.a_strides.leading,
       call.a_strides.batch, int64_t{call.b_strides.is_row_major}, call.b_strides.leading,
       call.b_strides.batch});
  return {reinterpret_cast<const char*>(numbers.data()), sizeof(numbers)};
}

void run_batch(const BlasCall& call, int index, const RunContext& context) {
  static std::mutex mutex;
  static auto& libraries = *new std::map<int, Handle>;
  static auto& cache = *new LruCache<std::string, std::unique_ptr<Prepared>>(kMaxPrepared);
  const std::scoped_lock lock(mutex);
  Handle& library = libraries[index];
  if (library == nullptr) check_blas(blas().create(&library));
  const int arithmetic = arithmetic_of(call.dtype, context.allows_tf32);
  std::unique_ptr<Prepared>& prepared = cache[key_of(call, arithmetic, index)];
  if (!prepared) prepared = std::make_unique<Prepared>(call, arithmetic, library);
  prepared->run(call, context.scratch, context.stream);
}

}  // namespace

BlasStrides bound_strides(const Call::Argument& matrices, std::span<const int64_t> symbols) {
  const BlasMatrix own = as_blas_matrix(to_shape(bound(matrices.sizes, symbols)),
                                        to_shape(bound(matrices.strides, symbols)))
                             .value();
  return {own.is_row_major, own.leading_stride.hint(), own.batch_stride.hint()};
}

void require_blas() { blas(); }

void run_matmul(const BlasCall& call, int index, const RunContext& context) {
  for (int64_t first = 0; first < call.batch; first += kMaxBatch) {
    BlasCall part = call;
    part.batch = std::min(kMaxBatch, call.batch - first);
    part.a =
        static_cast<const char*>(call.a) + first * call.a_strides.batch * byte_width(call.dtype);
    part.b =
        static_cast<const char*>(call.b) + first * call.b_strides.batch * byte_width(call.dtype);
    part.c =
        static_cast<char*>(call.c) + first * call.c_strides.batch * byte_width(widened(call.dtype));
    run_batch(part, index, context);
  }
}

}  // namespace weft::cuda
