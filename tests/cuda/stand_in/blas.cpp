// A plain matmul that holds its caller to what cublasLt.h asks: the attributes' sizes, the leading
// dims, and the alignment that was promised when the algorithm was chosen.
#include <cublasLt.h>
#include <weft/scalar_type.h>

#include <bit>
#include <cstring>
#include <map>

#include "tests/cuda/stand_in/device.h"

namespace stand_in {
namespace {

struct Object {
  std::map<int, int64_t> attributes;
  cudaDataType type = CUDA_R_32F;
  int64_t rows = 0, columns = 0, leading = 0;
  bool in_tf32 = false;

  int64_t get(int attribute, int64_t otherwise) const {
    const auto found = attributes.find(attribute);
    return found == attributes.end() ? otherwise : found->second;
  }
};

Object& object_of(void* handle) { return *static_cast<Object*>(handle); }

template <typename Handle>
cublasStatus_t create(Handle* handle, Object object = {}) {
  *handle = reinterpret_cast<Handle>(new Object(std::move(object)));
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t destroy(void* handle) {
  delete &object_of(handle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t set(void* handle, int attribute, const void* value, size_t bytes, bool is_wide) {
  if (bytes != (is_wide ? sizeof(int64_t) : sizeof(int32_t))) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(&(object_of(handle).attributes[attribute] = 0), value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

// By columns, as all of cuBLASLt's are.
struct Matrix {
  Object layout;
  const void* data;
  bool is_transposed = false;

  int64_t rows() const { return is_transposed ? layout.columns : layout.rows; }
  int64_t columns() const { return is_transposed ? layout.rows : layout.columns; }
  int64_t batch() const { return layout.get(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 1); }
  int64_t batch_stride() const {
    return layout.get(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 0);
  }
  int64_t width() const {
    if (layout.type == CUDA_R_64F) return 8;
    return layout.type == CUDA_R_32F ? 4 : 2;
  }
  int64_t place(int64_t entry, int64_t row, int64_t column) const {
    if (is_transposed) std::swap(row, column);
    return entry * batch_stride() + column * layout.leading + row;
  }

  double at(int64_t entry, int64_t row, int64_t column) const {
    const int64_t k = place(entry, row, column);
    switch (layout.type) {
      case CUDA_R_16F: return static_cast<const weft::Half*>(data)[k];
      case CUDA_R_16BF: return static_cast<const weft::BFloat16*>(data)[k];
      case CUDA_R_32F: return static_cast<const float*>(data)[k];
      default: return static_cast<const double*>(data)[k];
    }
  }

  bool is_aligned(uint64_t bytes) const {
    return (reinterpret_cast<uintptr_t>(data) |
            static_cast<uint64_t>((layout.leading | batch_stride()) * width())) %
               bytes ==
           0;
  }
  Bytes bytes() const {
    return {data, (place(batch() - 1, rows() - 1, columns() - 1) + 1) * width()};
  }
};

void multiply(const Matrix& a, const Matrix& b, const float* bias, const Matrix& d, void* target,
              bool adds, bool in_tf32) {
  const auto rounded = [&](double value) { return in_tf32 ? to_tf32(value) : value; };
  for (int64_t entry = 0; entry < d.batch(); ++entry) {
    for (int64_t k = 0; k < d.rows() * d.columns(); ++k) {
      const int64_t row = k % d.rows();
      const int64_t column = k / d.rows();
      double sum = bias == nullptr ? 0 : bias[row];
      if (adds) sum += d.at(entry, row, column);
      for (int64_t inner = 0; inner < a.columns(); ++inner)
        sum += rounded(a.at(entry, row, inner)) * rounded(b.at(entry, inner, column));
      if (d.layout.type == CUDA_R_64F) {
        static_cast<double*>(target)[d.place(entry, row, column)] = sum;
      } else {
        static_cast<float*>(target)[d.place(entry, row, column)] = static_cast<float>(sum);
      }
    }
  }
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  return current_device() < 0 ? CUBLAS_STATUS_NOT_INITIALIZED : create(handle);
}
const char* cublasLtGetStatusString(cublasStatus_t /*status*/) {
  return "the stand-in refused a call";
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation, cublasComputeType_t sums,
                                        cudaDataType_t scale) {
  const bool agrees = scale == (sums == CUBLAS_COMPUTE_64F ? CUDA_R_64F : CUDA_R_32F);
  return agrees
             ? create(operation, {.type = scale, .in_tf32 = sums == CUBLAS_COMPUTE_32F_FAST_TF32})
             : CUBLAS_STATUS_NOT_SUPPORTED;
}
cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t bytes) {
  return set(operation, attribute, value, bytes, attribute == CUBLASLT_MATMUL_DESC_BIAS_POINTER);
}
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
  return destroy(operation);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
  const Object object{{}, type, static_cast<int64_t>(rows), static_cast<int64_t>(columns), leading};
  return leading >= object.rows ? create(layout, object) : CUBLAS_STATUS_INVALID_VALUE;
}
cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute,
                                                const void* value, size_t bytes) {
  return set(layout, attribute, value, bytes,
             attribute == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
}
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return destroy(layout);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return create(preference);
}
cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void* value, size_t bytes) {
  return set(preference, attribute, value, bytes,
             attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
}
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return destroy(preference);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t /*library*/, cublasLtMatmulDesc_t /*operation*/, cublasLtMatrixLayout_t /*a*/,
    cublasLtMatrixLayout_t /*b*/, cublasLtMatrixLayout_t /*c*/, cublasLtMatrixLayout_t /*d*/,
    cublasLtMatmulPreference_t preference, int /*wanted*/, cublasLtMatmulHeuristicResult_t* results,
    int* found) {
  const auto promised = [&](int attribute) {
    return static_cast<uint64_t>(object_of(preference).get(attribute, 256));
  };
  *results = {{{promised(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES),
                promised(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES),
                promised(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES)}}};
  *found = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t /*library*/, cublasLtMatmulDesc_t operation,
                              const void* alpha, const void* a_data,
                              cublasLtMatrixLayout_t a_layout, const void* b_data,
                              cublasLtMatrixLayout_t b_layout, const void* beta, const void* c_data,
                              cublasLtMatrixLayout_t c_layout, void* d_data,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
  const Object& options = object_of(operation);
  const Matrix a{object_of(a_layout), a_data,
                 options.get(CUBLASLT_MATMUL_DESC_TRANSA, 0) == CUBLAS_OP_T};
  const Matrix b{object_of(b_layout), b_data,
                 options.get(CUBLASLT_MATMUL_DESC_TRANSB, 0) == CUBLAS_OP_T};
  const Matrix d{object_of(d_layout), d_data};
  const auto factor = [&](const void* value) { return Matrix{options, value}.at(0, 0, 0); };
  const bool adds_bias = options.get(CUBLASLT_MATMUL_DESC_EPILOGUE, 0) == CUBLASLT_EPILOGUE_BIAS;
  const auto* bias = std::bit_cast<const float*>(
      adds_bias ? options.get(CUBLASLT_MATMUL_DESC_BIAS_POINTER, 0) : 0);
  const bool adds = factor(beta) == 1 && c_data == d_data && c_layout == d_layout;
  const bool is_valid =
      a.rows() == d.rows() && a.columns() == b.rows() && b.columns() == d.columns() &&
      a.batch() == d.batch() && b.batch() == d.batch() && a.layout.type == b.layout.type &&
      d.layout.type == options.type && factor(alpha) == 1 && (adds || factor(beta) == 0) &&
      (!options.in_tf32 || a.layout.type == CUDA_R_32F) && a.is_aligned(algorithm->data[0]) &&
      b.is_aligned(algorithm->data[1]) && d.is_aligned(algorithm->data[2]) && d_data != a_data &&
      d_data != b_data && reinterpret_cast<uintptr_t>(workspace) % 256 == 0;
  if (!is_valid) return CUBLAS_STATUS_INVALID_VALUE;
  const std::vector<Bytes> memory{a.bytes(),
                                  b.bytes(),
                                  d.bytes(),
                                  {workspace, static_cast<int64_t>(workspace_bytes)},
                                  {bias, adds_bias ? d.rows() * d.width() : 0}};
  const auto work = [=, in_tf32 = options.in_tf32] {
    multiply(a, b, bias, d, d_data, adds, in_tf32);
  };
  const char* name = options.in_tf32 ? "matmul in TF32" : "matmul";
  return enqueue_call(a.width() == 2 ? "matmul of halves" : name, stream, memory, work)
             ? CUBLAS_STATUS_SUCCESS
             : CUBLAS_STATUS_EXECUTION_FAILED;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace stand_in
