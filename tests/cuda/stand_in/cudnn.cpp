// Plain convolutions that hold their caller to the rules of cuDNN's manual.
#include <cudnn.h>
#include <weft/scalar_type.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "tests/cuda/stand_in/device.h"

namespace stand_in {
namespace {

using Numbers = std::vector<int>;

int64_t product(const Numbers& sizes, size_t first = 0) {
  return std::accumulate(sizes.begin() + static_cast<int>(first), sizes.end(), int64_t{1},
                         std::multiplies());
}

// Images or filters.
struct Array {
  cudnnDataType_t type;
  Numbers sizes;

  int64_t width() const {
    if (type == CUDNN_DATA_DOUBLE) return 8;
    return type == CUDNN_DATA_FLOAT ? 4 : 2;
  }
  int64_t bytes() const { return product(sizes) * width(); }
  template <typename Visit>
  void with_type(Visit visit) const {
    switch (type) {
      case CUDNN_DATA_HALF: visit(weft::Half()); break;
      case CUDNN_DATA_BFLOAT16: visit(weft::BFloat16()); break;
      case CUDNN_DATA_FLOAT: visit(0.0F); break;
      default: visit(0.0);
    }
  }
};

struct Windows {
  Numbers padding, strides, dilations;
  cudnnDataType_t sums = CUDNN_DATA_FLOAT;
  int groups = 1;
  cudnnMathType_t arithmetic = CUDNN_DEFAULT_MATH;
};

struct Library {
  int device;
  cudaStream_t stream;
};

template <typename T>
T& at(void* handle) {
  return *static_cast<T*>(handle);
}
cudnnStatus_t status_of(bool is_valid) {
  return is_valid ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
}
template <typename Handle, typename T>
cudnnStatus_t create(Handle* handle, T* object) {
  *handle = reinterpret_cast<Handle>(object);
  return CUDNN_STATUS_SUCCESS;
}
template <typename T>
cudnnStatus_t destroy(void* handle) {
  delete &at<T>(handle);
  return CUDNN_STATUS_SUCCESS;
}
bool all_at_least(const Numbers& numbers, int least) { return std::ranges::min(numbers) >= least; }

cudnnStatus_t describe(void* handle, cudnnDataType_t type, int rank, const int* sizes) {
  if (rank != 4 && rank != 5) return CUDNN_STATUS_NOT_SUPPORTED;
  const Array& own = at<Array>(handle) = {type, {sizes, sizes + rank}};
  return status_of(all_at_least(own.sizes, 1) && product(own.sizes) <= INT32_MAX);
}

// The algorithms that are offered: one that is no use, one that wants too much memory, and a good
// one.
constexpr int kUseless = 2, kGreedy = 3, kGood = 1;
constexpr size_t kWorkspaceBytes = 1000;

enum Role : uint8_t { kX, kW, kY };

struct Convolution {
  Convolution(void* x, void* w, void* y, void* own)
      : arrays{at<Array>(x), at<Array>(w), at<Array>(y)}, windows(at<Windows>(own)) {}

  bool is_valid() const {
    const auto& [x, w, y] = arrays;
    const size_t rank = windows.strides.size() + 2;
    const auto is_like = [&](const Array& each) {
      return each.sizes.size() == rank && each.type == arrays[kX].type;
    };
    if (!std::ranges::all_of(arrays, is_like)) return false;
    for (size_t dim = 2; dim < rank; ++dim) {
      const int travel = x.sizes[dim] + 2 * windows.padding[dim - 2] -
                         ((w.sizes[dim] - 1) * windows.dilations[dim - 2] + 1);
      if (travel < 0 || y.sizes[dim] != 1 + travel / windows.strides[dim - 2]) return false;
    }
    return x.sizes[0] == y.sizes[0] && x.sizes[1] == w.sizes[1] * windows.groups &&
           y.sizes[1] == w.sizes[0] && w.sizes[0] % windows.groups == 0 &&
           windows.sums == (x.type == CUDNN_DATA_DOUBLE ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT);
  }

  // The element of an image that a tap of a window reads, or -1 for padding.
  int64_t pixel(int64_t window, int64_t tap) const {
    int64_t place = 0;
    int64_t stride = 1;
    for (size_t dim = arrays[kX].sizes.size(); dim-- > 2;) {
      const auto size = [&](Role role) { return arrays[role].sizes[dim]; };
      const int64_t own = window % size(kY) * windows.strides[dim - 2] +
                          tap % size(kW) * windows.dilations[dim - 2] - windows.padding[dim - 2];
      if (own < 0 || own >= size(kX)) return -1;
      place += own * stride;
      stride *= size(kX);
      window /= size(kY);
      tap /= size(kW);
    }
    return place;
  }

  // Each of the three arrays is a sum of products of the other two.
  void compute(Role target, std::array<std::vector<double>, 3>& values) const {
    const auto& [x, w, y] = arrays;
    const int64_t taps = product(w.sizes, 2);
    const int64_t count = product(y.sizes, 2);
    const int64_t pixels = product(x.sizes, 2);
    for (int64_t k = 0; k < count * taps; ++k) {
      const int64_t place = pixel(k / taps, k % taps);
      for (int64_t row = 0; place >= 0 && row < int64_t{y.sizes[0]} * y.sizes[1]; ++row) {
        const int64_t filter = row % y.sizes[1];
        const int64_t first =
            row / y.sizes[1] * x.sizes[1] + filter / (w.sizes[0] / windows.groups) * w.sizes[1];
        for (int64_t channel = 0; channel < w.sizes[1]; ++channel) {
          const std::array places{(first + channel) * pixels + place,
                                  (filter * w.sizes[1] + channel) * taps + k % taps,
                                  row * count + k / taps};
          const auto element = [&](int role) -> double& {
            return values[role % 3][places[role % 3]];
          };
          element(target) += element(target + 1) * element(target + 2);
        }
      }
    }
  }

  void run(Role target, const std::array<const void*, 3>& data) const {
    const bool in_tf32 =
        arrays[kX].type == CUDNN_DATA_FLOAT && windows.arithmetic != CUDNN_FMA_MATH;
    arrays[kX].with_type([&]<typename T>(T) {
      std::array<std::vector<double>, 3> values;
      for (const Role role : {kX, kW, kY}) {
        values[role].resize(product(arrays[role].sizes));
        if (role == target) continue;
        std::copy_n(static_cast<const T*>(data[role]), values[role].size(), values[role].begin());
        if (in_tf32) std::ranges::transform(values[role], values[role].begin(), to_tf32);
      }
      compute(target, values);
      std::ranges::transform(values[target], static_cast<T*>(const_cast<void*>(data[target])),
                             [](double sum) { return static_cast<T>(sum); });
    });
  }

  std::array<Array, 3> arrays;
  Windows windows;
};

template <typename Choice>
cudnnStatus_t choose(const Convolution& call, int wanted, int* found, Choice* choices) {
  *found = std::min(wanted, 3);
  for (int k = 0; k < *found; ++k) {
    choices[k] = {static_cast<decltype(Choice::algo)>(std::array{kUseless, kGreedy, kGood}[k]),
                  k == 0 ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_SUCCESS};
  }
  return status_of(wanted > 0 && call.is_valid());
}

cudnnStatus_t measure(const Convolution& call, int algorithm, size_t* bytes) {
  *bytes = algorithm == kGreedy ? size_t{1} << 40 : kWorkspaceBytes;
  return status_of(call.is_valid());
}

struct Settings {
  const void *alpha, *beta;
  int algorithm;
  void* workspace;
  size_t workspace_bytes;
};

cudnnStatus_t convolve(void* library, const Convolution& call, Role target,
                       std::array<const void*, 3> data, const Settings& given) {
  const auto factor = [&](const void* value) {
    return call.windows.sums == CUDNN_DATA_DOUBLE ? *static_cast<const double*>(value)
                                                  : *static_cast<const float*>(value);
  };
  if (!call.is_valid() || factor(given.alpha) != 1 || factor(given.beta) != 0 ||
      given.algorithm != kGood || given.workspace_bytes < kWorkspaceBytes ||
      at<Library>(library).device != current_device() || std::ranges::count(data, data[target]) > 1)
    return CUDNN_STATUS_BAD_PARAM;
  std::vector<Bytes> memory{{given.workspace, static_cast<int64_t>(given.workspace_bytes)}};
  for (const Role role : {kX, kW, kY}) memory.push_back({data[role], call.arrays[role].bytes()});
  const auto work = [=] {
    std::memset(given.workspace, 0xFF, kWorkspaceBytes);
    call.run(target, data);
  };
  return enqueue_call(call.arrays[kX].width() == 2 ? "convolution of halves" : "convolution",
                      at<Library>(library).stream, memory, work)
             ? CUDNN_STATUS_SUCCESS
             : CUDNN_STATUS_EXECUTION_FAILED;
}

using Images = cudnnTensorDescriptor_t;
using Filters = cudnnFilterDescriptor_t;
using Geometry = cudnnConvolutionDescriptor_t;

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  return current_device() < 0 ? CUDNN_STATUS_NOT_INITIALIZED
                              : create(handle, new Library{current_device(), nullptr});
}
const char* cudnnGetErrorString(cudnnStatus_t /*status*/) { return "the stand-in refused a call"; }
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  at<Library>(handle).stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnCreateTensorDescriptor(Images* handle) { return create(handle, new Array{}); }
cudnnStatus_t cudnnDestroyTensorDescriptor(Images handle) { return destroy<Array>(handle); }
cudnnStatus_t cudnnSetTensorNdDescriptor(Images handle, cudnnDataType_t type, int rank,
                                         const int* sizes, const int* strides) {
  for (int dim = 0; dim < rank; ++dim) {
    if (strides[dim] != product({sizes, sizes + rank}, dim + 1)) return CUDNN_STATUS_NOT_SUPPORTED;
  }
  return describe(handle, type, rank, sizes);
}

cudnnStatus_t cudnnCreateFilterDescriptor(Filters* handle) { return create(handle, new Array{}); }
cudnnStatus_t cudnnDestroyFilterDescriptor(Filters handle) { return destroy<Array>(handle); }
cudnnStatus_t cudnnSetFilterNdDescriptor(Filters handle, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int rank, const int* sizes) {
  return format == CUDNN_TENSOR_NCHW ? describe(handle, type, rank, sizes)
                                     : CUDNN_STATUS_NOT_SUPPORTED;
}

cudnnStatus_t cudnnCreateConvolutionDescriptor(Geometry* handle) {
  return create(handle, new Windows);
}
cudnnStatus_t cudnnDestroyConvolutionDescriptor(Geometry handle) {
  return destroy<Windows>(handle);
}
cudnnStatus_t cudnnSetConvolutionNdDescriptor(Geometry handle, int rank, const int* padding,
                                              const int* strides, const int* dilations,
                                              cudnnConvolutionMode_t mode, cudnnDataType_t sums) {
  const Windows& own = at<Windows>(handle) = {
      {padding, padding + rank}, {strides, strides + rank}, {dilations, dilations + rank}, sums};
  return status_of(mode == CUDNN_CROSS_CORRELATION && all_at_least(own.padding, 0) &&
                   all_at_least(own.strides, 1) && all_at_least(own.dilations, 1));
}
cudnnStatus_t cudnnSetConvolutionGroupCount(Geometry handle, int groups) {
  return status_of((at<Windows>(handle).groups = groups) > 0);
}
cudnnStatus_t cudnnSetConvolutionMathType(Geometry handle, cudnnMathType_t arithmetic) {
  at<Windows>(handle).arithmetic = arithmetic;
  return CUDNN_STATUS_SUCCESS;
}

// The three directions take the same things, in orders of their own.
#define WEFT_DIRECTION(name, short_name, First, first, Second, second, Result, result, role)  \
  cudnnStatus_t cudnnGetConvolution##name##Algorithm_v7(                                      \
      cudnnHandle_t, First first, Second second, Geometry windows, Result result, int wanted, \
      int* found, cudnnConvolution##short_name##AlgoPerf_t* choices) {                        \
    return choose({x, w, y, windows}, wanted, found, choices);                                \
  }                                                                                           \
  cudnnStatus_t cudnnGetConvolution##name##WorkspaceSize(                                     \
      cudnnHandle_t, First first, Second second, Geometry windows, Result result,             \
      cudnnConvolution##short_name##Algo_t algorithm, size_t* bytes) {                        \
    return measure({x, w, y, windows}, algorithm, bytes);                                     \
  }                                                                                           \
  cudnnStatus_t cudnnConvolution##name(                                                       \
      cudnnHandle_t library, const void* alpha, First first, const void* first##_data,        \
      Second second, const void* second##_data, Geometry windows,                             \
      cudnnConvolution##short_name##Algo_t algorithm, void* workspace, size_t bytes,          \
      const void* beta, Result result, void* result##_data) {                                 \
    return convolve(library, {x, w, y, windows}, role, {x_data, w_data, y_data},              \
                    {alpha, beta, algorithm, workspace, bytes});                              \
  }
WEFT_DIRECTION(Forward, Fwd, Images, x, Filters, w, Images, y, kY)
WEFT_DIRECTION(BackwardData, BwdData, Filters, w, Images, y, Images, x, kX)
WEFT_DIRECTION(BackwardFilter, BwdFilter, Images, x, Images, y, Filters, w, kW)
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace stand_in
